"""Chooses the cases that a playground tries."""

import random

from django.db.models import QuerySet

from evals.datasets.capture import captured_from
from evals.datasets.models import VersionCase
from evals.playground.models import SOURCE_POSITION, Playground
from orchestrator.jobs.erased import is_erased
from orchestrator.jobs.models import Job

STARTING_CASES = 10
MOST_CASES = 2000


def chosen_positions(playground: Playground) -> list[int]:
    """The positions of its cases. The one that it was opened from comes first, and the rest in the dataset's order.

    A part of a dataset is drawn at random, since datasets are often sorted. A larger part has all of a smaller one.
    """
    version = playground.dataset_version
    if version is None:
        return []
    first = [playground.first_position] if playground.first_position else []
    drawn = set(first)
    draw = random.Random(0)
    while len(drawn) < min(playground.case_count, version.case_count):
        drawn.add(draw.randint(1, version.case_count))
    return first + sorted(drawn.difference(first))


def cases_at(playground: Playground, positions: list[int]) -> QuerySet[VersionCase]:
    return VersionCase.objects.filter(version=playground.dataset_version_id, position__in=positions)


def source_case(playground: Playground) -> VersionCase | None:
    """The inputs of the job that the playground was opened from, as a case that is never saved.

    They are read from the job each time, so they go when it is deleted or erased.
    """
    if playground.source_job_id is None:
        return None
    job = Job.objects.filter(workspace=playground.workspace_id, id=playground.source_job_id).first()
    if job is None or is_erased(job.inputs):
        return None
    captured = captured_from(job, playground.source_span_id)
    return VersionCase(
        name="The job’s inputs",
        position=SOURCE_POSITION,
        inputs=captured.inputs,
        turns=captured.turns,
        tool_responses=captured.tool_responses,
    )
