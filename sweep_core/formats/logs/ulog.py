"""PX4's `.ulg` logs. The track's clock counts from boot."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyulog import ULog

from sweep_core.errors import InputError
from sweep_core.formats.logs.flight_log import FlightLog
from sweep_core.formats.logs.mavlink import FIX_3D, add_gimbal_status
from sweep_core.geo.attitude import angles, quaternion_rotation
from sweep_core.geo.geodesy import is_fix

RECEIVERS = ("vehicle_gps_position", "sensor_gps")
TOPICS = [
    *RECEIVERS,
    "vehicle_global_position",
    "vehicle_attitude",
    "home_position",
    "gimbal_device_attitude_status",
]
ATTITUDE_STEP_US = 20_000
STANDING_M_S = 1.0

Topic = dict[str, NDArray[Any]]


def read_ulog(path: Path) -> FlightLog:
    log = FlightLog(path, "ulog")
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints what it skips.
            data = ULog(str(path), TOPICS).data_list
        topics = {topic.name: topic.data for topic in data if topic.multi_id == 0}
        _read_positions(log, topics)
        _read_angles(log, topics)
    except Exception as error:  # pyulog raises whatever its parsing trips over
        raise InputError(f"{path}: not a PX4 log, or a damaged one") from error
    return log


def _read_positions(log: FlightLog, topics: dict[str, Topic]) -> None:
    gps = next((topics[name] for name in RECEIVERS if name in topics), {})
    gps = {name: column[gps["fix_type"] >= FIX_3D] for name, column in gps.items()}
    if (timed := np.flatnonzero(gps.get("time_utc_usec", np.zeros(0)) > 1e15)).size:
        log.start_unix_s = (int(gps["time_utc_usec"][timed[0]]) - int(gps["timestamp"][timed[0]])) / 1e6
    source = topics.get("vehicle_global_position", gps)
    if not len(source.get("timestamp", ())):
        return
    lat, lon, alt_m = _fixes(source)
    home_m = None
    if (home := topics.get("home_position")) and is_fix(home["lat"][-1], home["lon"][-1]):
        log.track.takeoff, home_m = (float(home["lat"][-1]), float(home["lon"][-1])), float(home["alt"][-1])
    elif len(gps.get("vel_m_s", ())) and gps["vel_m_s"][0] < STANDING_M_S:
        home_m = float(alt_m[0])  # PX4 starts its log on arming.
    for time_s, *fix in np.column_stack([source["timestamp"] / 1e6, lat, lon, alt_m]).tolist():
        log.positions += log.track.add_position(time_s, *fix, None if home_m is None else fix[2] - home_m)


def _fixes(topic: Topic) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    if "latitude_deg" in topic:
        return topic["latitude_deg"], topic["longitude_deg"], topic["altitude_msl_m"]
    if topic["lat"].dtype.kind == "i":
        return topic["lat"] / 1e7, topic["lon"] / 1e7, topic["alt"] / 1e3
    return topic["lat"], topic["lon"], topic["alt"]


def _read_angles(log: FlightLog, topics: dict[str, Topic]) -> None:
    if body := topics.get("vehicle_attitude"):
        log.attitudes = len(body["timestamp"])
        for _, time_s, q in _quaternions(body):
            log.track.add_attitude(time_s, *angles(quaternion_rotation(q)))
    if gimbal := topics.get("gimbal_device_attitude_status"):
        for row, time_s, q in _quaternions(gimbal):
            add_gimbal_status(log.track, time_s, q, int(gimbal["device_flags"][row]))


def _quaternions(topic: Topic) -> Iterator[tuple[int, float, list[float]]]:
    """Thinned: PX4 logs its attitude hundreds of times a second."""
    for row in np.unique(topic["timestamp"] // ATTITUDE_STEP_US, return_index=True)[1]:
        q = [float(topic[f"q[{axis}]"][row]) for axis in range(4)]
        if 0.5 < sum(part * part for part in q) < 2:
            yield row, float(topic["timestamp"][row]) / 1e6, q
