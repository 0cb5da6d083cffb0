"""`skysweep plan`."""

import glob
import sys
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweep_core.errors import InputError

if TYPE_CHECKING:
    from sweep_core.records.camera import Camera, Spectrum
    from sweep_core.search.planning.request import SearchPlan, Sortie

app = typer.Typer()

# A modest camera, so that a plan made without --camera errs on the side of flying low and close.
_DEFAULT_SIZE, _DEFAULT_FOV_DEG = (1920, 1080), 70


class PatternName(str, Enum):
    sweep = "sweep"
    square = "square"
    line = "line"


@app.command()
def plan(
    context: typer.Context,
    area: Annotated[
        Path,
        typer.Argument(
            help="KML, KMZ, GPX or GeoJSON with an area, a line or a point; or a mission, to convert."
        ),
    ],
    out: Annotated[Path, typer.Option(help="Ends in .plan, .waypoints, .kml or, for DJI, .kmz.")],
    dem: Annotated[
        Path | None, typer.Option(help="Terrain to follow. [default: what `prepare` stored]")
    ] = None,
    obstacle_height: Annotated[
        float | None,
        typer.Option(help="Metres of the highest obstacle above take-off; with terrain, above the ground."),
    ] = None,
    name: Annotated[list[str] | None, typer.Option(help="Which of the file's shapes to search.")] = None,
    no_fly: Annotated[
        list[Path] | None, typer.Option(help="A file whose areas are all no-fly zones.")
    ] = None,
    home: Annotated[str | None, typer.Option(metavar="LAT,LON", help="The take-off point.")] = None,
    pattern: Annotated[PatternName | None, typer.Option(help="[default: what suits the shape]")] = None,
    camera: Annotated[
        Path | None,
        typer.Option(help="A camera file with width and height. [default: 1920x1080, 70 degrees]"),
    ] = None,
    model: Annotated[str | None, typer.Option(help="The detector whose person size sets the height.")] = None,
    person_px: Annotated[float | None, typer.Option(help="A person's length in pixels, instead.")] = None,
    height: Annotated[float | None, typer.Option(help="Metres to fly at, instead.")] = None,
    ceiling: Annotated[float, typer.Option(help="Metres above the terrain, or above take-off.")] = 120,
    speed: Annotated[float, typer.Option(help="Metres a second.")] = 8,
    overlap: Annotated[
        float | None,
        typer.Option(
            help="The share of a picture that the next pass sees too. [default: for the position error]"
        ),
    ] = None,
    bearing: Annotated[float | None, typer.Option(help="Of a sweep's lanes, in degrees from north.")] = None,
    width: Annotated[
        float | None, typer.Option(help="Metres across a line's corridor or a point's square.")
    ] = None,
    endurance: Annotated[
        float, typer.Option(help="Minutes of flight on one battery, less its reserve.")
    ] = 20,
    aircraft: Annotated[int, typer.Option(help="How many share the search.")] = 1,
    dji_model: Annotated[str, typer.Option(help="m3e, m3t, m30, m30t, m300 or m350.")] = "m3t",
) -> None:
    """Plan a search, and save it as a mission."""
    from pydantic import ValidationError

    from sweep_core.formats.areas.choice import marked_home, shapes_to_search
    from sweep_core.formats.areas.files import read_shapes
    from sweep_core.formats.missions.files import is_mission_file
    from sweep_core.geo.terrain import Terrain, prepared_at
    from sweep_core.search.planning.planner import plan_search
    from sweep_core.search.planning.request import SearchRequest

    if out.exists() and any(source.exists() and out.samefile(source) for source in (area, *(no_fly or ()))):
        raise InputError(f"{out} is one of the input files: choose another --out")
    if is_mission_file(area):
        _refuse_planning_options(context)
        _convert(area, out, dji_model.lower())
        return
    shapes = read_shapes(area)
    searched = shapes_to_search(shapes, name or ())
    zones = [shape for shape in shapes if shape.no_fly]
    for path in no_fly or ():
        zones += [shape for shape in read_shapes(path) if shape.kind != "point" or shape.no_fly]
    terrain = Terrain.open(dem) if dem else prepared_at(*searched[0].vertices[0][::-1])
    if terrain is None and obstacle_height is None:
        obstacle_height = _ask_obstacle_height()
    lens, spectrum = _camera(camera)
    try:
        request = SearchRequest(
            shapes=tuple(searched),
            no_fly=tuple(zones),
            camera=lens,
            person_px=_person_px(model, spectrum) if person_px is None else person_px,
            pattern=pattern.value if pattern else None,
            home=_lat_lon(home) if home else marked_home(shapes),
            obstacle_height_m=obstacle_height,
            height_m=height,
            ceiling_m=ceiling,
            speed_m_s=speed,
            overlap=overlap,
            bearing_deg=bearing,
            width_m=width,
            endurance_min=endurance,
            aircraft=aircraft,
        )
    except ValidationError as error:
        raise InputError.invalid("plan", error) from error
    planned = plan_search(request, terrain)
    saved = _save(planned, out, dji_model.lower())
    _show(planned, saved, lens, home_known=request.home is not None)


def _refuse_planning_options(context: typer.Context) -> None:
    """Someone who gave --no-fly would believe that the converted mission keeps out of those zones."""
    for option in context.command.params:
        given = context.params.get(str(option.name)) not in (option.default, (), [])
        if given and option.name not in ("area", "out", "dji_model"):
            raise InputError(
                f"a mission is converted as it is, so {option.opts[0]} cannot apply: give an area"
            )


def _convert(source: Path, out: Path, dji_model: str) -> None:
    from sweep_core.formats.missions.files import mission_bytes, read_mission
    from sweep_core.search.planning.imported import plan_of

    imported = plan_of(read_mission(source))
    (sortie,) = imported.sorties
    content = mission_bytes(sortie.mission, out.suffix, dji_model)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(content)
    print(f"{out}: the {len(sortie.mission.items)} items of {source}, {sortie.distance_m / 1000:.1f} km")
    lost = ["only a .plan holds its fence"] if sortie.mission.fence and out.suffix.lower() != ".plan" else []
    for warning in (*imported.warnings, *lost):
        print(f"Warning: {warning}.", file=sys.stderr)


def _ask_obstacle_height() -> float:
    if not sys.stdin.isatty():
        raise InputError(
            "there is no terrain model of this area: give --dem FILE, or --obstacle-height with the metres "
            "by which the highest ground, tree or mast stands above the take-off point"
        )
    question = "No terrain model. How many metres above take-off is the highest ground, tree or mast?"
    return float(typer.prompt(question, type=float, err=True))


def _camera(path: Path | None) -> "tuple[Camera, Spectrum]":
    from sweep_core.formats.camera_file import CameraFile, read_camera_file

    if path is None:
        return CameraFile(horizontal_fov_deg=_DEFAULT_FOV_DEG).camera_for(*_DEFAULT_SIZE), "colour"
    file = read_camera_file(path)
    if not (file.width and file.height):
        raise InputError(f"{path}: planning needs the picture's width and height")
    if (file.mount.pitch_deg, file.mount.yaw_deg % 180, file.mount.roll_deg % 180) != (-90, 0, 0):
        raise InputError(
            f"{path}: plans are for a camera that looks straight down, with its width across the track"
        )
    return file.camera_for(file.width, file.height), file.spectrum


def _person_px(model: str | None, spectrum: "Spectrum") -> float:
    from sweep_core.inference.library import choose_bundle

    return choose_bundle(model, spectrum).manifest.person_px


def _lat_lon(text: str) -> tuple[float, float]:
    try:
        lat, lon = map(float, text.replace(",", " ").split())
    except ValueError:
        raise InputError(f"--home is LAT,LON in degrees with decimal points, not {text!r}") from None
    return lat, lon


def _save(planned: "SearchPlan", out: Path, dji_model: str) -> "dict[Path, Sortie]":
    """The whole search goes to `out`, and if it needs several sorties, each goes beside it."""
    from sweep_core.formats.missions.files import mission_bytes

    sorties = {out: planned.whole}
    if len(planned.sorties) > 1:
        for number, sortie in enumerate(planned.sorties, 1):
            sorties[out.with_stem(f"{out.stem}-sortie-{number:03}")] = sortie
    contents = {
        path: mission_bytes(sortie.mission, out.suffix, dji_model) for path, sortie in sorties.items()
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    # A sortie left from an earlier plan of the same name could be flown as part of this one.
    for earlier in out.parent.glob(f"{glob.escape(out.stem)}-sortie-[0-9][0-9][0-9]{out.suffix}"):
        earlier.unlink()
    for path, content in contents.items():
        path.write_bytes(content)
    return sorties


def _show(planned: "SearchPlan", saved: "dict[Path, Sortie]", camera: "Camera", home_known: bool) -> None:
    datum = "the terrain" if planned.follows_terrain else "take-off"
    minutes = sum(sortie.duration_s for sortie in planned.sorties) / 60
    print(f"Area        {planned.area_m2 / 1e4:.1f} ha, {planned.covered_share:.1%} of it in view")
    print(f"Pattern     {planned.pattern}, {planned.spacing_m:.0f} m between passes")
    print(f"Height      {planned.height_m:.0f} m above {datum}")
    print(
        f"Resolution  {planned.ground_sample_m * 100:.1f} cm a pixel at {camera.width}x{camera.height}; "
        f"a person is {planned.person_px:.0f} px long"
    )
    print(f"Time        {minutes:.0f} min in {len(planned.sorties)} sortie{'s' * (len(planned.sorties) > 1)}")
    for index, (path, sortie) in enumerate(saved.items()):
        start = sortie.mission.items[0]
        whose = "the whole search" if index == 0 else f"aircraft {sortie.aircraft}"
        print(
            f"{path}: {whose}, {sortie.duration_s / 60:.0f} min, {sortie.distance_m / 1000:.1f} km, "
            f"from {start.lat:.6f}, {start.lon:.6f}"
        )
    for warning in planned.warnings:
        print(f"Warning: {warning}.", file=sys.stderr)
    if not home_known:
        print(
            "Take off where each mission starts, or give --home to have the way there planned.",
            file=sys.stderr,
        )
