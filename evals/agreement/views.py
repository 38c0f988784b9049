from contextlib import suppress
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from evals.agreement import queries, replays
from evals.agreement.adoption import adopt
from evals.agreement.models import Check
from evals.editor.builder import Row
from evals.editor.values import Unreadable
from orchestrator.errors import Invalid
from orchestrator.pages.views import filters, leave_dialog, page, paginate, render
from orchestrator.workspaces.models import Member


@page(get="evaluations.view")
def checks(request: HttpRequest, actor: Member) -> HttpResponse:
    rows = paginate(request, queries.checks_of(actor))
    return render(request, "agreement/list.html", {"rows": rows, "standings": queries.standings_of(rows)})


@page(get="evaluations.view", post="evaluations.create")
def check(request: HttpRequest, actor: Member, check_id: UUID) -> HttpResponse:
    found = actor.fetch(Check, id=check_id)
    if request.method == "POST":
        if request.POST.get("action") == "adopt":
            messages.success(request, f"It is now in {', '.join(adopt(actor, found))}.")
        elif request.POST.get("action") == "again" and found.based_on:
            return redirect(
                replays.start_replay(actor, found.based_on, replays.Replay.parse({"evaluator": found.spec}))
            )
        else:
            replays.stop_replay(found)
        return redirect(found)
    query = queries.DisagreementFilter.parse(filters(request, "kind", "unbiased"))
    standing = queries.standing_of(found, unbiased=query.unbiased)
    table = standing.agreement
    context = {
        "check": found,
        "standing": standing,
        "table": table,
        "query": query,
        "chips": [
            (None, "All", table.false_passes + table.false_fails + table.no_verdict),
            ("falsePass", "Wrongly passed", table.false_passes),
            ("falseFail", "Wrongly failed", table.false_fails),
            ("noVerdict", "No verdict", table.no_verdict),
        ],
        "rows": paginate(request, queries.disagreements(found, query)),
    }
    return render(request, "agreement/check.html", context)


@page(get="evaluations.create", post="evaluations.create")
def replay(request: HttpRequest, actor: Member, check_id: UUID) -> HttpResponse:
    old = actor.fetch(Check, id=check_id)
    row = Row.showing("new", old.spec)
    if request.method == "POST":
        row = Row.posted("new", request.POST.get("new-type", ""), request.POST)
        try:
            with suppress(Unreadable):
                new = replays.start_replay(actor, old, replays.Replay(evaluator=row.spec()))
                return leave_dialog(request, new.get_absolute_url())
        except Invalid as refusal:
            row.form.show_error(refusal.details[0]["field"], refusal.details[0]["message"])
    count = min(old.opinions.filter(item__label__isnull=False).count(), replays.MOST_REPLAYED)
    return render(request, "agreement/replay.html", {"check": old, "row": row, "count": count})
