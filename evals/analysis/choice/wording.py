"""The words for a choice among runs, which pages, the API and terminals share."""

from collections.abc import Iterator

from evals.analysis.choice.runs import Contender, RunChoice
from evals.analysis.compare.likeness import Notice
from evals.analysis.reports.summary import Block, Line, Table
from evals.evaluators.scoring.metric_wording import show_metric
from orchestrator.text.figures import count
from orchestrator.web.pages.formats import money


def headline(choice: RunChoice) -> str:
    if choice.obstacles:
        return "No version can be chosen from these runs."
    within = f"within {choice.margin:f} of the best {choice.metric or 'score'}"
    if choice.chosen:
        has_all_costs = all(each.figures.cost is not None for each in choice.contenders)
        cheapest = "the cheapest version" if has_all_costs else "the cheapest version with a known cost"
        return f"Choose {choice.chosen}: {cheapest} that is shown to be {within}."
    shown = [str(each) for each in choice.contenders if each.standing.is_within_margin]
    if shown:
        return f"The cheapest cannot be told, as costs are unknown. Shown to be {within}: {', '.join(shown)}."
    return f"It cannot be told: on {count(choice.cases, 'case')}, no version is shown to be {within}."


def outlook(choice: RunChoice) -> str:
    """What more cases could change. It is empty if there is nothing to hope for."""
    hopeful = choice.worth_more_cases
    if hopeful is None:
        return ""
    more = count(hopeful.standing.more_cases or 0, "more case")
    which = f"{hopeful}, which is cheaper" if choice.chosen else str(hopeful)
    return f"About {more} could show that for {which}, if the versions go on differing as they have."


def summary(choice: RunChoice) -> str:
    return f"{headline(choice)} {outlook(choice)}".strip()


def finding(choice: RunChoice, contender: Contender) -> str:
    standing = contender.standing
    if contender is choice.chosen:
        return "Chosen"
    if standing.finding == "withinMargin":
        return "Within the margin"
    if standing.finding == "worse":
        return "Worse than the margin"
    if standing.more_cases:
        return f"Undecided: about {count(standing.more_cases, 'more case')}"
    return "Undecided: more cases are unlikely to help"


def warnings(choice: RunChoice) -> list[Notice]:
    """The obstacles, or else how errors, missing verdicts and unknown costs were counted."""
    notices = list(choice.obstacles)
    for contender in choice.contenders:
        run = contender.run
        figures = contender.figures
        if figures.cases_with_gaps:
            message = (
                f"{run} has an error or a missing verdict in {count(figures.cases_with_gaps, 'case')}. "
                "Each counts as 0 for it, and as 1 where another version is set against it."
            )
            if figures.errors and figures.cost is not None:
                message += " An error is priced as its dearest answer."
            notices.append(Notice("gaps", message + (" Retry it to fill them in." if run.spoiled else "")))
    unpriced = [str(each.run) for each in choice.contenders if each.figures.cost is None]
    if unpriced:
        message = f"The cost of some or all answers is unknown in {', '.join(unpriced)}. Such a run is never chosen."
        notices.append(Notice("unknown_cost", message))
    return notices


def summarise_choice(choice: RunChoice) -> Iterator[Block]:
    if choice.contenders:
        headings = ["Run", "Version", choice.metric or "Score", "95% interval", "Cost of an answer", "Finding"]
        yield Table(headings, [_row(choice, contender) for contender in choice.contenders])
    for notice in warnings(choice):
        yield Line(notice.message, "error")
    yield Line(summary(choice), "passed" if choice.chosen else "inconclusive")


def _row(choice: RunChoice, contender: Contender) -> list[str]:
    figures = contender.figures
    low, high = figures.interval
    return [
        str(contender.run.number),
        contender.label,
        show_metric(figures.mean),
        f"{low:.2f}–{high:.2f}",
        money(figures.cost),
        finding(choice, contender),
    ]
