import sys

import pytest
from support.crashes import Trial


@pytest.mark.skipif(sys.platform != "linux", reason="filling a running process's disk needs Linux")
def test_kills_outages_and_a_full_disk_lose_nothing_that_was_committed(tmp_path):
    trial = Trial(tmp_path, seed=7)
    assert trial.run(kills=4) == []
    assert trial.said["committed"] and trial.said["refused"] and trial.events["station kills"]
