"""What every table of settings is made from."""

from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from retinue.agents.base.names import NAME_PATTERN

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Header = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]
Location = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Url = Annotated[str, Field(pattern=r"^https?://[^\s/]\S*$")]


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True
    )

    # Not `strict`, which would also refuse the environment's numbers, since they are text.
    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, given: object, read: ValidatorFunctionWrapHandler) -> object:
        value = read(given)
        if isinstance(given, bool) and not isinstance(value, bool):
            raise ValueError("write a number, not true or false")
        return value
