"""COMMAND_LONG and COMMAND_INT, for the commands that move the aircraft."""

import math

from skysweep.simulator.vehicle.firmware import Mode, px4_mode
from skysweep.simulator.vehicle.navigator import Navigator
from sweep_core.geo.geodesy import is_fix
from sweep_core.link.codec import Message, mavlink
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem

_MODE_COMMANDS = {mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH: Mode.RETURN, mavlink.MAV_CMD_NAV_LAND: Mode.LAND}


def as_item(message: Message) -> MissionItem:
    """Either kind of command in one form. NaN becomes None among the parameters, and 0 in the position."""
    if message.get_type() == "COMMAND_INT":
        frame, position = message.frame, (message.x / 1e7, message.y / 1e7, message.z)
    else:
        frame, position = AltitudeFrame.HOME, (message.param5, message.param6, message.param7)
    first, second, third, fourth = (
        value if math.isfinite(value) else None
        for value in (message.param1, message.param2, message.param3, message.param4)
    )
    lat, lon, alt_m = (value if math.isfinite(value) else 0 for value in position)
    params = (first, second, third, fourth)
    return MissionItem(command=message.command, frame=frame, params=params, lat=lat, lon=lon, alt_m=alt_m)


def obey(navigator: Navigator, order: MissionItem) -> int:
    """Returns a MAV_RESULT."""
    first, second, third = (int(param or 0) for param in order.params[:3])
    ardupilot = navigator.firmware.is_ardupilot
    if order.command == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
        return _result(navigator.arm() if first else navigator.disarm())
    if order.command == mavlink.MAV_CMD_DO_SET_MODE:
        mode = navigator.firmware.mode_of(second if ardupilot else px4_mode(second, third))
        return _result(mode is not None and navigator.set_mode(mode))
    if order.command in _MODE_COMMANDS:
        return _result(navigator.set_mode(_MODE_COMMANDS[order.command]))
    if order.command == mavlink.MAV_CMD_MISSION_START:
        if ardupilot and (first or second):
            return int(mavlink.MAV_RESULT_DENIED)
        return _result(navigator.start_mission() and (ardupilot or navigator.arm()))
    if order.command == mavlink.MAV_CMD_DO_PAUSE_CONTINUE and ardupilot:
        return _result(navigator.pause_mission(paused=not first))
    if order.command == mavlink.MAV_CMD_DO_REPOSITION:
        return _reposition(navigator, order, may_change_mode=bool(second & 1))
    if order.command == Command.TAKEOFF and ardupilot:
        ready = navigator.armed and navigator.airframe.landed and navigator.mode is Mode.GUIDED
        if ready:
            navigator.go_to(order)
        return _result(ready)
    return int(mavlink.MAV_RESULT_ACCEPTED if navigator.act(order) else mavlink.MAV_RESULT_UNSUPPORTED)


def _reposition(navigator: Navigator, order: MissionItem, may_change_mode: bool) -> int:
    ardupilot = navigator.firmware.is_ardupilot
    mode = Mode.GUIDED if ardupilot else Mode.HOLD
    if not is_fix(order.lat, order.lon) or not (may_change_mode or navigator.mode is mode):
        return int(mavlink.MAV_RESULT_DENIED)
    if navigator.airframe.landed:
        return _result(False)
    navigator.set_mode(mode)
    frame = order.frame if ardupilot else AltitudeFrame.SEA_LEVEL  # PX4 ignores the frame.
    navigator.go_to(order.model_copy(update={"command": Command.WAYPOINT, "frame": frame}))
    return _result(True)


def _result(done: bool) -> int:
    return int(mavlink.MAV_RESULT_ACCEPTED if done else mavlink.MAV_RESULT_FAILED)
