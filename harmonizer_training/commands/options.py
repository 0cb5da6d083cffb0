"""From a command's options to the settings of its stage."""

from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")
Device = Annotated[str | None, typer.Option(help="auto, cpu or cuda.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other setting, as a line of TOML. Repeatable."),
]


def settings_from(kind: type[Model], command: str, **given: Any) -> Model:
    """Options that were left out keep the defaults of the settings, which recipes share."""
    from pydantic import ValidationError

    from sweep_core.errors import InputError

    try:
        return kind.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError.invalid(command, error) from error


def changed_settings(kind: type[Model], command: str, changes: list[str] | None, **options: Any) -> Model:
    """The settings that the options give, with those of --set over them."""
    import tomli

    from sweep_core.errors import InputError

    try:
        others = tomli.loads("\n".join(changes or []))
    except tomli.TOMLDecodeError as error:
        raise InputError(f"--set takes NAME=VALUE in TOML, such as fog_share=0.3: {error}") from error
    if unknown := others.keys() - kind.model_fields.keys():
        raise InputError(f"there is no setting {min(unknown)}; there are {', '.join(kind.model_fields)}")
    return settings_from(kind, command, **(options | others))
