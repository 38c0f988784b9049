"""The pages that list, create and publish datasets, and show their versions.

`draft_values` sums up the draft as a page showed it. Publishing and restoring are refused if it has changed since.
Templates get it as `shown`. A `ReplacedDraft` is a draft with unpublished edits that a restore overwrote, and it can be
restored in turn.
"""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.connections.models import STAND_IN, usable_connections
from agents.definitions.models import Agent
from evals.datasets import actions, versions
from evals.datasets.changes import Changes, changes_of, review_draft
from evals.datasets.models import Dataset, DatasetVersion, ReplacedDraft, VersionCase, is_large
from evals.datasets.queries import datasets_of
from evals.judges.resolution import unresolved_judges
from evals.pages.datasets.shown import draft_values, equals_newest_version
from evals.runs.queries import with_latest_runs
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import NotFound
from orchestrator.schemas import Name, Schema
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import unchanged
from orchestrator.web.pages.forms import Form, TextArea
from orchestrator.web.pages.views import changed, leave_dialog, page, paginate, render


class DatasetForm(Form):
    name = forms.CharField()
    description = TextArea(rows=2)
    agent_id = forms.ChoiceField(label="Agent", required=False, help_text="The agent that Run evals offers.")

    def offer_agents(self, actor: Member, current: UUID | None = None) -> None:
        agents = actor.rows(Agent).order_by("name").values_list("id", "name", "archived")
        choices = [(agent_id, name) for agent_id, name, archived in agents if not archived or agent_id == current]
        self.offer("agent_id", [*choices, ("", "Any agent")])

    def body(self) -> JSONObject:
        return {"description": "", "agentId": None} | super().body()


class OpenedCase(Schema):
    """A large case's content is fetched by its name, when someone opens it in a list."""

    case: Name

    @classmethod
    def of(cls, request: HttpRequest) -> str:
        return cls.parse({"case": request.GET["case"]}).case


class PublishForm(Form):
    changelog = TextArea(rows=2, label="Changelog note", placeholder="Optional: why these changes?")


@page(get="evaluations.view")
def datasets(request: HttpRequest, actor: Member) -> HttpResponse:
    archived = "archived" in request.GET
    rows = paginate(request, datasets_of(actor, archived))
    context = {
        "rows": rows,
        "datasets": with_latest_runs(rows),
        # `STAND_IN` is the demo's connection, which has no model behind it.
        "has_model": usable_connections(actor.workspace).exclude(name=STAND_IN).exists(),
        "archived": archived,
        "any_archived": datasets_of(actor, archived=True).exists(),
    }
    return render(request, "evals/datasets/list.html", context)


@page(get="evaluations.create", post="evaluations.create")
def new(request: HttpRequest, actor: Member) -> HttpResponse:
    # "first" is no agent's id. No choice is then selected, so the browser shows the first agent.
    form = DatasetForm.of(request, initial={"agent_id": request.GET.get("agent", "first")})
    form.offer_agents(actor)
    created = form.submit(lambda body: actions.create_dataset(actor, actions.NewDataset.parse(body)))
    if created:
        return leave_dialog(request, created.get_absolute_url())
    return render(request, "evals/datasets/new.html", {"form": form})


@page(get="evaluations.create", post="evaluations.create")
def settings(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    form = DatasetForm.of(request)
    form.offer_agents(actor, dataset.agent_id)
    form.edits([dataset], lambda: {name: getattr(dataset, name) for name in form.fields})
    archiving = {"archived": request.POST["archived"] == "true"} if "archived" in request.POST else {}
    if form.submit(lambda body: actions.change_dataset(actor, dataset, actions.DatasetChange.parse(body | archiving))):
        return changed(request, dataset, reload=True)
    return render(request, "evals/datasets/settings.html", {"dataset": dataset, "form": form})


@page(get="evaluations.create", post="evaluations.create")
def publish(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    form = PublishForm.of(request)
    form.edits([dataset], lambda: draft_values(dataset))
    previous = dataset.newest
    version = form.submit(lambda body: versions.publish_dataset(actor, dataset, versions.NewVersion.parse(body)))
    if version:
        messages.success(request, f"The draft equals {version}." if version == previous else f"Published {version}.")
        return changed(request, dataset, reload=True)
    # This finds the warnings about how the draft is scored, and the judge models that it names.
    review = review_draft(dataset)
    warnings = review.warnings + unresolved_judges(review.judge_models, actor.workspace)
    changes = changes_of(dataset)
    context = {
        "dataset": dataset,
        "form": form,
        "summary": changes.summary,
        "is_nothing_new": equals_newest_version(dataset),
        "warnings": warnings,
        # True if the dataset is a publish gate, and these changes could make that easier to pass.
        "moves_a_gate": changes.moves_a_gate(dataset),
    }
    return render(request, "evals/datasets/publish.html", context)


@page(get="evaluations.view")
def history(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    rows = paginate(request, dataset.versions.order_by("-version"))
    replaced = list(dataset.replaced_drafts.order_by("-revision"))
    context = {"dataset": dataset, "rows": rows, "replaced": replaced, "shown": lambda: draft_values(dataset)}
    return render(request, "evals/datasets/versions.html", context)


@page(get="evaluations.view")
def draft_changes(request: HttpRequest, actor: Member, dataset_id: UUID) -> HttpResponse:
    dataset = actor.fetch(Dataset, id=dataset_id)
    return _show_changes(request, changes_of(dataset), {"dataset": dataset})


@page(get="evaluations.view", post="evaluations.create")
def version(request: HttpRequest, actor: Member, dataset_id: UUID, version: int) -> HttpResponse:
    stored_version = actor.fetch(DatasetVersion, dataset=dataset_id, version=version)
    if request.method == "POST":
        return _restore(request, actor, stored_version, f"v{stored_version.version}")
    return _show_changes(request, changes_of(stored_version), _version_context(stored_version))


@page(get="evaluations.view")
def version_cases(request: HttpRequest, actor: Member, dataset_id: UUID, version: int) -> HttpResponse:
    stored_version = actor.fetch(DatasetVersion, dataset=dataset_id, version=version)
    if "case" in request.GET:
        case = actor.fetch(VersionCase, version=stored_version, name=OpenedCase.of(request))
        return render(request, "evals/datasets/case_parts.html", {"case": case})
    rows = paginate(request, stored_version.cases.order_by("position"), stored_version.case_count)
    return render(request, "evals/datasets/version_cases.html", _version_context(stored_version) | {"rows": rows})


@page(post="evaluations.create")
def restore_draft(request: HttpRequest, actor: Member, dataset_id: UUID, revision: int) -> HttpResponse:
    replaced = actor.fetch(ReplacedDraft, dataset=dataset_id, revision=revision)
    return _restore(request, actor, replaced, "the replaced draft")


def _restore(request: HttpRequest, actor: Member, source: DatasetVersion | ReplacedDraft, name: str) -> HttpResponse:
    dataset = source.dataset
    with unchanged(request.POST, [dataset], lambda: draft_values(dataset)):
        revision_before = dataset.revision
        versions.restore_version(actor, source)
    message = f"The draft is now a copy of {name}."
    if dataset.replaced_drafts.filter(revision=revision_before).exists():
        message += " The draft that it replaced is kept under Versions."
    messages.success(request, message)
    return redirect(dataset)


def _version_context(version: DatasetVersion) -> dict[str, object]:
    """The context for a version's pages.

    `shown` is a function, so that the draft is not read unless the template offers to replace it.
    """
    dataset = version.dataset
    return {"dataset": dataset, "version": version, "shown": lambda: draft_values(dataset)}


def _show_changes(request: HttpRequest, changes: Changes, context: dict[str, object]) -> HttpResponse:
    if "case" in request.GET:
        name = OpenedCase.of(request)
        opened = changes.describe([change for change in changes.cases if change[1] == name])
        if not opened:
            raise NotFound("This case no longer differs. Reload the page.")
        return render(request, "evals/datasets/differences.html", {"differences": opened[0]["differences"]})
    rows = paginate(request, changes.cases)
    cases = []
    for case in changes.describe(list(rows)):
        values = [[difference.before, difference.after] for difference in case["differences"]]
        cases.append({**case, "is_large": is_large(values)})
    shown = {"changes": changes, "summary": changes.summary, "rows": rows, "cases": cases}
    return render(request, "evals/datasets/changes.html", context | shown)
