"""Commands that move an aircraft. Each is repeated for a few seconds at most, and yields to the pilot."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from sweep_core.link.autopilot import MODES, AutopilotState
from sweep_core.link.codec import Message, mavlink
from sweep_core.link.dialogue import Line, Steps, VehicleError

RESEND_S = 0.7
ANSWER_S = 8.0
CONFIRM_S = 8.0
IN_PROGRESS_S = 30.0

# Copter's Loiter follows the throttle stick, and would sink if the pilot had left it down.
_PAUSE_MODES = {"copter": "Brake", "plane": "Loiter", "px4": "Hold"}
_RETURN_MODES = ("Return", "QRTL", "AutoRTL", "SmartRTL")


def launch(line: Line) -> Steps[None]:
    """Arms, with the autopilot's own checks, and flies the mission on board from its first item."""
    firmware = _known(line, "launch").firmware
    mode = line.autopilot.mode
    yield from _rewind(line)
    _yield_to_pilot(line, "launch", mode)
    yield from _set_mode(line, "Guided" if firmware == "copter" else "Auto", "launch")
    if not line.autopilot.armed:
        arm = _long(line, mavlink.MAV_CMD_COMPONENT_ARM_DISARM, 1)
        yield from _carry_out(line, _Order("arm", arm, lambda state: state.armed))
    if firmware == "copter":  # Auto alone would wait for the pilot's throttle.
        _yield_to_pilot(line, "launch", "Guided")
        start = _long(line, mavlink.MAV_CMD_MISSION_START)
        yield from _carry_out(line, _Order("start the mission", start, lambda state: state.mode == "Auto"))


def pause(line: Line) -> Steps[None]:
    yield from _set_mode(line, _PAUSE_MODES[_known(line, "pause").firmware], "pause")


def resume(line: Line) -> Steps[None]:
    if not _known(line, "resume").armed:
        raise VehicleError("the aircraft is not armed, so there is no flight to resume")
    yield from _set_mode(line, "Auto", "resume")


def return_home(line: Line) -> Steps[None]:
    message = _long(line, mavlink.MAV_CMD_NAV_RETURN_TO_LAUNCH)
    order = _Order("return", message, lambda state: state.mode in _RETURN_MODES or state.firmware == "other")
    yield from _carry_out(line, order)


def go_to(line: Line, lat: float, lon: float, alt_amsl_m: float) -> Steps[None]:
    """The height is above sea level because PX4 takes it so, whatever the frame says."""
    if not (abs(lat) <= 90 and abs(lon) <= 180 and abs(alt_amsl_m) < 10_000) or (lat, lon) == (0, 0):
        raise VehicleError(f"{lat},{lon} at {alt_amsl_m} m is not a place to fly to")
    state = _known(line, "send")
    if not state.armed:
        raise VehicleError("the aircraft is not armed, so it cannot go there")
    message = mavlink.MAVLink_command_int_message(
        *state.target,
        frame=mavlink.MAV_FRAME_GLOBAL,
        command=mavlink.MAV_CMD_DO_REPOSITION,
        current=0,
        autocontinue=0,
        param1=-1,
        param2=mavlink.MAV_DO_REPOSITION_FLAGS_CHANGE_MODE,
        param3=0,
        param4=math.nan,
        x=round(lat * 1e7),
        y=round(lon * 1e7),
        z=alt_amsl_m,
    )
    mode = "Hold" if state.firmware == "px4" else "Guided"
    yield from _carry_out(line, _Order("go there", message, lambda now: now.mode == mode))


@dataclass(frozen=True)
class _Order:
    verb: str
    message: Message
    is_done: Callable[[AutopilotState], bool]


def _carry_out(line: Line, order: _Order) -> Steps[None]:
    """Succeeds only on a heartbeat that shows the effect. Once accepted, the order is never sent again."""
    before, message = line.autopilot, order.message
    until_s, resend_at_s = line.now_s + ANSWER_S, line.now_s
    accepted, verdict = False, None
    while line.now_s < until_s:
        if line.now_s >= resend_at_s:
            line.send(message)
            message, resend_at_s = _repeat_of(message), line.now_s + RESEND_S
        answer = yield from line.wait_for(min(until_s, resend_at_s) - line.now_s, "COMMAND_ACK", "HEARTBEAT")
        if answer is None:
            continue
        if answer.get_type() == "HEARTBEAT":
            if not order.is_done(line.autopilot):
                _yield_to_pilot(line, order.verb, before.mode)
            elif accepted or not order.is_done(before):
                return
        elif answer.command == message.command and not accepted:
            known = mavlink.enums["MAV_RESULT"].get(answer.result)
            verdict = known.name.removeprefix("MAV_RESULT_").lower().replace("_", " ") if known else "failed"
            if answer.result == mavlink.MAV_RESULT_ACCEPTED:
                accepted, until_s, resend_at_s = True, line.now_s + CONFIRM_S, math.inf
            elif answer.result == mavlink.MAV_RESULT_IN_PROGRESS:
                if resend_at_s < math.inf:
                    until_s, resend_at_s = line.now_s + IN_PROGRESS_S, math.inf
            elif answer.result != mavlink.MAV_RESULT_TEMPORARILY_REJECTED:
                break
    if verdict is None:
        raise VehicleError(f"the autopilot did not answer the order to {order.verb}: check what it is doing")
    if accepted:
        raise (yield from line.refusal(f"the autopilot agreed to {order.verb} but has not been seen to"))
    raise (yield from line.refusal(f"the autopilot refused to {order.verb} ({verdict})"))


def _yield_to_pilot(line: Line, verb: str, expected_mode: str) -> None:
    if line.autopilot.mode != expected_mode:
        raise VehicleError(
            f"the pilot or a failsafe changed the mode to {line.autopilot.mode},"
            f" so Skysweep has stopped trying to {verb}"
        )


def _set_mode(line: Line, mode: str, verb: str) -> Steps[None]:
    number = MODES[line.autopilot.firmware][mode]
    parts = (number >> 16 & 0xFF, number >> 24) if line.autopilot.firmware == "px4" else (number,)
    message = _long(line, mavlink.MAV_CMD_DO_SET_MODE, mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, *parts)
    yield from _carry_out(line, _Order(verb, message, lambda state: state.mode == mode))


def _rewind(line: Line) -> Steps[None]:
    """Autopilots remember where the last flight stopped, and would skip the ground before it."""
    until_s = line.now_s + ANSWER_S
    while line.now_s < until_s:
        line.send(mavlink.MAVLink_mission_set_current_message(*line.autopilot.target, 0))
        resend_at_s = line.now_s + RESEND_S
        while current := (yield from line.wait_for(resend_at_s - line.now_s, "MISSION_CURRENT")):
            if current.seq <= line.autopilot.is_ardupilot:
                return
    raise (yield from line.refusal("the autopilot did not go to its mission's first item: has it a mission?"))


def _known(line: Line, verb: str) -> AutopilotState:
    if line.autopilot.firmware == "other":
        raise VehicleError(f"Skysweep can {verb} only aircraft that run ArduPilot Copter or Plane, or PX4")
    return line.autopilot


def _long(line: Line, command: int, *params: float) -> Message:
    return mavlink.MAVLink_command_long_message(
        *line.autopilot.target, command, 0, *params, *[0] * (7 - len(params))
    )


def _repeat_of(message: Message) -> Message:
    if message.get_type() != "COMMAND_LONG":
        return message
    fields = {name: getattr(message, name) for name in message.fieldnames}
    return mavlink.MAVLink_command_long_message(**fields | {"confirmation": message.confirmation + 1})
