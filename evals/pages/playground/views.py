"""The playground's pages: an agent's tab that opens one, and the page on which variants are tried."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.definitions.models import Agent
from agents.kinds.prompt.variants import VARIANT_KEYS, is_prompt_agent, variant_settings, with_settings
from evals.datasets.bindings.profiles import current_overrides
from evals.pages.playground.form import PlaygroundForm
from evals.pages.playground.table import opened_cell, table_rows
from evals.playground import actions
from evals.playground.cases import source_case
from evals.playground.choosing import VariantChoice
from evals.playground.estimates import estimate_round
from evals.playground.figures import Figures
from evals.playground.models import KEPT_FOR, Playground, Variant
from evals.playground.opening import NewPlayground, open_playground, usable_datasets
from evals.playground.setups import require_prompt_agent
from evals.runs.models import Run
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import OtherChange
from orchestrator.web.pages.formats import sentence
from orchestrator.web.pages.views import changed, go, leave_dialog, page, paginate, render

RECENT_SHOWN = 20


@page(get="playground.use")
def of_agent(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    agent = actor.fetch(Agent, key=key)
    require_prompt_agent(agent, agent)
    recent = agent.playgrounds.select_related("dataset_version__dataset").order_by("-used_at")
    context = {
        "agent": agent,
        "datasets": usable_datasets(actor, agent),
        "recent": recent[:RECENT_SHOWN],
        "days_kept": KEPT_FOR.days,
    }
    return render(request, "evals/playground/agent.html", context)


@page(post="playground.use")
def new(request: HttpRequest, actor: Member) -> HttpResponse:
    posted = request.POST
    body: JSONObject = {
        key: posted[key] for key in ("agentKey", "datasetId", "runId", "jobId", "spanId") if posted.get(key)
    }
    position = posted.get("position", "")
    if position:
        body["position"] = jsontext.loosely(position)
    return redirect(open_playground(actor, NewPlayground.parse(body)))


@page(get="evaluations.view", post="playground.use")
def playground(request: HttpRequest, actor: Member, playground_id: UUID) -> HttpResponse:
    playground = actor.fetch(Playground, id=playground_id)
    form = PlaygroundForm.of(request, actor=actor, playground=playground)
    action = request.POST.get("action", "run")
    if not form.is_bound or action == "redraw":
        form.hide_errors()
        return _show(request, playground, form)
    done = form.submit(lambda body: _carry_out(actor, playground, body, action))
    if isinstance(done, Run):
        return leave_dialog(request, done.get_absolute_url())
    playground.refresh_from_db()
    if done is None:
        return _show(request, playground, form)
    response = _show(request, playground, PlaygroundForm(actor=actor, playground=playground), done)
    response["HX-Trigger"] = "changed"  # which refreshes the answers, and drops the browser's copy of the text
    return response


def _carry_out(actor: Member, playground: Playground, body: JSONObject, action: str) -> Run | JSONObject:
    """Stores the form, and does what its button says. Returns a run to go to, or else what the page is to say."""
    version = playground.dataset_version
    if action == "use-newest" and version and version.dataset.newest:
        body["datasetVersion"] = version.dataset.newest.version
    actions.change_playground(actor, playground, actions.PlaygroundChange.parse(body))
    verb, _, letter = action.partition("-")
    if verb == "run":
        actions.run_round(actor, playground)
    if verb not in ("save", "full"):
        return {}
    actor.require("agents.edit")
    variant = actor.fetch(Variant, playground=playground, letter=letter)
    return actions.run_in_full(actor, variant) if verb == "full" else _save(actor, playground, variant)


def _save(actor: Member, playground: Playground, variant: Variant) -> JSONObject:
    """Saves the variant, unless the draft has changed since the playground knew it. Then it shows how, once."""
    agent = playground.agent
    agent.lock()
    before = playground.seen_draft
    now = variant_settings(agent.config)
    changes = [
        OtherChange(sentence(key), before.get(key), now.get(key), is_unshown=False)
        for key in VARIANT_KEYS
        if jsontext.dumps(before.get(key)) != jsontext.dumps(now.get(key))
    ]
    if changes:
        playground.change(seen_draft=now)
        return {"draft_changes": changes}
    actions.save_to_draft(actor, variant, actions.SaveVariant(revision=agent.revision))
    return {"saved": variant}


def _show(
    request: HttpRequest, playground: Playground, form: PlaygroundForm, news: JSONObject | None = None
) -> HttpResponse:
    figures = Figures(playground)
    positions = paginate(request, figures.positions)
    rows = table_rows(figures, list(positions), source_case(playground) if positions.number == 1 else None)
    opened_row, opened = opened_cell(rows, request.GET.get("answer", ""))
    version = playground.dataset_version
    overrides = current_overrides(version.dataset) if version else {}
    context = {
        "playground": playground,
        "agent": playground.agent,
        "version": version,
        "form": form,
        "figures": figures,
        "choice": VariantChoice(figures) if figures.is_complete else None,
        "rows": positions,
        "table": rows,
        "opened_row": opened_row,
        "opened": opened,
        "overrides": overrides,
        "draft_has_other_tools": _draft_has_other_tools(playground),
        **(news or {}),
    }
    return render(request, "evals/playground/page.html", context)


def _draft_has_other_tools(playground: Playground) -> bool:
    """Whether a variant that is saved to the draft would differ from what was tried, in what no variant can change."""
    agent = playground.agent
    if playground.candidate is None or not is_prompt_agent(agent):
        return False
    config = with_settings(agent.config, variant_settings(playground.candidate.config))
    return not playground.candidate.same_config_as(Agent(config=config, sealed_headers=agent.sealed_headers))


@page(post="playground.use")
def preview(request: HttpRequest, actor: Member, playground_id: UUID) -> HttpResponse:
    """What running the form would cost as it is typed now, and which variants it has edited. It stores nothing."""
    playground = actor.fetch(Playground, id=playground_id)
    form = PlaygroundForm.of(request, actor=actor, playground=playground)
    context: JSONObject = {"edited": form.edited_letters()}
    if form.is_valid():
        try:
            change = actions.PlaygroundChange.parse(form.body())
            playground.case_count = change.cases or playground.case_count
            variants = actions.variants_of(actor, playground, change.variants or [])
            context["estimate"] = estimate_round(playground, variants)
        except (Invalid, Conflict) as refusal:
            context["problem"] = refusal.details[0]["message"] if refusal.details else refusal.message
    return render(request, "evals/playground/preview.html", context)


@page(post="playground.use")
def stop(request: HttpRequest, actor: Member, playground_id: UUID) -> HttpResponse:
    return changed(request, actions.stop_playground(actor, actor.fetch(Playground, id=playground_id)))


@page(post="playground.use")
def delete(request: HttpRequest, actor: Member, playground_id: UUID) -> HttpResponse:
    playground = actor.fetch(Playground, id=playground_id)
    actions.delete_playground(actor, playground)
    messages.success(request, "The playground is deleted.")
    return go("agent", actor, playground.agent.key)
