import pytest
from support.api_fuzzing import fuzz


@pytest.mark.databases("postgres")
def test_schemathesis_finds_no_server_error(station, incident_id, aircraft, api):
    """PostgreSQL refuses more than SQLite does: a zero byte in text, or a number too big for its column."""
    found = fuzz(station, incident_id, aircraft, api, examples=2)
    assert not found.server_errors
    assert len(found.succeeded) > found.routes / 3 and found.statuses[422] > 20
