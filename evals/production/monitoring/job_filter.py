"""Lets a list of jobs be filtered by the scores that monitors gave them."""

import math
from decimal import Decimal

from django.db.models import Q

from evals.evaluators.scoring.outcomes import FULL_POINTS
from evals.production.monitoring.models import SKIPPED, WAITING, Score
from orchestrator.access.workspaces.models import Member


def jobs_with_score(actor: Member, lowest: Decimal | None, highest: Decimal | None) -> Q:
    """A job that could not be graded counts as 0, as it does in the agent's average."""
    scores = actor.rows(Score).exclude(outcome__in=(WAITING, SKIPPED))
    if lowest is not None:
        scores = scores.filter(points__gte=math.ceil(lowest * FULL_POINTS))
    if highest is not None:
        scores = scores.filter(points__lte=math.floor(highest * FULL_POINTS))
    return Q(id__in=scores.values("job"))
