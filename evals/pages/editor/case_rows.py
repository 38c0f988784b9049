"""The rows in which a case's earlier turns, simulated user and tool responses are edited."""

from typing import Any

from django import forms

from evals.datasets.simulation import DEFAULT_TURNS, USUAL_FIELD
from evals.evaluators.base import ABOUT_MODEL
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.fields import LooseValue, Pairs
from orchestrator.web.pages.forms import TextArea
from orchestrator.web.pages.rows import RowForm


class TurnRow(RowForm):
    inputs = Pairs(rows=2, label="Its inputs", placeholder="message: My order number is 4471")

    label = "Earlier turn"
    about = "Sent before the inputs above. Only the answer to the last turn is compared."

    @classmethod
    def typed(cls, value: JSONObject) -> dict[str, str]:
        return super().typed({"inputs": value})

    def body(self) -> Any:
        return super().body().get("inputs")


class SimulatedUserRow(RowForm):
    goal = TextArea(rows=3, help_text="Who they are, what they want and what they know. Never sent to the agent.")
    max_turns = forms.IntegerField(label="Most turns", widget=forms.NumberInput({"placeholder": DEFAULT_TURNS}))
    model = forms.CharField(help_text=ABOUT_MODEL)
    field = forms.CharField(label="Input for their messages", help_text=f"Left empty, {USUAL_FIELD} or the only text.")

    label = "Simulated user"
    about = "A model goes on from the inputs above. Leave their text empty for it to begin."
    rare = ("model", "field")


class ResponseRow(RowForm):
    tool = forms.CharField(label="Tool or HTTP node", widget=forms.TextInput({"list": "tool-names"}))
    response = LooseValue(rows=2, help_text="Text or JSON.")
    arguments = Pairs(rows=2, label="Only for these arguments", placeholder="id: 4471")
    error = TextArea(rows=2, label="Or fail with this error")

    label = "Tool response"
    about = "Given in place of calling the tool."
    rare = ("arguments", "error")  # the fields under "More options"
