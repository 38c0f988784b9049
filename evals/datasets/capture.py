"""Cases made from real runs of an agent."""

import re
from collections.abc import Sequence
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field, StrictBool

from evals.datasets.cases import NewCase, Tags, add_cases
from evals.datasets.models import Case, Dataset
from orchestrator import jsontext
from orchestrator.errors import NotFound
from orchestrator.jobs.models import Job
from orchestrator.schemas import Schema
from orchestrator.workspaces.models import Member


class ChosenJobs(Schema):
    job_ids: Annotated[list[UUID], Field(min_length=1, max_length=1000)]


class Capture(ChosenJobs):
    use_outputs: StrictBool = Field(True, description="Take each completed run's answer as the expected output.")
    tags: Tags = []


def fetch_jobs(actor: Member, data: ChosenJobs) -> list[Job]:
    jobs = actor.rows(Job).defer("spans").in_bulk(data.job_ids)
    if len(jobs) < len(set(data.job_ids)):
        raise NotFound("No such job.")
    return [jobs[job_id] for job_id in dict.fromkeys(data.job_ids)]


def answer_of(job: Job) -> Any:
    """What a failed job said, such as half an answer, is nothing to expect."""
    if job.status != Job.Status.COMPLETED:
        return None
    structured = jsontext.structure(job.output)
    return structured if isinstance(structured, dict) else job.output


def capture_jobs(dataset: Dataset, jobs: Sequence[Job], data: Capture) -> list[dict[str, Any]]:
    items = [
        NewCase.parse(
            {
                "input": job.inputs,
                "expectedOutput": answer_of(job) if data.use_outputs else None,
                "tags": data.tags,
                "sourceTraceId": job.trace_id,
            }
        )
        for job in jobs
    ]
    return add_cases(dataset, items)


def source_job(actor: Member, case: Case) -> Job | None:
    is_ours = re.fullmatch("[0-9a-f]{32}", case.source_trace_id or "")
    return actor.rows(Job).filter(id=is_ours[0]).first() if is_ours else None
