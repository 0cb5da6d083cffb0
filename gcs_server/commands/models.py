"""`skysweep model upload`, `card`, `fleet`, `deploy`, `rollback` and `remove`, on the station's computer."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcs_server.commands.opening import Data, Db, administer
from sweep_core.errors import InputError, SkysweepError

if TYPE_CHECKING:
    from gcs_server.administration import Administration
    from gcs_server.registry.deployments import AircraftModels, NewDeployment
    from gcs_server.registry.models import ModelCard

POLL_S = 0.5

app = typer.Typer()

Uploaded = Annotated[str, typer.Argument(metavar="MODEL", help="A name, NAME@HASH or id from `model fleet`.")]
Names = Annotated[
    list[str] | None, typer.Option("--aircraft", metavar="NAME", help="An aircraft. May be repeated.")
]
Every = Annotated[bool, typer.Option("--all", help="Every aircraft.")]
WhileArmed = Annotated[bool, typer.Option("--while-armed", help="Do not wait for the aircraft to land.")]
Wait = Annotated[
    float,
    typer.Option(metavar="SECONDS", min=0, help="Follow the aircraft, and fail unless all then run it."),
]


@app.command()
def upload(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, a zip of it, or an installed name.")],
    data: Data = None,
    db: Db = None,
) -> None:
    """Check a bundle, sign it, and add it to the station's registry."""
    with administer(data, db) as station:
        card = _upload(station, bundle)
    print(f"{card.label} is in the registry, as {card.id}")


@app.command()
def fleet(data: Data = None, db: Db = None) -> None:
    """Show the station's models, what each aircraft runs, and how its last order went."""
    with administer(data, db) as station:
        cards, rows = station.models.all(), station.deployments.all()
    print("Models:" if cards else "No model has been uploaded.")
    for one in cards:
        print(f"  {one.id}  {one.label}, uploaded {one.uploaded_at:%Y-%m-%d %H:%M} UTC by {one.uploaded_by}")
    print("Aircraft:" if rows else "No aircraft has been added.")
    for row in rows:
        print(f"  {_standing(row)}")


@app.command()
def card(model: Uploaded, data: Data = None, db: Db = None) -> None:
    """Print the card of a model in the station's registry."""
    with administer(data, db) as station:
        found = _uploaded(station, model)
        notes = station.models.notes(found.id)
    details = {
        "id": found.id,
        "cameras": ", ".join(found.spectra),
        "person": f"{found.person_px:g} px",
        "threshold": f"{found.threshold:g}",
        "accuracy": ", ".join(f"{name} {value:g}" for name, value in found.accuracy.items())
        or "not measured",
        "variants": ", ".join(found.variants) or "none",
        "canaries": found.canaries,
        "size": f"{found.size_bytes / 1e6:.1f} MB",
        "data": "; ".join(found.training_data) or "not stated",
        "licence": found.licence,
    }
    print(found.label, *(f"  {title + ':':<10} {value}" for title, value in details.items()), sep="\n")
    if notes:
        print(f"\n{notes.strip()}")


@app.command()
def deploy(
    model: Annotated[
        str, typer.Argument(help="A model in the registry, or anything that `model upload` takes.")
    ],
    aircraft: Names = None,
    every: Every = False,
    while_armed: WhileArmed = False,
    wait: Wait = 0,
    data: Data = None,
    db: Db = None,
) -> None:
    """Tell aircraft to fetch a model, try it, and switch to it if it passes."""
    from gcs_server.registry.models import id_of
    from sweep_core.inference.library import choose_bundle, installed_folders

    with administer(data, db) as station:
        wanted = _wanted(station, aircraft, every, while_armed)
        is_here = Path(model).exists()
        if not is_here and model in installed_folders():
            others = [one.id for one in _matching(station, model)]
            if set(others) - {id_of(choose_bundle(model).manifest)}:
                raise InputError(
                    f"{model} names both an installed model and {', '.join(others)} in the registry: "
                    f"give that id, or {installed_folders()[model]}"
                )
            is_here = True
        found = _upload(station, model) if is_here else _uploaded(station, model)
        _follow(station, station.deployments.deploy(found.id, wanted), wait)


@app.command()
def rollback(
    aircraft: Names = None,
    every: Every = False,
    while_armed: WhileArmed = False,
    wait: Wait = 0,
    data: Data = None,
    db: Db = None,
) -> None:
    """Tell aircraft to go back to the model that they ran before, or call off a deployment under way."""
    with administer(data, db) as station:
        _follow(station, station.deployments.roll_back(_wanted(station, aircraft, every, while_armed)), wait)


@app.command()
def remove(model: Uploaded, data: Data = None, db: Db = None) -> None:
    """Take a model that no aircraft needs out of the station's registry."""
    with administer(data, db) as station:
        station.models.remove(_uploaded(station, model).id)


def _upload(station: "Administration", bundle: str) -> "ModelCard":
    from sweep_core.inference.library import choose_bundle

    return station.models.add(
        Path(bundle) if Path(bundle).is_file() else choose_bundle(bundle).folder, bundle
    )


def _matching(station: "Administration", model: str) -> list["ModelCard"]:
    return [one for one in station.models.all() if model in (one.id, one.label, one.name)]


def _uploaded(station: "Administration", model: str) -> "ModelCard":
    found = _matching(station, model)
    if not found:
        raise InputError(f"there is no model {model}, here or in the registry: see `skysweep model fleet`")
    if len(found) > 1:
        raise InputError(f"{model} names several models: give one of {', '.join(one.id for one in found)}")
    return found[0]


def _wanted(
    station: "Administration", names: list[str] | None, every: bool, while_armed: bool
) -> "NewDeployment":
    from gcs_server.registry.deployments import NewDeployment

    if every == bool(names):
        raise InputError("give either --aircraft NAME or --all")
    ids = [station.fleet.named(name) for name in names] if names else None
    return NewDeployment(aircraft_ids=ids, while_armed=while_armed)


def _follow(station: "Administration", rows: list["AircraftModels"], wait_s: float) -> None:
    from sweep_core.link.model_orders import FINAL_STEPS

    ids, deadline_s = {row.aircraft_id for row in rows}, time.monotonic() + wait_s
    shown: set[str] = set()
    while time.monotonic() < deadline_s and any(
        row.order and row.order.step not in FINAL_STEPS for row in rows
    ):
        for line in sorted((lines := set(map(_standing, rows))) - shown):
            typer.echo(line, err=True)
        shown = lines
        time.sleep(POLL_S)
        rows = [row for row in station.deployments.all() if row.aircraft_id in ids]
    print(*map(_standing, rows), sep="\n")
    if wait_s and (others := [row.name for row in rows if not row.order or row.order.step != "running"]):
        raise SkysweepError(f"not running the model: {', '.join(others)}")


def _standing(row: "AircraftModels") -> str:
    line = f"{row.name} runs {row.running.label}" if row.running else f"{row.name} has not said what it runs"
    if order := row.order:
        share = "" if order.share is None else f" {order.share:.0%}"
        line += f"; {order.model.label}: {order.step}{share}" + (f" ({order.detail})" if order.detail else "")
    return line
