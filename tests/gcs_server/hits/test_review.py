import time

import pytest
from support.sightings import revised, sighting, square

from gcs_server.access.roles import CONSOLE, User
from gcs_server.errors import Conflict, NotFound
from gcs_server.incidents.zones import NewZone

ANA, BEN = (User(id=name, name=name, role="responder") for name in ("Ana", "Ben"))


@pytest.fixture
def assigned(station, incident_id, deliver):
    (hit,) = deliver(sighting(0))
    return station.dispatch.assign(hit.id, station.dispatch.add_team(incident_id, "One", ANA).id, ANA)


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_verdicts_given_at_once_both_are_kept_and_the_cautious_one_stands(station, deliver, order):
    (hit,) = deliver(sighting(0))
    for verdict, reviewer in [("person", ANA), ("not_person", BEN)][::order]:
        (after,) = station.reviews.judge({hit.id: hit.review_change}, verdict, reviewer)
    assert (after.verdict, after.verdict_by, after.disputed, after.waiting) == ("person", "Ana", True, True)
    assert {entry.actor for entry in station.hits.detail(hit.id, ANA).history} == {"Ana", "Ben"}

    (decided,) = station.reviews.judge({hit.id: after.review_change}, "rescuer", BEN)
    assert (decided.verdict, decided.disputed, decided.waiting) == ("rescuer", False, False)
    assert station.reviews.undo([hit.id], BEN)[0].disputed
    assert station.reviews.undo([hit.id], ANA)[0].verdict == "not_person"
    with pytest.raises(Conflict, match="no verdict"):
        station.reviews.undo([hit.id], ANA)


def test_reviewers_see_who_else_has_a_hit_open_and_opening_is_no_verdict(station, incident_id, deliver):
    (hit,) = deliver(sighting(0))
    station.feed.presence.note(ANA, hit.id)
    station.hits.detail(hit.id, ANA)
    changes = station.feed.changes(incident_id, 0, BEN)
    assert [(one.name, one.hit_id) for one in changes.viewers] == [("Ana", hit.id)]
    assert changes.hits[0].waiting
    station.feed.presence.note(ANA, None)
    assert station.feed.changes(incident_id, 0, BEN).viewers == []


def test_a_split_and_a_merge_outlast_later_revisions(station, deliver):
    first, second, far = sighting(0), sighting(1, score=0.5), sighting(30, score=0.4)
    together, other = deliver(first, second, far)
    part = station.regrouping.split(together.id, [second.id], ANA)
    assert [hit.id for hit in deliver(revised(second, 0, score=0.5))] == [together.id, part.id, other.id]

    station.reviews.judge({other.id: 0}, "person", BEN)
    assert station.regrouping.merge(part.id, other.id, ANA).verdict == "person"
    assert {hit.id: hit.sightings for hit in deliver(revised(far, 31))} == {together.id: 1, part.id: 2}
    with pytest.raises(Conflict, match="has become part of"):
        station.reviews.judge({other.id: 0}, "unsure", BEN)
    station.reviews.judge({together.id: 0}, "not_person", BEN)
    with pytest.raises(Conflict, match="change a verdict first"):
        station.regrouping.merge(together.id, part.id, ANA)


def test_notes_follow_a_hit_that_is_merged_away(station, deliver):
    kept, other = deliver(sighting(0, score=0.9), sighting(30))
    station.dispatch.note(other.id, "Live wire beside them", BEN)
    station.regrouping.merge(kept.id, other.id, ANA)
    assert "Ben noted on" in (note := station.hits.detail(kept.id, ANA).history[0].text)
    assert note.endswith("Live wire beside them")
    with pytest.raises(Conflict, match="has become part of"):
        station.dispatch.note(other.id, "Too late", BEN)


def test_hits_in_a_staging_zone_rank_lower_but_still_wait(station, incident_id, deliver):
    deliver(sighting(0, score=0.9), sighting(200, score=0.3))
    zone = station.zoning.add(incident_id, NewZone(name="Base", kind="staging", outline=square(35)), CONSOLE)
    hits = deliver(sighting(25, score=0.8))
    assert [(hit.score, hit.staged, hit.waiting) for hit in hits] == [
        (0.3, False, True),
        (0.9, True, True),
        (0.8, True, True),
    ]
    station.zoning.remove(zone.id, CONSOLE)
    assert [hit.score for hit in deliver()] == [0.9, 0.8, 0.3]


@pytest.mark.parametrize(
    ("by_radio", "from_phone", "stands"),
    [
        (("reached", "rescued"), ("en_route", None), ("reached", "rescued")),
        (("reached", "rescued"), ("reached", "nobody_there"), ("reached", "rescued")),
        (("reached", None), ("en_route", None), ("reached", None)),
        (("en_route", None), ("reached", None), ("reached", None)),
        (("reached", None), ("reached", "rescued"), ("reached", "rescued")),
    ],
)
def test_a_report_that_waited_on_a_phone_only_moves_newer_word_on(
    station, assigned, by_radio, from_phone, stands
):
    made_s = time.time()
    station.dispatch.report(assigned.id, *by_radio, ANA)
    after = station.dispatch.report(assigned.id, *from_phone, BEN, waited_s=time.time() - made_s)
    assert (after.stage, after.outcome) == stands
    assert station.hits.detail(assigned.id, ANA).history[0].actor == "Ben"
    corrected = station.dispatch.report(assigned.id, "assigned", None, BEN)
    assert (corrected.stage, corrected.outcome) == ("assigned", None)


def test_an_old_outcome_does_not_end_a_second_search(station, assigned):
    made_s = time.time()
    station.dispatch.report(assigned.id, "reached", "nobody_there", ANA)
    station.dispatch.assign(assigned.id, assigned.team_id, ANA)
    after = station.dispatch.report(assigned.id, "reached", "nobody_there", BEN, time.time() - made_s)
    assert (after.stage, after.outcome) == ("assigned", None)


def test_a_team_sees_and_reports_on_only_its_own_hits(station, incident_id, deliver):
    own, other = deliver(sighting(0, score=0.9), sighting(100))
    team = station.dispatch.add_team(incident_id, "One", CONSOLE)
    phone, _ = station.accounts.sign_in(station.accounts.invite_team(team.id, CONSOLE).code)
    station.dispatch.assign(own.id, team.id, ANA)
    changes = station.feed.changes(incident_id, 0, phone)
    assert [hit.id for hit in changes.hits] == [own.id] and not changes.aircraft
    for call, arguments in [
        (station.hits.detail, []),
        (station.hits.picture, ["crop"]),
        (station.dispatch.note, ["x"]),
        (station.dispatch.report, ["reached", None]),
    ]:
        with pytest.raises(NotFound):
            call(other.id, *arguments, phone)
    for _ in range(2):
        assert station.dispatch.report(own.id, "reached", "rescued", phone).state == "Rescued"
    assert [entry.action for entry in station.hits.detail(own.id, phone).history] == ["progress", "assign"]
    station.dispatch.assign(own.id, None, ANA)
    assert station.feed.changes(incident_id, changes.change, phone).hits == []
