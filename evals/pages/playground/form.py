"""The form in which a playground's variants are edited. Each variant has a small form of its own, called a row."""

import re
from typing import Any, cast

from django import forms

from agents.connections.models import usable_connections
from agents.definitions.forms import effort_field, output_schema_field, strict_field
from agents.kinds.prompt.variants import FEWEST_VARIANTS, MOST_VARIANTS, VARIANT_KEYS, VariantChanges
from evals.playground.models import LETTERS, Playground, Variant
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Values
from orchestrator.web.pages.fields import Pairs
from orchestrator.web.pages.forms import Form, TextArea
from orchestrator.web.pages.rows import RowForm, Rows
from orchestrator.web.pages.untouched import keep_untouched


class VariantRow(RowForm):
    label = "Variant"
    rare = ("name", "temperature", "max_tokens", "reasoning_effort", "provider_settings", "output_schema", "strict")

    letter = forms.CharField(widget=forms.HiddenInput)
    connection = forms.ChoiceField()
    model = forms.CharField()
    instructions = TextArea(rows=6)
    prompt = TextArea(rows=2, placeholder="Left empty, the inputs are sent as JSON.")
    name = forms.CharField()
    temperature = forms.DecimalField()
    max_tokens = forms.IntegerField()
    reasoning_effort = effort_field("The model’s default")
    provider_settings = Pairs(rows=2, placeholder="top_p: 0.9")
    output_schema = output_schema_field()
    strict = strict_field("If the schema allows")

    @property
    def variant_letter(self) -> str:
        return self.text("letter")

    @property
    def settings_in_short(self) -> str:
        """The folded settings that are set, such as "temperature 0.2, output schema"."""
        parts = []
        for field in self.rare_fields():
            text = self.text(field.name).strip()
            if text and field.name != "name":
                label = str(field.label).lower()
                parts.append(label if isinstance(field.field, TextArea) else f"{label} {text}")
        return ", ".join(parts)


def _as_row(variant: Variant) -> JSONObject:
    connection, _, model = variant.settings["model"].partition(":")
    own = {"letter": variant.letter, "name": variant.name, "connection": connection, "model": model}
    return dict(variant.settings) | own


def _lines(text: str) -> list[str]:
    """The text without the kind of its line breaks, which a browser changes."""
    return re.split(r"\r\n?|\n", text)


class PlaygroundForm(Form):
    cases = forms.IntegerField(required=False)
    max_cost = forms.DecimalField(
        label="Spending cap ($)", required=False, widget=forms.NumberInput({"step": "any", "placeholder": "None"})
    )

    def __init__(self, *arguments: Any, actor: Member, playground: Playground, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.playground = playground
        self._connections = list(usable_connections(actor.workspace).order_by("name").values_list("name", flat=True))
        self.variants = Rows("variant", [VariantRow], actor)
        self.variants.fill(self, self._stored_rows())
        if self.variants.added:
            self._copy_last_into(self.variants.added)
        self.edits([playground], self._stored_values, {"Variants": self.variants.editor})

    @property
    def rows(self) -> list[VariantRow]:
        """The variants' rows. A conflict may have replaced them, so they get their choices here."""
        rows = cast(list[VariantRow], self.variants.rows)
        for row in rows:
            names = dict.fromkeys([*self._connections, row.text("connection")])
            row.offer("connection", [(name, name) for name in names if name])
        return rows

    @property
    def may_add(self) -> bool:
        return len(self.variants.rows) < MOST_VARIANTS

    @property
    def may_remove(self) -> bool:
        return len(self.variants.rows) > FEWEST_VARIANTS

    def edited_letters(self) -> list[str]:
        """The stored variants whose settings are typed differently here, even if those are not valid yet."""
        typed = {row.variant_letter: row for row in self.rows}
        edited = []
        for stored in self._stored_rows():
            row = typed.get(stored["letter"])
            shown = VariantRow.typed(stored)
            names = [name for name in VariantRow.base_fields if name != "name"]
            if row is None or any(_lines(row.text(name)) != _lines(shown.get(name, "")) for name in names):
                edited.append(stored["letter"])
        return edited

    def is_valid(self) -> bool:
        invalid_rows = [row for row in self.rows if not row.is_valid()]  # so that each shows its errors
        return super().is_valid() and not invalid_rows

    def hide_errors(self) -> None:
        super().hide_errors()
        for row in self.rows:
            row.hide_errors()

    def body(self) -> JSONObject:
        stored = {variant.letter: variant.settings for variant in self.playground.variants.all()}
        variants = [self._variant_of(index, row, stored) for index, row in enumerate(self.rows)]
        return {"maxCost": None} | super().body() | {"variants": variants}  # an emptied field removes the cap

    def show_error(self, path: str, message: str) -> None:
        if not self.variants.show_error(path, "variants", message):
            super().show_error(path, message)

    def _variant_of(self, index: int, row: VariantRow, stored: dict[str, JSONObject]) -> JSONObject:
        typed = row.body()
        own = {"letter": typed.pop("letter", None), "name": typed.pop("name", None)}
        if "model" not in typed:
            raise Invalid.at(f"variants.{index}.model", "This is required.")
        typed["model"] = f"{typed.pop('connection', '')}:{typed['model']}"
        # A setting that the browser merely spells differently must not make the answers stale.
        settings = keep_untouched(typed, stored.get(row.variant_letter, {}), VariantChanges.model_validate)
        return dict.fromkeys(VARIANT_KEYS) | settings | own

    def _stored_rows(self) -> list[JSONObject]:
        return [_as_row(variant) for variant in self.playground.variants.all()]

    def _stored_values(self) -> Values:
        playground = self.playground
        version = playground.dataset_version
        cases = min(playground.case_count, version.case_count) if version else None
        return {"cases": cases, "max_cost": playground.max_cost, "Variants": self._stored_rows()}

    def _copy_last_into(self, added: RowForm) -> None:
        others = [row for row in self.variants.rows if row is not added]
        for name in added.fields if others else ():
            added.retype(name, others[-1].text(name))
        taken = {row.text("letter") for row in others}
        added.retype("letter", next((letter for letter in LETTERS if letter not in taken), ""))
        added.retype("name", "")
