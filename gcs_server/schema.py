"""What the API's shapes have in common."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from sweep_core.errors import InputError

Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80, pattern=r"^[^\x00-\x1f\x7f]*$")
]
Note = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$")
]


class Schema(BaseModel):
    model_config = ConfigDict(
        from_attributes=True,
        extra="forbid",
        allow_inf_nan=False,
        json_schema_serialization_defaults_required=True,
    )


Shape = TypeVar("Shape", bound=Schema)


def checked(shape: type[Shape], **values: object) -> Shape:
    """Holds a command's arguments to the API's rules."""
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise InputError.invalid("the call", error) from None
