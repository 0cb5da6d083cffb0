from datetime import datetime, timedelta, timezone
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.deliveries import INCIDENT, footprint, status
from support.sightings import RED, sighting

from sweep_core.geo.geodesy import distance_m
from sweep_core.link import abridged
from sweep_core.link.sealing import BODY_BYTES, LAST_NUMBER, REPLAY_WINDOW, Hello, Session, Window
from sweep_core.link.wire import MAX_ACKED_PARCELS, Ack, Report, Topic
from sweep_core.records.sighting import Look, Position, Sighting, SightingKind

KEY, HELLO, GROUND_SALT = bytes(range(32)), Hello("0123456789abcdef", b"air salt"), b"the salt"

ids = st.binary(min_size=8, max_size=8).map(bytes.hex)
numbers = st.floats(-1e9, 1e9)
positions = st.builds(
    Position,
    lat=st.floats(-90, 90),
    lon=st.floats(-180, 180),
    alt_amsl_m=st.none() | numbers,
    radius_m=st.floats(1e-3, 1e6),
)
looks = st.builds(Look, frame_id=ids, box=st.tuples(*[numbers] * 4), score=st.just(1), ray=st.none())
sightings = st.builds(
    Sighting,
    id=ids,
    revision=st.integers(1, 2**31 - 1),
    time=st.datetimes(timezones=st.just(timezone.utc)),
    time_trusted=st.booleans(),
    kind=st.sampled_from(get_args(SightingKind)),
    score=st.floats(0, 1),
    model=st.text(max_size=100),
    position=st.none() | positions,
    unlocated_reason=st.none() | st.text(max_size=200),
    looks=st.lists(looks, max_size=2),
    appearance=st.binary(max_size=64),
    apart_from=st.lists(ids, max_size=16),
)


def sessions():
    return (Session(KEY, HELLO, GROUND_SALT, in_air=in_air) for in_air in (True, False))


@given(sightings)
def test_any_sighting_fits_one_packet_and_its_circle_still_holds_the_original(seen):
    body = Report(Topic.SIGHTING, abridged.pack_sighting(seen), INCIDENT).pack()
    assert len(body) <= BODY_BYTES and Report.unpack(body).incident_id == INCIDENT
    got = abridged.unpack_sighting(Report.unpack(body).content)
    assert (got.id, got.revision, got.kind, got.time_trusted) == (
        seen.id,
        seen.revision,
        seen.kind,
        seen.time_trusted,
    )
    assert got.score == pytest.approx(seen.score, abs=1e-4) and got.apart_from == seen.apart_from[:4]
    assert (got.position is None) == (seen.position is None) == bool(got.unlocated_reason)
    if seen.position:
        moved_m = distance_m(got.position.lat, got.position.lon, seen.position.lat, seen.position.lon)
        assert moved_m + seen.position.radius_m <= got.position.radius_m * (1 + 1e-6)


def test_an_ordinary_sighting_keeps_its_time_model_colours_and_frame():
    seen = sighting(colour=RED, model="starter@1a2b3c4d", box=(10, 20, 30, 40))
    got = abridged.unpack_sighting(abridged.pack_sighting(seen))
    assert abs(got.time - seen.time) < timedelta(milliseconds=4)
    assert (got.model, got.appearance) == (seen.model, seen.appearance)
    assert (got.looks[0].frame_id, got.looks[0].box) == (seen.looks[0].frame_id, (10, 20, 30, 40))


def test_footprints_never_come_out_better_than_they_were():
    sent = [footprint(quality=0.777, haze=0.333, radius_m=4.321, ground_sample_m=0.0456)] * 2
    content = abridged.pack_footprints(sent)
    assert len(Report(Topic.FOOTPRINTS, content, INCIDENT).pack()) <= BODY_BYTES
    for got in abridged.unpack_footprints(content):
        assert 0.77 < got.quality <= 0.777 and 0.333 <= got.haze < 0.34
        assert 4.321 < got.radius_m < 4.5 and 0.0456 <= got.ground_sample_m < 0.046
        assert np.allclose(got.outline, sent[0].outline, rtol=0, atol=1e-6) and got.pose.pitch_deg == -90


def test_a_status_keeps_what_is_unknown_unknown():
    sent = status(time=datetime(2030, 1, 1, tzinfo=timezone.utc), temperature_c=-12.5, alerts=("Höhe 수색",))
    assert abridged.unpack_status(abridged.pack_status(sent), abridged.pack_status_texts(sent)) == sent


def test_the_fullest_acknowledgement_fits_one_packet():
    ack = Ack(
        Window(LAST_NUMBER, 2**32 - 1),
        0.5,
        INCIDENT,
        {bytes([n] * 6): 2**64 - 1 for n in range(MAX_ACKED_PARCELS)},
    )
    assert len(ack.pack()) <= BODY_BYTES and Ack.unpack(ack.pack()) == ack


@given(st.lists(st.integers(0, 149), max_size=300))
def test_in_any_order_each_packet_opens_at_most_once_and_a_recent_one_always_does(order):
    air, ground = sessions()
    sealed, opened = [air.seal(bytes([n])) for n in range(150)], set()
    for n in order:
        fresh = n not in opened and n > max(opened, default=0) - REPLAY_WINDOW
        assert ground.open(sealed[n]) == ((n + 1, bytes([n])) if fresh else None)
        opened |= {n} if fresh else set()


def test_a_packet_opens_only_in_its_own_direction_and_numbers_never_wrap():
    air, ground = sessions()
    packet = air.seal(b"x")
    assert air.open(packet) is None and air.open(ground.seal(b"")[:1] + packet[1:]) is None
    air.last_sent = LAST_NUMBER
    with pytest.raises(OverflowError):
        air.seal(b"x")


def test_the_keys_and_layout_are_as_documented():
    from cryptography.hazmat.primitives.ciphers.aead import AESCCM
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    key = HKDF(
        SHA256(), 32, b"air saltthe salt", b"skysweep radio\x12" + bytes.fromhex(HELLO.aircraft_id)
    ).derive(KEY)
    header = b"\x12th\x00\x00\x01"
    air, _ = sessions()
    assert air.seal(b"body") == header + AESCCM(key, 8).encrypt(bytes(11) + b"\x01", b"body", header)
