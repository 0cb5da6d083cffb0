"""What ArduPilot's and PX4's heartbeats say."""

from sweep_core.link.codec import Message, mavlink

_NOT_VEHICLES = {
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_CAMERA,
}


def is_autopilot_heartbeat(message: Message) -> bool:
    """Gimbals, cameras, companions and ground stations send heartbeats too, some naming an autopilot."""
    return bool(
        message.get_type() == "HEARTBEAT"
        and message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1
        and message.autopilot != mavlink.MAV_AUTOPILOT_INVALID
        and message.type not in _NOT_VEHICLES
    )
