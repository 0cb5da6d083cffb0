import time


def until(condition, patience_s=120):
    """What the condition gives, once that is true."""
    deadline_s = time.monotonic() + patience_s
    while not (found := condition()):
        assert time.monotonic() < deadline_s, "it never came true"
        time.sleep(0.05)
    return found
