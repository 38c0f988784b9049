"""The fields above a list of jobs. They only show what the URL says: `JobFilter` validates it."""

from django import forms
from django.http import HttpRequest
from pydantic.alias_generators import to_camel

from orchestrator.jobs.models import Job
from orchestrator.web.pages.forms import Form

_FEEDBACK_CHOICES = [
    ("", "With or without"),
    ("negative", "Negative"),
    ("positive", "Positive"),
    ("any", "With any"),
    ("none", "Without"),
]


def _text(label: str, placeholder: str = "", **attributes: str) -> forms.CharField:
    """A search box, since the list waits for a pause in the typing there."""
    widget = forms.SearchInput({"placeholder": placeholder, "autocomplete": "off", **attributes})
    return forms.CharField(label=label, required=False, max_length=200, widget=widget)


class JobFilterForm(Form):
    agent = _text("Agent", "Key or name", list="agent-names")
    version = _text("Version", "v3, or a build")
    status = forms.ChoiceField(label="Status", required=False, choices=[("", "Any"), *Job.Status.choices])
    tool = _text("Tool", "Its exact name")
    user_id = _text("End user")
    session_id = _text("Session")
    since = _text("Since (UTC)", "7d, or 2026-01-31")
    until = _text("Until (UTC)", "2026-01-31 18:00")
    min_cost = _text("Cost from ($)", inputmode="decimal")
    max_cost = _text("Cost up to ($)", inputmode="decimal")
    min_seconds = _text("Duration from (s)", inputmode="decimal")
    max_seconds = _text("Duration up to (s)", inputmode="decimal")
    min_score = _text("Score from", "0 to 1", inputmode="decimal")
    max_score = _text("Score up to", "0 to 1", inputmode="decimal")
    feedback = forms.ChoiceField(label="Feedback", required=False, choices=_FEEDBACK_CHOICES)
    feedback_name = _text("Feedback’s name")

    @classmethod
    def showing(cls, request: HttpRequest) -> "JobFilterForm":
        return cls(initial={name: request.GET.get(to_camel(name), "") for name in cls.base_fields})

    def add_prefix(self, field_name: str) -> str:
        """Names each field as the API does."""
        return to_camel(field_name)

    @property
    def is_used(self) -> bool:
        return any(value.strip() for value in self.initial.values())

    def label_of(self, parameter: str) -> str:
        labels = {to_camel(name): str(field.label) for name, field in self.fields.items()}
        return labels.get(parameter, "Search")
