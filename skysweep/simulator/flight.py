"""An aircraft with a camera over a site, on one simulated clock that runs only when asked."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from skysweep.simulator.autopilot import STEP_S, Autopilot
from skysweep.simulator.camera import SiteCamera, Viewpoint
from skysweep.simulator.site import ORIGIN_AMSL_M, Site, lat_lon
from skysweep.simulator.vehicle.firmware import Stack
from sweep_core.formats.camera_file import CameraFile
from sweep_core.formats.logs.mavlink import MavlinkReader
from sweep_core.geo.track import Mount, Track
from sweep_core.link.codec import STATION, Codec
from sweep_core.records.area import Shape
from sweep_core.records.base import derived_id
from sweep_core.records.frame import Frame, Image
from sweep_core.records.mission import Command, Mission
from sweep_core.search.planning.planner import plan_search
from sweep_core.search.planning.request import SearchRequest

WIDTH, HEIGHT = 1280, 720
CAMERA = CameraFile(horizontal_fov_deg=70, mount=Mount(stabilised=True, delay_s=0.12, delay_sigma_s=0.05))
"""What the agent is told. The real lens and delay are a little different."""

_SWEEP_HEIGHT_M = 38
_SWEEP_SPEED_M_S = 7
_TREE_TOPS_M = 15


@dataclass(frozen=True)
class Exposure:
    id: str
    image: Image
    arrived_s: float
    viewpoint: Viewpoint
    """The truth, for measuring. It is never given to the agent."""


class SimulatedFlight:
    def __init__(self, site: Site, stack: Stack = "ardupilot") -> None:
        self.site = site
        self.start_time = datetime.now(timezone.utc)
        self.autopilot = Autopilot(
            *lat_lon(*site.home_m),
            ORIGIN_AMSL_M,
            stack,
            site.seed,
            ground_m=self._ground_m,
            start_unix_s=self.start_time.timestamp(),
        )
        rng = random.Random(f"camera {site.seed}")
        self.camera = SiteCamera(site, WIDTH, HEIGHT, (CAMERA.horizontal_fov_deg or 0) + rng.gauss(0, 0.5))
        self._delay_s = CAMERA.mount.delay_s + STEP_S * rng.randint(-2, 2)

    def sweep(self) -> Mission:
        """The planner's search of the site's area."""
        camera = CAMERA.camera_for(WIDTH, HEIGHT)
        navigator = self.autopilot.navigator
        request = SearchRequest(
            shapes=(
                Shape(kind="polygon", vertices=tuple((lon, lat) for lat, lon in self.site.area_corners)),
            ),
            camera=camera,
            person_px=40,
            home=navigator.lat_lon(navigator.home_m),
            obstacle_height_m=_TREE_TOPS_M,
            height_m=_SWEEP_HEIGHT_M,
            speed_m_s=_SWEEP_SPEED_M_S,
        )
        return plan_search(request).whole.mission

    @property
    def viewpoint(self) -> Viewpoint:
        navigator = self.autopilot.navigator
        place_m = navigator.airframe.place_m + complex(*self.site.home_m)
        angles_deg = navigator.gimbal.true_angles_deg(navigator.airframe, self.autopilot.time_s)
        return Viewpoint(place_m.real, place_m.imag, navigator.airframe.up_m + 0.25, *angles_deg)

    @property
    def is_taking_off(self) -> bool:
        return self.autopilot.navigator.current <= self.autopilot.navigator.first_flown

    @property
    def has_searched(self) -> bool:
        """Whether the mission has switched its camera off, or has ended."""
        navigator = self.autopilot.navigator
        left = navigator.items[navigator.current :]
        return not (navigator.armed and any(item.command == Command.TRIGGER_BY_DISTANCE for item in left))

    def exposures(
        self, frames_per_s: float, advance: Callable[[float], None] | None = None
    ) -> Iterator[Exposure]:
        """Without end. At each, the clock stands at its arrival. `advance` replaces the autopilot's own."""
        advance = advance or self.autopilot.advance
        interval_s = max(round(1 / frames_per_s / STEP_S), 1) * STEP_S
        next_s = self.autopilot.time_s + interval_s
        taken: list[tuple[float, Viewpoint]] = []
        while True:
            if taken and taken[0][0] + self._delay_s <= next_s:
                taken_s, viewpoint = taken.pop(0)
                advance(taken_s + self._delay_s)
                frame_id = derived_id("simulator", self.site.seed, round(taken_s / STEP_S))
                yield Exposure(
                    frame_id, self.camera.render(viewpoint, taken_s), self.autopilot.time_s, viewpoint
                )
            else:
                advance(next_s)
                taken.append((next_s, self.viewpoint))
                next_s += interval_s

    def frames(self, frames_per_s: float = 5) -> Iterator[tuple[Frame, Viewpoint]]:
        """Flies the sweep with no sockets. Poses come from its MAVLink, as an agent would work them out."""
        track, codec, port = Track(keep_s=30), Codec(STATION), "recorder"
        reader = MavlinkReader(track)
        rates_hz = {"GLOBAL_POSITION_INT": 10.0, "ATTITUDE": 25, "GIMBAL_DEVICE_ATTITUDE_STATUS": 10}
        self.autopilot.stream(port, rates_hz | {"GPS_RAW_INT": 1, "HOME_POSITION": 0.2})
        self.autopilot.launch(self.sweep().items)

        def advance(until_s: float) -> None:
            while self.autopilot.time_s + STEP_S / 2 < until_s:
                self.autopilot.advance(self.autopilot.time_s + STEP_S)
                for message in codec.decode(b"".join(self.autopilot.drain(port))):
                    reader.feed(message, self.autopilot.time_s)

        while self.is_taking_off:
            advance(self.autopilot.time_s + 1)
        camera = CAMERA.camera_for(WIDTH, HEIGHT)
        for index, exposure in enumerate(self.exposures(frames_per_s, advance)):
            if self.has_searched:
                return
            pose = track.pose_at(exposure.arrived_s, CAMERA.mount)
            frame = Frame(
                id=exposure.id,
                image=exposure.image,
                name="simulator",
                index=index,
                stream_time_s=exposure.arrived_s,
                time=self.start_time + timedelta(seconds=exposure.arrived_s),
                camera=camera,
                pose=None if isinstance(pose, str) else pose,
                unlocated_reason=pose if isinstance(pose, str) else None,
            )
            yield frame, exposure.viewpoint

    def _ground_m(self, from_home_m: complex) -> float:
        place_m = from_home_m + complex(*self.site.home_m)
        return float(self.site.sample(self.site.surface_m, [[place_m.real]], [[place_m.imag]]).item())
