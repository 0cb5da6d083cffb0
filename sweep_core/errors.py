"""Failures that reach the user as one line and an exit status."""

EXIT_SOME_INPUT_SKIPPED = 3


class SkysweepError(Exception):
    """The job failed. The message names the cause and, where there is one, the remedy."""

    exit_status = 1


class InputError(SkysweepError):
    """A call, file or setting cannot be used."""

    exit_status = 2
