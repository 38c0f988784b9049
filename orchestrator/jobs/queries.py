"""Finds the jobs that pages and the API list.

A job is nested if it stands for a call of an agent that another job's node or hand-off made. Its cost is already part
of its parent's.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

from django.db.models import Q, QuerySet

from orchestrator.access.workspaces.models import Member
from orchestrator.feedback.models import Feedback
from orchestrator.jobs.filters import JobFilter, exactly
from orchestrator.jobs.models import PROCESS, USE_THE_INDEX_OF_FILTERS, Job, Traffic
from orchestrator.jobs.search.indexing import index_before_a_search
from orchestrator.jobs.search.matching import match
from orchestrator.jobs.search.terms import terms_of_query, tool_term
from orchestrator.traces.ids import is_own
from orchestrator.traces.queries import agent_finders
from orchestrator.traces.summaries import catch_up_briefly

__all__ = ["FoundJobs", "JobFilter", "find_jobs", "job_of_trace", "linked_run_filters", "score_filters", "search_jobs"]

# A run that reuses another run's answers also owns that run's jobs. Higher apps register functions that give the
# filter for such a run's jobs, and None for any other run.
linked_run_filters: list[Callable[[Member, UUID], Q | None]] = []
# The app that scores jobs registers a function that gives the filter for a lowest and a highest score.
score_filters: list[Callable[[Member, Decimal | None, Decimal | None], Q]] = []


@dataclass(frozen=True)
class FoundJobs:
    jobs: QuerySet[Job]  # newest first
    are_slow_to_count: bool  # the words or the tool are in thousands of jobs


def find_jobs(actor: Member, query: JobFilter, *, of_processes: bool | None = None) -> QuerySet[Job]:
    """Returns the jobs that pass all of the query's filters, newest first. Nested jobs are among them."""
    return search_jobs(actor, query, of_processes=of_processes).jobs


def search_jobs(actor: Member, query: JobFilter, *, of_processes: bool | None = None) -> FoundJobs:
    jobs = actor.rows(Job).filter(_by_traffic(query), _by_columns(query))
    if query.run_id:
        jobs = jobs.filter(_of_run(actor, query.run_id))
    if query.agent:
        jobs = jobs.filter(_of_agent(actor, query.agent))
    if query.version:
        jobs = jobs.filter(_of_version(query.version))
    if query.has_a_score:
        for with_score in score_filters:
            jobs = jobs.filter(with_score(actor, exactly(query.min_score), exactly(query.max_score)))
    if query.feedback or query.feedback_name:
        jobs = jobs.filter(_with_feedback(actor, query))
    if of_processes is True:
        jobs = jobs.filter(target_type=PROCESS)
    elif of_processes is False:
        jobs = jobs.exclude(target_type=PROCESS)
    # Ordering a session's jobs, or a job's nested jobs, by id would lead SQLite to the index of all jobs.
    newest_first = ("-created_at", "-id") if query.parent_job_id or query.session_id else ("-id",)
    jobs = jobs.defer("spans").order_by(*newest_first)
    return _with_words_and_tool(actor, query, jobs) if query.needs_the_index else FoundJobs(jobs, False)


def _by_columns(query: JobFilter) -> Q:
    lookups = {
        "status": query.status,
        "parent_job_id": query.parent_job_id,
        "session": query.session_id,
        "end_user": query.user_id,
        "created_at__gte": query.since,
        "created_at__lt": query.until,
        "cost__gte": exactly(query.min_cost),
        "cost__lte": exactly(query.max_cost),
        "seconds__gte": query.min_seconds,
        "seconds__lte": query.max_seconds,
    }
    condition = Q(**{lookup: value for lookup, value in lookups.items() if value is not None})
    if query.session_id:
        condition &= ~Q(session="")  # SQLite uses the index of sessions only if its condition is repeated
    return condition


def _by_traffic(query: JobFilter) -> Q:
    """SQLite picks an index by how the traffic is stated, so this states it in the way that suits the other filters."""
    traffic = query.traffic
    if traffic is None and (query.needs_the_index or query.has_a_score):
        traffic = Traffic.PRODUCTION  # no other jobs can match
    if traffic is None or (traffic == Traffic.EVALUATION and query.run_id):
        return Q()  # a run's jobs are all evaluations
    if query.session_id or query.user_id:
        return ~Q(traffic__in=[other for other in Traffic if other != traffic])  # these two have better indexes
    has_other_filters = bool(query.model_fields_set - {"traffic", "run_id", "parent_job_id", "limit", "offset"})
    if traffic == Traffic.PRODUCTION and has_other_filters and not query.parent_job_id:
        return Q(traffic=traffic) & USE_THE_INDEX_OF_FILTERS
    return Q(traffic=traffic)


def _with_words_and_tool(actor: Member, query: JobFilter, jobs: QuerySet[Job]) -> FoundJobs:
    terms = terms_of_query(query.q)
    if query.q.strip() and not terms:
        return FoundJobs(jobs.none(), False)  # only punctuation was typed
    if query.tool:
        terms.append(tool_term(query.tool))
    catch_up_briefly(actor.workspace_id)
    index_before_a_search(actor.workspace_id)
    found = match(actor.workspace_id, terms)
    return FoundJobs(jobs.filter(found.condition), found.is_common)


def _of_agent(actor: Member, key_or_name: str) -> Q:
    for find in agent_finders:
        for agent_id, _ in find(actor.workspace_id, {key_or_name}).values():
            return Q(target_id=agent_id)
    return Q(target_name=key_or_name)


def _of_version(version: str) -> Q:
    number = re.fullmatch(r"v?([0-9]{1,9})", version)
    return Q(build=version) | Q(target_version=int(number[1])) if number else Q(build=version)


def _with_feedback(actor: Member, query: JobFilter) -> Q:
    feedback = actor.rows(Feedback).exclude(job=None)
    if query.feedback_name:
        feedback = feedback.filter(name=query.feedback_name)
    if query.feedback == "negative":
        feedback = feedback.filter(is_negative=True)
    elif query.feedback == "positive":
        feedback = feedback.filter(is_negative=False, score__isnull=False)  # free text is neither
    has_it = Q(id__in=feedback.values("job"))
    return ~has_it if query.feedback == "none" else has_it


def _of_run(actor: Member, run_id: UUID) -> Q:
    for find in linked_run_filters:
        condition = find(actor, run_id)
        if condition is not None:
            return condition
    return Q(source_id=run_id)  # `source_id` is the evaluation run that started the job


def job_of_trace(actor: Member, trace_id: UUID) -> Job | None:
    """Returns the trace's job, or None.

    A trace that Setpoint started has the same id as its job. For one that began elsewhere, the job has the trace's id
    in `external_trace`.
    """
    if is_own(trace_id):
        return actor.rows(Job).filter(id=trace_id).first()
    return actor.rows(Job).filter(external_trace=trace_id).first()
