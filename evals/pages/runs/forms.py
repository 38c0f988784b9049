"""The forms that start, resume and re-score a run.

A profile is the settings that a process's node lays over the agent's own: the node's current ones ("live"), or a copy
that was taken earlier ("pinned").

A form's `body` is its values as the API takes them, where `automationId` is the id of a process. `offer` sets a field's
choices.
"""

from typing import Any

from django import forms
from django.template.defaultfilters import pluralize

from agents.candidates.models import Candidate
from evals.datasets.models import Dataset, DatasetVersion
from evals.datasets.queries import has_any_tag
from evals.pages.runs.metric_fields import MetricGatesForm, minimum_values
from evals.pages.runs.slice_fields import SliceGateForm
from evals.runs.estimates import Estimate, estimate_run
from evals.runs.models import EvaluatedVersion
from evals.runs.options import MOST_REPEATS, default_concurrency
from evals.runs.queries import run_choices
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.processes.models import Process, ProcessVersion
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.forms import Form

# The "Agent version" field holds a candidate's id, DRAFT, or PROCESS followed by a process's id.
# For an earlier version of a process, a colon and its number follow.
DRAFT = "draft"
PROCESS = "process:"
MOST_CHOICES = 100  # in one list of versions, processes or tags
MOST_CHECKBOXES = 12  # versions under "Also run, and compare"


def _optional_number(kind: type[forms.Field], label: str, placeholder: str, help_text: str = "") -> forms.Field:
    widget = forms.NumberInput({"step": "any", "placeholder": placeholder})
    return kind(label=label, required=False, widget=widget, help_text=help_text)


class CapForm(Form):
    max_cost = _optional_number(
        forms.DecimalField,
        "Spending cap ($)",
        "None",
        "The run stops there, and can be resumed. Versions that run side by side share it.",
    )


class RescoreForm(Form):
    version = forms.IntegerField()  # of the dataset


class RunForm(CapForm, MetricGatesForm, SliceGateForm):
    dataset_version = forms.TypedChoiceField(coerce=int)
    candidate_id = forms.ChoiceField(label="Agent version")
    candidate_ids = forms.MultipleChoiceField(
        label="Also run, and compare", required=False, widget=forms.CheckboxSelectMultiple
    )
    concurrency = forms.IntegerField()
    profile_mode = forms.ChoiceField(label="Profile", required=False, help_text="For this run alone.")
    min_pass_score = _optional_number(forms.DecimalField, "Minimum average score", "No gate", "From 0 to 1.")
    max_regressions = _optional_number(forms.IntegerField, "Most regressions", "No gate", "Against the baseline.")
    baseline_run_id = forms.ChoiceField(label="Baseline", required=False)
    repeats = _optional_number(forms.IntegerField, "Repeats", "1", "Attempts at each case.")
    min_passes = _optional_number(forms.IntegerField, "Passes needed", "All")
    cache = forms.BooleanField(
        label="Reuse cached model calls", required=False, help_text="A run that reuses any opens no publish gate."
    )
    fail_fast = forms.BooleanField(
        label="Fail fast", required=False, help_text="Run likely failures first, and stop once the gate cannot pass."
    )
    tags = forms.MultipleChoiceField(label="Only these tags", required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(
        self, *arguments: Any, actor: Member, dataset: Dataset, evaluated: EvaluatedVersion | None, **options: Any
    ) -> None:
        super().__init__(*arguments, **options)
        # `evaluated` is the version of an agent or a process to select at first.
        self.dataset = dataset
        chosen = _value_of(evaluated) if evaluated else None
        versions = _agent_versions(actor, dataset, chosen if isinstance(evaluated, Candidate) else None)
        self.versions = [value for value, _ in versions]
        self.offer("dataset_version", _dataset_versions(dataset))
        self.offer("candidate_id", [*versions, *_process_group(actor, evaluated)])
        self.offer("candidate_ids", versions[:MOST_CHECKBOXES])
        self.offer("profile_mode", _profile_modes(dataset))
        self.offer("baseline_run_id", [("", _default_baseline_label(dataset)), *run_choices(dataset.runs.all())])
        tags = dataset.newest.tags if dataset.newest else []
        self.offer("tags", [(tag, tag) for tag in tags[:MOST_CHOICES]])
        self.offer_metrics(dataset.newest.metrics if dataset.newest else ())
        self.offer_slices(dataset.newest)
        self.fields["concurrency"].help_text = f"Cases at once, from 1 to {actor.workspace.max_concurrency}."
        self.initial = self._initial_values(actor, chosen)

    def _initial_values(self, actor: Member, chosen: str | None) -> dict[str, object]:
        """The last run's settings, except that a publish gate sets the minimum score and those of metrics.

        The version at first is the chosen one, else the live one if the draft equals it, else the draft.
        """
        agent = self.dataset.agent
        default_version = agent.live_id if agent and agent.draft_is_live else DRAFT
        initial: dict[str, object] = {"candidate_id": chosen or default_version}
        last_run = self.dataset.runs.order_by("number").last()
        if last_run:
            initial["concurrency"] = min(last_run.concurrency, actor.workspace.max_concurrency)
            initial["min_pass_score"] = last_run.min_pass_score
            initial |= minimum_values(last_run.metric_gates)
        else:
            initial["concurrency"] = default_concurrency(actor)
        gated_agent = {"agent__candidates": chosen} if chosen in self.versions else {"agent": agent}
        gate = self.dataset.gates.filter(**gated_agent).first()
        if gate:
            initial["min_pass_score"] = gate.minimum
            initial |= minimum_values(gate.metric_gates)
        return initial

    def body(self) -> JSONObject:
        """The request as the API takes it.

        Several versions are sent oldest first, so that the oldest is the baseline.
        """
        body = super().body()
        chosen = {body.pop("candidateId"), *body.pop("candidateIds")}
        process = next((value for value in chosen if value.startswith(PROCESS)), None)
        if process:
            if len(chosen) > 1:
                raise Invalid.at("candidateIds", "A process runs by itself.")
            process_id, _, number = process.removeprefix(PROCESS).partition(":")
            version = int(number) if number else None
            return body | {"datasetId": self.dataset.id, "automationId": process_id, "processVersion": version}
        ids = [value for value in reversed(self.versions) if value in chosen and value != DRAFT]
        body["draft"] = DRAFT in chosen
        if len(chosen) > 1:
            body["candidateIds"] = ids
        else:
            body["candidateId"] = ids[0] if ids else None
        return body

    def may_run_draft(self) -> bool:
        """False once the form has been sent with other versions than the draft."""
        return not self.is_bound or DRAFT in (self["candidate_id"].data, *self["candidate_ids"].data)

    def uses_more_options(self) -> bool:
        names = (
            "max_regressions",
            "baseline_run_id",
            "repeats",
            "min_passes",
            "tags",
            "max_cost",
            "cache",
            "fail_fast",
        )
        return any(self[name].value() or self[name].errors for name in names)

    def version(self) -> DatasetVersion | None:
        number = self._current_value("dataset_version") or 0
        return self.dataset.versions.filter(version=number).first() or self.dataset.newest

    def estimate(self) -> Estimate | None:
        version = self.version()
        if version is None:
            return None
        tags = self._current_value("tags")
        cases = version.cases.filter(has_any_tag(tags)).count() if tags else version.case_count
        other_versions = self._current_value("candidate_ids") or []
        version_count = len({self._current_value("candidate_id"), *other_versions})
        repeats = self._current_value("repeats") or 1
        repeats = min(max(repeats, 1), MOST_REPEATS)
        concurrency = self._current_value("concurrency") or 1
        return estimate_run(self.dataset, cases * repeats * version_count, concurrency)

    def _current_value(self, name: str) -> Any:
        if not self.is_bound:
            return self.initial.get(name)
        self.is_valid()
        return self.cleaned_data.get(name)


def _dataset_versions(dataset: Dataset) -> list[tuple[int, str]]:
    versions = dataset.versions.order_by("-version")[:MOST_CHOICES]
    return [
        (version.version, f"v{version.version} · {version.case_count:,} case{pluralize(version.case_count)}")
        for version in versions
    ]


def _value_of(evaluated: EvaluatedVersion) -> str:
    """This version's value in the "Agent version" field."""
    if isinstance(evaluated, Candidate):
        return str(evaluated.id)
    if evaluated.id == evaluated.process.newest_id:
        return f"{PROCESS}{evaluated.process_id}"
    return f"{PROCESS}{evaluated.process_id}:{evaluated.version}"


def _process_group(actor: Member, evaluated: EvaluatedVersion | None) -> list[tuple[str, list[tuple[str, str]]]]:
    """The processes as one group of options, or nothing if there are none."""
    processes = actor.rows(Process).filter(archived=False).order_by("name")[:MOST_CHOICES]
    labels = {f"{PROCESS}{process.id}": process.name for process in processes}
    if isinstance(evaluated, ProcessVersion):
        labels.setdefault(_value_of(evaluated), str(evaluated))
    choices = list(labels.items())
    return [("Whole processes", choices)] if choices else []


def _profile_modes(dataset: Dataset) -> list[tuple[str, str]]:
    other_mode = "live" if dataset.profile_mode == "pinned" else "pinned"
    return [("", f"{dataset.profile_mode.title()}, as the dataset"), (other_mode, other_mode.title())]


def _default_baseline_label(dataset: Dataset) -> str:
    if dataset.agent and not dataset.agent.live_id:
        return "None: no version is live"
    return "The live version’s newest unspoiled run"


def _agent_versions(actor: Member, dataset: Dataset, chosen_id: str | None) -> list[tuple[str, str]]:
    """The choices of agent version: the draft, and then the newest first.

    The chosen version is included even if it is of another agent than the dataset's, such as one that the dataset
    gates.
    """
    agent = dataset.agent
    candidates = actor.rows(Candidate).filter(agent__archived=False).select_related("agent").order_by("-id")
    recent = candidates.filter(agent=agent) if agent else candidates
    live_id = agent.live_id if agent else None
    required_ids = [candidate_id for candidate_id in (chosen_id, live_id) if candidate_id]
    offered = {*recent[:MOST_CHOICES], *candidates.filter(id__in=required_ids)}
    newest_first = sorted(offered, key=lambda candidate: candidate.id, reverse=True)

    choices = []
    for candidate in newest_first:
        name = candidate.label if candidate.agent == agent else str(candidate)
        choices.append((str(candidate.id), f"{name} · {candidate.status}"))
    if agent is None:
        return choices
    draft_label = "Draft"
    for candidate in newest_first:
        if candidate.agent == agent and candidate.same_config_as(agent):
            draft_label = f"Draft · same as {candidate.label}"
            break
    return [(DRAFT, draft_label), *choices]
