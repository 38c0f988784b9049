"""Names the cheapest of a playground's variants that is shown to be no worse than the best, by the rules for runs."""

from decimal import Decimal

from evals.analysis.choice.runs import DEFAULT_MARGIN
from evals.evaluators.scoring.choice import Scores, choose, leads_of
from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.playground.figures import Column, Figures
from evals.playground.models import Variant
from orchestrator.text.figures import count


class VariantChoice:
    """`chosen` is None unless every variant has a present answer to every case: a missing one might be the best."""

    def __init__(self, figures: Figures, margin: Decimal = DEFAULT_MARGIN) -> None:
        self.margin = margin.normalize()
        self.chosen: Variant | None = None
        columns = figures.columns
        if not figures.is_complete:
            self.summary = "No variant can be chosen until all have answered the same cases."
            return
        costs = [column.cost_per_answer for column in columns]
        choice = choose(leads_of([_scores(column) for column in columns]), costs, float(margin))
        variants = [column.variant for column in columns]
        within = f"within {self.margin:f} of the best score"
        shown = [str(variants[standing.position]) for standing in choice.standings if standing.is_within_margin]
        if choice.chosen:
            self.chosen = variants[choice.chosen.position]
            cheapest = "the cheapest variant with a known cost" if None in costs else "the cheapest variant"
            self.summary = f"Choose {self.chosen}: {cheapest} that is shown to be {within}."
        elif shown:
            names = ", ".join(shown)
            self.summary = f"The cheapest cannot be told, as costs are unknown. Shown to be {within}: {names}."
        else:
            cases = count(figures.case_count, "case")
            self.summary = f"It cannot be told: on {cases}, no variant is shown to be {within}."
        hopeful = choice.worth_more_cases
        if hopeful:
            more = count(hopeful.more_cases or 0, "more case")
            self.summary += f" About {more} could show that for {variants[hopeful.position]}."


def _scores(column: Column) -> Scores:
    """An error or a missing verdict counts as 0 for its own variant, and as 1 where another is set against it."""
    at_worst = [points / FULL_POINTS for points in column.points]
    answers = [column.answers[position] for position in column.positions]
    at_best = [
        1 if answer.spoiled or answer.outcome in ("error", "ungraded") else score
        for answer, score in zip(answers, at_worst, strict=True)
    ]
    return Scores(at_worst, at_best)
