"""Records cut down to fit the radio. Rounding never makes one claim more than its original."""

import json
import math
import struct
import zlib
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from sweep_core.geo.geodesy import from_local, to_local
from sweep_core.link.wire import CONTENT_BYTES, ID_BYTES
from sweep_core.records.footprint import Footprint
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Look, Position, Sighting, SightingKind
from sweep_core.records.status import AgentStatus

MAX_APART_FROM = 4
MAX_APPEARANCE_BYTES = 24
MAX_ALERT_CHARACTERS = 120
FOOTPRINT_CORNERS = 4
CORNER_STEP_M = 0.1
CORNER_REACH_M = 32767 * CORNER_STEP_M

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_TICK = timedelta(milliseconds=4)
_NO_HEIGHT = -(2**15)
_LARGEST_HALF = 65504.0
_TIME_TRUSTED, _LOCATED, _HAS_LOOK = 0x20, 0x40, 0x80
_KIND, _APART_COUNT = 0x18, 0x07
_KIND_BITS: dict[SightingKind, int] = {"person": 0x00, "clue": 0x08, "movement": 0x10}
_KIND_OF = {bits: kind for kind, bits in _KIND_BITS.items()}

_SIGHTING = struct.Struct(">8sI5sHBB")
_POSITION = struct.Struct(">iihf")
_LOOK = struct.Struct(">8s4H")
_POSE = struct.Struct(">iihhBBB")
_FOOTPRINT = struct.Struct(f">8s5s{_POSE.size}seeBB{2 * FOOTPRINT_CORNERS}h")
_STATUS = struct.Struct(">5seeefHB")
_STATUS_NUMBERS = {"time", "frames_per_s", "frame_age_s", "temperature_c", "disk_free_bytes"}
_STATUS_NUMBERS |= {"sightings_aboard", "haze", "pose"}

FOOTPRINTS_PER_REPORT = CONTENT_BYTES // _FOOTPRINT.size


def pack_sighting(sighting: Sighting) -> bytes:
    """Always fits one packet: the model's name and the reason for no position take what room is left."""
    position, apart_from = sighting.position, sighting.apart_from[:MAX_APART_FROM]
    # Either keeps two neighbours from becoming one hit, so one of them is enough.
    look = sighting.looks[0] if sighting.looks and not apart_from else None
    appearance = sighting.appearance if len(sighting.appearance) <= MAX_APPEARANCE_BYTES else b""
    flags = len(apart_from) | _KIND_BITS[sighting.kind] | _TIME_TRUSTED * sighting.time_trusted
    flags |= _LOCATED * (position is not None) | _HAS_LOOK * (look is not None)
    data = _SIGHTING.pack(
        bytes.fromhex(sighting.id),
        sighting.revision,
        _pack_time(sighting.time),
        round(sighting.score * 10_000),
        flags,
        len(appearance),
    )
    if position:
        radius_m = min(position.radius_m + 0.01, 2e7)  # The centimetre covers the rounding of the place.
        data += _POSITION.pack(*_pack_place(position), _pack_height(position.alt_amsl_m), radius_m)
    if look:
        data += _LOOK.pack(bytes.fromhex(look.frame_id), *(round(_clamp(v, 0, 65535)) for v in look.box))
    data += bytes.fromhex("".join(apart_from)) + appearance
    texts = sighting.model.replace("\0", "")
    if sighting.unlocated_reason and not position:
        texts += "\0" + sighting.unlocated_reason
    return data + _cut(texts, CONTENT_BYTES - len(data))


def unpack_sighting(data: bytes) -> Sighting:
    reader = _Reader(data)
    id, revision, time, score_steps, flags, appearance_bytes = reader.take(_SIGHTING)
    score, position, looks = score_steps / 10_000, None, []
    if flags & _LOCATED:
        lat, lon, height, radius_m = reader.take(_POSITION)
        position = Position(
            lat=lat / 1e7, lon=lon / 1e7, alt_amsl_m=_unpack_height(height), radius_m=radius_m
        )
    if flags & _HAS_LOOK:
        frame_id, x, y, width, height = reader.take(_LOOK)
        looks.append(Look(frame_id=frame_id.hex(), box=(x, y, width, height), score=score))
    apart_from = tuple(reader.take_bytes(ID_BYTES).hex() for _ in range(flags & _APART_COUNT))
    appearance = reader.take_bytes(appearance_bytes)
    model, _, reason = reader.rest().decode().partition("\0")
    return Sighting(
        id=id.hex(),
        revision=revision,
        time=_unpack_time(time),
        time_trusted=bool(flags & _TIME_TRUSTED),
        kind=_KIND_OF[flags & _KIND],
        score=score,
        model=model,
        position=position,
        unlocated_reason=None if position else reason or "the aircraft could not place it",
        looks=tuple(looks),
        appearance=appearance,
        apart_from=apart_from,
    )


def pack_footprints(footprints: Sequence[Footprint]) -> bytes:
    """Each outline must have `FOOTPRINT_CORNERS` corners, within `CORNER_REACH_M` of the aircraft."""
    packed = []
    for footprint in footprints:
        lons, lats = zip(*footprint.outline, strict=True)
        east_m, north_m = to_local(lats, lons, footprint.pose.lat, footprint.pose.lon)
        packed.append(
            _FOOTPRINT.pack(
                bytes.fromhex(footprint.frame_id),
                _pack_time(footprint.time),
                _pack_pose(footprint.pose),
                _half_rounded_up(footprint.radius_m + CORNER_STEP_M),
                _half_rounded_up(footprint.ground_sample_m),
                math.floor(footprint.quality * 255),
                math.ceil(footprint.haze * 255),
                *(
                    round(metres / CORNER_STEP_M)
                    for corner in zip(east_m, north_m, strict=True)
                    for metres in corner
                ),
            )
        )
    return b"".join(packed)


def unpack_footprints(data: bytes) -> tuple[Footprint, ...]:
    footprints = []
    for frame_id, time, packed_pose, radius_m, sample_m, quality, haze, *steps in _FOOTPRINT.iter_unpack(
        data
    ):
        pose, metres = _unpack_pose(packed_pose), [step * CORNER_STEP_M for step in steps]
        lats, lons = from_local(metres[::2], metres[1::2], pose.lat, pose.lon)
        footprints.append(
            Footprint(
                frame_id=frame_id.hex(),
                time=_unpack_time(time),
                pose=pose,
                outline=tuple(zip(lons.tolist(), lats.tolist(), strict=True)),
                radius_m=radius_m,
                ground_sample_m=sample_m,
                quality=quality / 255,
                haze=haze / 255,
            )
        )
    return tuple(footprints)


def pack_status(status: AgentStatus) -> bytes:
    """The numbers, which change all the time. `pack_status_texts` has the rest."""
    data = _STATUS.pack(
        _pack_time(status.time),
        *(
            math.nan if value is None else _clamp(value, -_LARGEST_HALF, _LARGEST_HALF)
            for value in (status.frames_per_s, status.frame_age_s, status.temperature_c)
        ),
        math.nan if status.disk_free_bytes is None else status.disk_free_bytes,
        round(_clamp(status.sightings_aboard, 0, 65535)),
        round(status.haze * 255),
    )
    return data + _pack_pose(status.pose) if status.pose else data


def pack_status_texts(status: AgentStatus) -> bytes:
    fields = status.model_dump(mode="json", exclude=_STATUS_NUMBERS, exclude_defaults=True)
    if status.alerts:
        fields["alerts"] = [_cut(alert, MAX_ALERT_CHARACTERS).decode() for alert in status.alerts]
    return zlib.compress(json.dumps(fields, separators=(",", ":")).encode(), 9)


def unpack_status(data: bytes, texts: bytes) -> AgentStatus:
    reader = _Reader(data)
    time, *floats, aboard, haze = reader.take(_STATUS)
    frames_per_s, frame_age_s, temperature_c, disk_free = (None if math.isnan(v) else v for v in floats)
    pose = reader.rest()
    numbers = {
        "time": _unpack_time(time),
        "frames_per_s": frames_per_s,
        "frame_age_s": frame_age_s,
        "temperature_c": temperature_c,
        "disk_free_bytes": None if disk_free is None else int(disk_free),
        "sightings_aboard": aboard,
        "haze": haze / 255,
        "pose": _unpack_pose(pose) if pose else None,
    }
    return AgentStatus.model_validate(json.loads(zlib.decompressobj().decompress(texts, 2**16)) | numbers)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def take(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take_bytes(layout.size))

    def take_bytes(self, count: int) -> bytes:
        taken, self._data = self._data[:count], self._data[count:]
        return taken

    def rest(self) -> bytes:
        return self._data


def _clamp(value: float, low: float, high: float) -> float:
    return max(low, min(high, value))


def _half_rounded_up(value: float) -> float:
    return _clamp(value * 1.001, 1e-4, _LARGEST_HALF)


def _cut(text: str, room_bytes: int) -> bytes:
    whole = text.encode(errors="replace")
    if len(whole) <= room_bytes:
        return whole
    return (whole[: room_bytes - 3].decode(errors="ignore") + "…").encode()


def _pack_time(time: datetime) -> bytes:
    return int(_clamp((time - _EPOCH) // _TICK, 0, 2**40 - 1)).to_bytes(5, "big")


def _unpack_time(data: bytes) -> datetime:
    return _EPOCH + int.from_bytes(data, "big") * _TICK


def _pack_place(place: Position | Pose) -> tuple[int, int]:
    return round(place.lat * 1e7), round(place.lon * 1e7)


def _pack_height(height_m: float | None) -> int:
    return _NO_HEIGHT if height_m is None or abs(height_m) > 16_000 else round(height_m * 2)


def _unpack_height(steps: int) -> float | None:
    return None if steps == _NO_HEIGHT else steps / 2


def _pack_pose(pose: Pose) -> bytes:
    return _POSE.pack(
        *_pack_place(pose),
        _pack_height(pose.alt_amsl_m),
        _pack_height(pose.height_above_takeoff_m),
        *(round(angle / 360 * 256) % 256 for angle in (pose.yaw_deg, pose.pitch_deg, pose.roll_deg)),
    )


def _unpack_pose(data: bytes) -> Pose:
    lat, lon, alt, height, *turns = _POSE.unpack(data)
    yaw_deg, pitch_deg, roll_deg = (turn * 360 / 256 for turn in turns)
    return Pose(
        lat=lat / 1e7,
        lon=lon / 1e7,
        alt_amsl_m=_unpack_height(alt),
        height_above_takeoff_m=_unpack_height(height),
        yaw_deg=yaw_deg,
        pitch_deg=(pitch_deg + 180) % 360 - 180,
        roll_deg=(roll_deg + 180) % 360 - 180,
    )
