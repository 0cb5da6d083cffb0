"""The config file that a new aircraft's agent starts from."""

from sweep_core.link.credentials import StationCredentials

_HEADING = """\
# Run on the aircraft with: skysweep edge --config THIS_FILE
# The token and link key are secrets. Anyone who has them can report as this aircraft.

"""
_SETTINGS = """
[camera]
source = "usb:0"  # or rtsp://..., rtmp://..., csi:0, gstreamer:PIPELINE, a folder to watch, a video file
# horizontal_fov_deg = 70

# [autopilot]
# url = "serial:/dev/ttyTHS1:921600"
"""


def agent_config(credentials: StationCredentials) -> str:
    return _HEADING + credentials.to_toml() + _SETTINGS
