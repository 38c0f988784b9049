"""A case's `simulate`: the goal with which a model plays the user, in place of scripted turns."""

from typing import Annotated, Self

from pydantic import Field, PlainValidator, StringConstraints

from evals.evaluators.base import ABOUT_MODEL, DEFAULT_MODEL
from orchestrator.schemas import ModelName, Name, Schema
from orchestrator.text.jsontext import JSONObject

MOST_TURNS = 50
DEFAULT_TURNS = 10
LONGEST_GOAL = 10_000
USUAL_FIELD = "message"


class SimulationSettings(Schema):
    goal: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_GOAL)] = Field(
        description="Who the user is, what they want and what they know. Never sent to the agent."
    )
    max_turns: Annotated[int, Field(strict=True, ge=1, le=MOST_TURNS)] = Field(
        DEFAULT_TURNS, description="The most messages that the user sends, the first included."
    )
    model: ModelName | None = Field(None, description=ABOUT_MODEL)
    field: Name | None = Field(
        None, description="The input that carries the user's messages. By default `message`, or the only text."
    )

    @classmethod
    def stored(cls, simulate: JSONObject) -> Self:
        return cls.model_validate(simulate)

    @property
    def model_name(self) -> str:
        return self.model or DEFAULT_MODEL

    def message_field(self, inputs: JSONObject) -> str:
        """The name of the input that carries the user's messages. Raises ValueError if that cannot be told."""
        texts = [name for name, value in inputs.items() if isinstance(value, str)]
        if self.field:
            name = self.field
        elif USUAL_FIELD in inputs or not inputs:
            name = USUAL_FIELD
        elif len(texts) == 1:
            name = texts[0]
        else:
            raise ValueError(
                f"Say which input carries the user's messages: call it {USUAL_FIELD}, or give its name as the field"
            )
        if name in inputs and name not in texts:
            raise ValueError(f"The input {name} carries the user's messages, so it must be text")
        if inputs and name not in inputs:  # a mistyped name would send the agent its first message again and again
            raise ValueError(f"The case has no input named {name}. Add it, and leave it empty for the user to begin")
        return name


def _validated(given: object) -> JSONObject:
    return SimulationSettings.model_validate(given).model_dump(by_alias=True, exclude_unset=True, exclude_none=True)


Simulate = Annotated[JSONObject, PlainValidator(_validated, json_schema_input_type=SimulationSettings)]


def require_fit(simulate: JSONObject | None, inputs: JSONObject, turns: list[JSONObject]) -> None:
    """Raises ValueError if a case with these inputs and earlier turns cannot have this simulated user."""
    if simulate is None:
        return
    if turns:
        raise ValueError("A simulated user takes the place of earlier turns. Remove one or the other")
    SimulationSettings.stored(simulate).message_field(inputs)
