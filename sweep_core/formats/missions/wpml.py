"""DJI's WPML 1.0.2: a `.kmz` with an editable template and the waylines that are flown."""

import io
import math
import zipfile
from dataclasses import dataclass, field

from sweep_core.errors import InputError
from sweep_core.formats.missions.kml import Tree, kml_document
from sweep_core.geo.geodesy import distance_m
from sweep_core.records.mission import AltitudeFrame, Command, Mission, MissionItem

DJI_MODELS = {
    "m3e": (77, 0, 66),
    "m3t": (77, 1, 67),
    "m30": (67, 0, 52),
    "m30t": (67, 1, 53),
    "m300": (60, 0, 43),
    "m350": (89, 0, 43),
}
"""The numbers of the aircraft, its variant and its camera. The Matrice 300 and 350 carry an H20T."""

_NAMESPACES = {"xmlns:wpml": "http://www.dji.com/wpmz/1.0.2"}
_TOP_SPEED_M_S = 15
_LEAST_LEG_M = 0.6  # DJI's aircraft refuse waypoints under half a metre apart.
_STRAIGHT_LEGS = "toPointAndStopWithDiscontinuityCurvature"


def _wpml(**elements: Tree | list[Tree] | str | float) -> Tree:
    return {f"wpml:{tag}": contents for tag, contents in elements.items()}


_ALONG_THE_LEG = _wpml(waypointHeadingMode="followWayline", waypointHeadingPathMode="followBadArc")


@dataclass
class _Waypoint:
    item: MissionItem
    action_groups: list[Tree] = field(default_factory=list)

    def placemark(self, index: int, **elements: Tree | str | float) -> Tree:
        point: Tree = {"Point": {"coordinates": f"{self.item.lon:.7f},{self.item.lat:.7f}"}}
        return point | _wpml(index=index, **elements, useStraightLine=1, actionGroup=self.action_groups)


def write_wpml(mission: Mission, model: str) -> bytes:
    if model not in DJI_MODELS:
        raise InputError(f"the DJI model is one of {', '.join(DJI_MODELS)}, not {model!r}")
    speed_m_s = mission.speed_m_s or 5
    if speed_m_s > _TOP_SPEED_M_S:
        raise InputError(f"DJI's aircraft fly missions at up to {_TOP_SPEED_M_S} m/s, not {speed_m_s:g}")
    waypoints = _waypoints(mission)
    config = _config(waypoints, DJI_MODELS[model], speed_m_s)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as kmz:
        for name, folder in (("template.kml", _template), ("waylines.wpml", _waylines)):
            kmz.writestr(
                f"wpmz/{name}", kml_document(config | {"Folder": folder(waypoints, speed_m_s)}, _NAMESPACES)
            )
    return archive.getvalue()


def _waypoints(mission: Mission) -> list[_Waypoint]:
    waypoints: list[_Waypoint] = []
    photos_from: tuple[int, float] | None = None

    def add_group(start: int, trigger: Tree, action: str, parameters: Tree) -> None:
        group = _wpml(
            actionGroupId=sum(len(waypoint.action_groups) for waypoint in waypoints),
            actionGroupStartIndex=start,
            actionGroupEndIndex=len(waypoints) - 1,
            actionGroupMode="sequence",
            actionTrigger=trigger,
            action=_wpml(actionId=0, actionActuatorFunc=action, actionActuatorFuncParam=parameters),
        )
        waypoints[start].action_groups.append(group)

    # An action belongs to a waypoint here, and photos to a stretch that ends.
    first = next(index for index, item in enumerate(mission.items) if item.has_position)
    stop = MissionItem(command=Command.TRIGGER_BY_DISTANCE, frame=AltitudeFrame.NO_POSITION)
    for item in (mission.items[first], *mission.items[:first], *mission.items[first + 1 :], stop):
        if item.has_position:
            if item.frame != AltitudeFrame.HOME:
                raise InputError(
                    "DJI's heights count from take-off, so over terrain they need the take-off point"
                )
            if item.command == Command.LAND or item.alt_m == 0:
                # An autopilot flies level to these. DJI's would slant down to the ground all the way there.
                if not waypoints:
                    raise InputError("the mission's first waypoint has no height, which DJI's format needs")
                item = item.model_copy(update={"alt_m": waypoints[-1].item.alt_m})
            if not waypoints or _apart_m(waypoints[-1].item, item) >= _LEAST_LEG_M:
                waypoints.append(_Waypoint(item))
        elif item.command == Command.JUMP:
            raise InputError("the mission jumps between its items, which DJI's format cannot")
        elif item.command == Command.GIMBAL_PITCH_YAW:
            on_arrival = _wpml(actionTriggerType="reachPoint")
            add_group(len(waypoints) - 1, on_arrival, "gimbalRotate", _gimbal_pitch(item.params[0] or 0))
        elif item.command == Command.TRIGGER_BY_DISTANCE:
            if photos_from:
                by_distance = _wpml(actionTriggerType="multipleDistance", actionTriggerParam=photos_from[1])
                photo = _wpml(payloadPositionIndex=0, fileSuffix="search", useGlobalPayloadLensIndex=1)
                add_group(photos_from[0], by_distance, "takePhoto", photo)
            photos_from = (len(waypoints) - 1, item.params[0]) if item.params[0] else None
    return waypoints


def _apart_m(first: MissionItem, second: MissionItem) -> float:
    return math.hypot(distance_m(first.lat, first.lon, second.lat, second.lon), first.alt_m - second.alt_m)


def _gimbal_pitch(pitch_deg: float) -> Tree:
    return _wpml(
        gimbalHeadingYawBase="north",
        gimbalRotateMode="absoluteAngle",
        gimbalPitchRotateEnable=1,
        gimbalPitchRotateAngle=pitch_deg,
        gimbalRollRotateEnable=0,
        gimbalRollRotateAngle=0,
        gimbalYawRotateEnable=0,
        gimbalYawRotateAngle=0,
        gimbalRotateTimeEnable=0,
        gimbalRotateTime=0,
        payloadPositionIndex=0,
    )


def _config(waypoints: list[_Waypoint], model: tuple[int, int, int], speed_m_s: float) -> Tree:
    return _wpml(
        missionConfig=_wpml(
            flyToWaylineMode="safely",
            finishAction="goHome",
            # The route keeps out of no-fly zones and ends at home. A straight return might not.
            exitOnRCLost="goContinue",
            executeRCLostAction="goBack",
            takeOffSecurityHeight=waypoints[0].item.alt_m,
            globalTransitionalSpeed=speed_m_s,
            globalRTHHeight=max(waypoint.item.alt_m for waypoint in waypoints),
            droneInfo=_wpml(droneEnumValue=model[0], droneSubEnumValue=model[1]),
            payloadInfo=_wpml(payloadEnumValue=model[2], payloadPositionIndex=0),
        )
    )


def _template(waypoints: list[_Waypoint], speed_m_s: float) -> Tree:
    placemarks = [
        waypoint.placemark(
            index,
            ellipsoidHeight=waypoint.item.alt_m,
            height=waypoint.item.alt_m,
            useGlobalHeight=0,
            useGlobalSpeed=1,
            useGlobalHeadingParam=1,
            useGlobalTurnParam=1,
        )
        for index, waypoint in enumerate(waypoints)
    ]
    return _wpml(
        templateType="waypoint",
        templateId=0,
        waylineCoordinateSysParam=_wpml(coordinateMode="WGS84", heightMode="relativeToStartPoint"),
        autoFlightSpeed=speed_m_s,
        globalHeight=waypoints[0].item.alt_m,
        gimbalPitchMode="manual",
        globalWaypointHeadingParam=_ALONG_THE_LEG,
        globalWaypointTurnMode=_STRAIGHT_LEGS,
        globalUseStraightLine=1,
    ) | {"Placemark": placemarks}


def _waylines(waypoints: list[_Waypoint], speed_m_s: float) -> Tree:
    placemarks = [
        waypoint.placemark(
            index,
            executeHeight=waypoint.item.alt_m,
            waypointSpeed=speed_m_s,
            waypointHeadingParam=_ALONG_THE_LEG,
            waypointTurnParam=_wpml(waypointTurnMode=_STRAIGHT_LEGS, waypointTurnDampingDist=0),
        )
        for index, waypoint in enumerate(waypoints)
    ]
    folder = _wpml(
        templateId=0, executeHeightMode="relativeToStartPoint", waylineId=0, autoFlightSpeed=speed_m_s
    )
    return folder | {"Placemark": placemarks}
