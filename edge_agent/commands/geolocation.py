"""`skysweep locate`, `inspect`, `calibrate` and `prepare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from sweep_core.errors import EXIT_SOME_INPUT_SKIPPED, InputError

app = typer.Typer()

Images = Annotated[Path, typer.Option(metavar="DIR", help="The folder of photos or videos.")]
Telemetry = Annotated[Path | None, typer.Option(metavar="LOG", help="A .tlog, .bin, .ulg, .srt or .csv log.")]
CameraPath = Annotated[Path | None, typer.Option(metavar="FILE", help="The lens and mount, as TOML or JSON.")]
Dem = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Terrain: a GeoTIFF, an .hgt, or a folder of them.")
]


@app.command()
def locate(
    points: Annotated[
        Path, typer.Argument(metavar="POINTS.csv", help="Columns image, x, y; optionally id and frame.")
    ],
    images: Images,
    telemetry: Telemetry = None,
    camera: CameraPath = None,
    dem: Dem = None,
) -> None:
    """Print where on the ground the given pixels lie, each with its 90% radius."""
    from edge_agent.geolocation.points import (
        PRINTED_COLUMNS,
        geometries,
        locate_points,
        printed_rows,
        read_points,
    )
    from edge_agent.sources.recorded import Recording
    from sweep_core.formats.printed_table import stdout_table
    from sweep_core.geo.terrain import find_terrain

    rows, terrain = read_points(points), find_terrain(dem)
    recording = Recording([images], telemetry, camera, terrain)
    known = geometries(rows, recording)
    if rows and all(isinstance(geometry, str) for geometry in known.values()):
        raise InputError(f"{images}: {rows[0].image}: {known[rows[0].image, rows[0].frame]}")
    places = locate_points(rows, known, terrain)

    for note in recording.notes:
        typer.echo(note, err=True)
    for (image, _), geometry in known.items():
        for note in () if isinstance(geometry, str) else geometry.notes:
            typer.echo(f"{image}: {note}", err=True)
    for row, place in zip(rows, places, strict=True):
        if isinstance(place, str):
            typer.echo(f"{points}, line {row.line}: {row.image} is not located: {place}", err=True)
    write_row = stdout_table(PRINTED_COLUMNS)
    for cells in printed_rows(rows, places, terrain):
        write_row(cells)
    if any(isinstance(place, str) for place in places):
        raise typer.Exit(EXIT_SOME_INPUT_SKIPPED)


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="A photo, video, subtitle file, log, mission or area.")],
) -> None:
    """Print what Skysweep understands of a file, as JSON."""
    from edge_agent.geolocation.describe import describe

    print(json.dumps(describe(file), indent=2))


@app.command()
def calibrate(
    points: Annotated[Path, typer.Argument(metavar="POINTS.csv", help="A marker's pixels: image, x, y.")],
    images: Images,
    camera: Annotated[Path, typer.Option(metavar="FILE", help="The lens, and the mount as far as known.")],
    telemetry: Telemetry = None,
    dem: Dem = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.toml", help="[default: print it]")] = None,
    aircraft: Annotated[
        Path | None,
        typer.Option(metavar="CONFIG", help="Have this computer's station move that aircraft's live hits."),
    ] = None,
) -> None:
    """Find a camera's mount angles and delay from a flight over a marker, and write its camera file."""
    import tomli_w

    from edge_agent.geolocation import calibration
    from edge_agent.geolocation.points import geometries, read_points
    from edge_agent.sources.recorded import Recording
    from sweep_core.formats.camera_file import read_camera_file
    from sweep_core.formats.recalibrations import store_recalibration
    from sweep_core.geo.terrain import find_terrain
    from sweep_core.link.credentials import read_credentials

    if out and out.suffix.lower() != ".toml":
        raise InputError(f"--out {out} must end in .toml")
    aircraft_id = read_credentials(aircraft).aircraft_id if aircraft else None
    rows, given = read_points(points, with_surveyed=True), read_camera_file(camera)
    terrain = find_terrain(dem)
    known = geometries(rows, Recording([images], telemetry, camera, terrain))
    found = calibration.calibrate(rows, known, given.mount, terrain)
    fields = given.model_dump(exclude_defaults=True) | {"mount": found.mount.model_dump()}
    if out:
        out.write_text(tomli_w.dumps(fields), encoding="utf-8")
    else:
        typer.echo(tomli_w.dumps(fields).encode(), nl=False)
    typer.echo(
        f"the clicks scattered by {found.scatter_before_m:.1f} m, and now by {found.scatter_m:.1f} m",
        err=True,
    )
    if aircraft_id:
        store_recalibration(aircraft_id, given.mount, found.mount)
        typer.echo(f"the station will move the sightings made with the mount in {camera}", err=True)
    if found.one_direction:
        typer.echo(
            "all frames face one way, which leaves tilt and delay unsure: add a pass the other way", err=True
        )


# So that a southern latitude is not taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def prepare(
    area: Annotated[str, typer.Argument(help="An area file, a photo or log from there, or LAT,LON.")],
    source: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="SKYSWEEP_TERRAIN_SOURCE", help="A mirror of the tiles."),
    ] = None,
) -> None:
    """Fetch terrain for an area while there is still internet. Other commands then use it unasked."""
    from edge_agent.geolocation.prepare import CREDIT, fetch_tiles, places_of, tiles_around

    for path in fetch_tiles(tiles_around(places_of(area)), source, lambda line: typer.echo(line, err=True)):
        typer.echo(path)
    typer.echo(CREDIT, err=True)
