"""The form for a dataset's evaluators and its scoring mode.

The mode, such as `exact`, is shorthand for one more evaluator, which compares the answer with the expected output. A
`Row` is the form of one evaluator, and the `Builder` is the list of those rows. The dataset also has a scoring type:
binary, numeric, likert (a rating by a judge) or custom (no mode is used).

"Automatic" is the choice of no mode. The answer is then compared with the expected output only if no listed evaluator
`judges_content`, which means that it can tell a right answer from a wrong one. `mode_in_effect` is the stored mode as a
spec, or None if there is none. `reuse_equal_spec` returns the stored spec itself if the typed one means the same.
"""

from contextlib import suppress

from django import forms
from django.http import QueryDict

from evals.datasets.models import Dataset
from evals.evaluators.scoring.plan import MODES
from evals.pages.editor.builder import Builder, Row, reuse_equal_spec
from evals.pages.editor.values import Unreadable
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Edit, Editor, Values

CHOICES = {
    "": "Automatic",
    "exact": "Exactly the expected output",
    "json_equal": "The same JSON",
    "contains": "Contains the expected output",
    "numeric_tolerance": "The same number, within a tolerance",
    "regex": "Matches the expected output as a pattern",
    "llm_judge": "A judge model decides",
    "custom": "Only the evaluators listed here",
}
MODE_LABEL = "Compare with the expected output"
_MODE_OF = {kind: mode for mode, kind in MODES.items()}


class ScoringForm:
    choices = CHOICES

    def __init__(self, dataset: Dataset, posted: QueryDict | None = None) -> None:
        self.dataset = dataset
        self.problem = ""
        self.saved = False
        self.is_posted = posted is not None
        self.mode_row: Row | None = None
        if posted is None:
            self._show_stored()
        else:
            self._load(posted)
        # The `Edit` notices what others have saved since the form was opened. For each stored value, an `Editor` gives
        # it two functions: one tells whether what is typed equals a value, and the other shows a value instead.
        editors = {MODE_LABEL: Editor(self._typed_mode_equals, self._show_mode), "Evaluators": self.builder.editor}
        self.edit = Edit(forms.Form(posted), [dataset], self._stored_values, editors)

    def _show_stored(self) -> None:
        self.builder = Builder.showing(self.dataset.evaluators)
        self._show_mode(self._stored_mode())

    def _stored_values(self) -> Values:
        return {MODE_LABEL: self._stored_mode(), "Evaluators": self.dataset.evaluators}

    def _stored_mode(self) -> JSONObject | str:
        """The spec of the stored mode or, for a choice that has no spec, its label."""
        return self.dataset.plan.mode_in_effect or CHOICES["custom" if self.dataset.scoring_type == "custom" else ""]

    def _show_mode(self, stored: JSONObject | str) -> None:
        if isinstance(stored, str):
            self.mode = "custom" if stored == CHOICES["custom"] else ""
            self.mode_row = None
        else:
            self.mode = _MODE_OF[stored["type"]]
            self.mode_row = Row.showing("mode", stored)

    def _typed_mode_equals(self, stored: JSONObject | str | None) -> bool:
        if self.mode_row and isinstance(stored, dict):
            return reuse_equal_spec(self.mode_row.spec(), [stored]) is stored
        return CHOICES[self.mode] == stored

    def _load(self, posted: QueryDict) -> None:
        self.builder = Builder.posted(posted)
        self.mode = posted.get("mode", "") if posted.get("mode") in CHOICES else ""
        if posted.get("action") == "remove-automatic":  # the button that removes the automatic comparison
            self.mode = "custom"
        if self.mode in MODES:
            self.mode_row = self._posted_mode_row(posted)

    def update_untouched(self) -> None:
        """Takes in what others have saved, wherever nothing was typed."""
        with suppress(Unreadable):  # something is half typed
            self.edit.update_untouched()

    @property
    def is_dirty(self) -> bool:
        return self.is_posted and self._typed() != ScoringForm(self.dataset)._typed()

    def _posted_mode_row(self, posted: QueryDict) -> Row:
        if self.mode == posted.get("mode-was"):  # a hidden input with the mode that the form was last drawn with
            return Row.posted("mode", posted.get("mode-type", ""), posted)
        # A newly chosen mode keeps only the options that say which part of the answer to judge.
        kept = {name: posted[name] for name in ("mode-field", "mode-extract") if name in posted}
        return Row.posted("mode", MODES[self.mode], kept)

    @property
    def compares_automatically(self) -> bool:
        is_mode_tracked_only = self.mode_row is not None and self.mode_row.form.data.get("mode-is_tracked_only")
        return (not self.mode or bool(is_mode_tracked_only)) and not self.builder.judges_content

    def _typed(self) -> list[object]:
        """Everything that is typed in the form, to tell whether it differs from what is stored."""
        rows = [self.mode_row, *self.builder.rows] if self.mode_row else self.builder.rows
        typed: list[object] = [self.mode]
        for row in rows:
            texts = [str(field.data or "").replace("\r", "") for field in row.form]
            typed.append((row.type, texts))
        return typed

    def body(self) -> JSONObject | None:
        """The dataset's change, as the API takes it. None if something cannot be read; the rows then show why."""
        dataset = self.dataset
        try:
            evaluators = self.builder.specs(dataset.evaluators)
            spec = self.mode_row.spec() if self.mode_row else None
        except Unreadable:
            return None
        scoring_type = self._scoring_type(spec)
        if scoring_type != dataset.scoring_type:
            # A judge without a scale inherits the scoring type's. Write the old type's scale in, so that it stays.
            evaluators = [dataset.plan.scaled(evaluator) for evaluator in evaluators]
        return {"scoringType": scoring_type, "scoringConfig": self._scoring_config(spec), "evaluators": evaluators}

    def _scoring_type(self, mode_spec: JSONObject | None) -> str:
        """The scoring type to save.

        It stays unless the chosen mode rules it out, since judges take their scale from it.
        """
        if self.mode == "custom":
            return "custom"
        stored_type = self.dataset.scoring_type
        mode_was_removed = self.dataset.plan.mode_in_effect and not mode_spec
        if stored_type == "custom" or (stored_type == "likert" and mode_was_removed):
            return "binary"
        return stored_type

    def _scoring_config(self, mode_spec: JSONObject | None) -> JSONObject:
        if not mode_spec:
            return {}
        stored_config: JSONObject = self.dataset.scoring_config
        stored_mode = self.dataset.plan.mode_in_effect
        # An unchanged mode keeps its stored config, unless that is empty. With likert scoring, an empty config implies
        # a judge only while the evaluators include none, so adding one would silently drop the mode that is shown.
        if stored_mode and stored_config and reuse_equal_spec(mode_spec, [stored_mode]) is stored_mode:
            return stored_config
        settings = {key: value for key, value in mode_spec.items() if key != "type"}
        return {"mode": self.mode, **settings}
