"""Starting, cancelling and resuming runs.

An option `profile_mode` chooses which settings of a process's node a bound dataset is run with. Runs with the same
`cap_group` share one spending cap.
"""

from typing import Annotated, Any
from uuid import UUID

from django.db import transaction
from django.db.models import Max, QuerySet, UUIDField, Value
from pydantic import Field, StrictBool

from agents.candidates.actions import snapshot_draft
from agents.candidates.models import Candidate
from agents.definitions import actions as agents
from agents.invocation.targets import AgentResolver
from evals.datasets import actions as datasets
from evals.datasets.bindings.profiles import invocation_of
from evals.datasets.metrics import count_cases_by_metric, require_metrics
from evals.datasets.models import Dataset, DatasetVersion, VersionCase
from evals.datasets.queries import has_any_tag
from evals.datasets.versions import NewVersion, publish_dataset
from evals.evaluators.scoring.metrics import MetricTotals, StoredTotals
from evals.judges.resolution import current_default
from evals.runs.choosing import choose_baseline
from evals.runs.ending import end_run
from evals.runs.likely_failures import positions_by_rank
from evals.runs.models import RUN_WORK, EvaluatedVersion, PendingCase, Run, Status
from evals.runs.options import Cap, RunOptions, option_columns, require_prices
from evals.runs.results.metric_pairs import count_gone
from evals.runs.slices.checks import require_slices
from evals.runs.targets import targets_of
from evals.runs.tool_responses import require_tool_responses_sent
from orchestrator.access.audit.models import audit
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, NotFound
from orchestrator.processes import actions as processes
from orchestrator.processes.models import Process
from orchestrator.robots.work import wake_on_commit
from orchestrator.schemas import Count
from orchestrator.storage.bulk import copy_rows
from orchestrator.storage.positions import at_positions
from orchestrator.storage.records import new_id

MOST_COMPARED = 6  # how many runs can be compared with one baseline


class OnDatasetVersion(RunOptions):
    dataset_version: Count | None = None
    draft: StrictBool = Field(False, description="Evaluate a snapshot of the draft of the dataset's agent.")


class DatasetRun(OnDatasetVersion):
    candidate_id: UUID | None = None


class SeveralRuns(OnDatasetVersion):
    candidate_ids: Annotated[list[UUID], Field(min_length=1, max_length=MOST_COMPARED + 1)]


class CandidateRun(RunOptions):
    dataset_id: UUID


class ProcessRun(RunOptions):
    dataset_id: UUID
    automation_id: UUID = Field(description="A process's id.")
    process_version: Count | None = Field(None, description="By default the newest.")
    dataset_version: Count | None = Field(None, description="By default the draft, published first if it changed.")


@transaction.atomic
def evaluate_process(actor: Member, data: ProcessRun) -> Run:
    actor.workspace.lock()
    dataset = actor.fetch(Dataset, id=data.dataset_id)
    process = actor.fetch(Process, id=data.automation_id)
    if data.profile_mode:
        raise Invalid.at("profileMode", "A process is evaluated with the settings of its own nodes.")
    if data.dataset_version:
        version = published_version(dataset, data.dataset_version)
    else:
        # Publishing `implicitly`, as a step of starting a run, does not approve the cases for publish gates.
        version = publish_dataset(actor, dataset, NewVersion(), implicitly=True)
    return _start(actor, version, processes.find_version(process, data.process_version), data)


@transaction.atomic
def run_dataset(actor: Member, dataset: Dataset, data: DatasetRun) -> Run:
    actor.workspace.lock()
    version = published_version(dataset, data.dataset_version)
    candidate = chosen_candidate(actor, dataset, data.candidate_id, data.draft)
    return _start(actor, version, candidate, data)


@transaction.atomic
def run_several(actor: Member, dataset: Dataset, data: SeveralRuns) -> list[Run]:
    """Starts a run for each of several versions of agents, to compare them. The draft, if chosen, comes last.

    Unless a baseline is named, the first run is the baseline of the others, which wait for it.
    """
    actor.workspace.lock()
    version = published_version(dataset, data.dataset_version)
    chosen = [actor.fetch(Candidate, id=candidate_id) for candidate_id in data.candidate_ids]
    if data.draft:
        chosen.append(draft_of(actor, dataset))
    first, *others = dict.fromkeys(chosen)
    if not 1 <= len(others) <= MOST_COMPARED:
        raise Invalid.at("candidateIds", f"Choose from 2 to {MOST_COMPARED + 1} different versions.")
    cap_group = None if data.max_cost is None else new_id()
    if data.baseline_run_id:
        if len(others) == MOST_COMPARED:
            raise Invalid.at("candidateIds", f"Choose at most {MOST_COMPARED} versions to compare with a baseline.")
        return [_start(actor, version, candidate, data, cap_group=cap_group) for candidate in (first, *others)]
    first_options = data.model_copy(update={"fail_fast": False})  # a baseline must complete
    invocation = invocation_of(dataset, first.agent, data.profile_mode)
    if choose_baseline(version.dataset, first, data, invocation).run is None:
        first_options = first_options.without_baseline_limits()  # it has nothing to regress from
    baseline = _start(actor, version, first, first_options, cap_group=cap_group)
    compared = [_start(actor, version, other, data, baseline, cap_group=cap_group) for other in others]
    return [baseline, *compared]


@transaction.atomic
def evaluate_candidate(actor: Member, candidate: Candidate, data: CandidateRun) -> Run:
    actor.workspace.lock()
    dataset = actor.fetch(Dataset, id=data.dataset_id)
    version = publish_dataset(actor, dataset, NewVersion(), implicitly=True)
    return _start(actor, version, candidate, data)


@transaction.atomic
def cancel_run(actor: Member, run: Run) -> Run:
    run.lock()
    if run.is_active:
        end_run(run, Status.CANCELLED)
        audit(actor, "run.cancelled", run)
    elif run.status != Status.CANCELLED:
        raise Conflict(f"{run} has already ended.", code="run_ended")
    return run


@transaction.atomic
def resume_run(actor: Member, run: Run, data: Cap) -> Run:
    actor.workspace.lock()
    reload_unless_deleted(run)
    if run.has_lost_its_client and run.failed_fast:
        message = f"{run} failed fast, and its other answers were never made. Start it again without failFast."
        raise Conflict(message, code="run_lacks_outputs")
    if run.has_lost_its_client:
        raise Conflict(f"{run} lost its client before the end. Start it again from there.", code="run_lacks_outputs")
    if not run.can_resume:
        raise Conflict(
            f"Only a failed or cancelled run can be resumed; this one is {run.status}.", code="run_not_stopped"
        )
    _refuse_archived(run.dataset, run.evaluated_version)
    if run.failed_fast:  # it now goes on to its end
        run.change(fail_fast=False, lost_conditions=None)
    run.change(status=Status.QUEUED, error=None, finished_at=None, **data.given())
    run.sharing_its_cap().exclude(status=Status.COMPLETED).update(max_cost=run.max_cost)
    require_prices(run)  # a spending cap needs a known price for every model
    spent = run.spent_under_its_cap
    if run.max_cost is not None and spent >= run.max_cost:
        spenders = f"{run} and the runs that share its cap have" if run.cap_group else f"{run} has"
        raise Conflict(f"{spenders} spent ${spent.normalize():f}. Give a higher maxCost, or none.", code="cap_reached")
    # This refuses cases with canned responses if the agent would not be sent them, and might call its real tools.
    require_tool_responses_sent(run, cases_of(run))
    audit(actor, "run.resumed", run)
    wake_on_commit(RUN_WORK, str(run.id))
    return run


def reload_unless_deleted(run: Run) -> None:
    """Locks the run and reads it again. Call it with the workspace locked, under which lock runs are deleted."""
    run.lock()
    if run.deleted_at:
        raise NotFound("Someone deleted this run in the meantime.")


def published_version(dataset: Dataset, number: int | None) -> DatasetVersion:
    dataset.refresh_from_db()
    if dataset.newest is None:
        raise Conflict(
            f"The dataset {dataset} has no published version. Publish it first.", code="dataset_not_published"
        )
    version = dataset.versions.filter(version=number or dataset.newest.version).first()
    if version is None:
        raise Invalid.at("datasetVersion", f"The newest version of this dataset is {dataset.newest.version}.")
    return version


def create_run(actor: Member, version: DatasetVersion, evaluated: EvaluatedVersion, **columns: Any) -> Run:
    """Creates a run and wakes the robots. The caller queues its cases.

    The workspace must be locked, so that no two runs get the same number.
    """
    _refuse_archived(version.dataset, evaluated)
    number = Run.with_deleted.filter(workspace=actor.workspace).aggregate(last=Max("number", default=0))["last"] + 1
    # `origin` is the run's own number, unless the caller gives that of the run which it retries.
    defaults = {"origin": number, "default_judge": current_default(actor.workspace)}
    run = Run(
        workspace=actor.workspace,
        number=number,
        dataset=version.dataset,
        dataset_version=version,
        candidate=evaluated if isinstance(evaluated, Candidate) else None,
        process_version=None if isinstance(evaluated, Candidate) else evaluated,
        started_by=actor.user.email,
        **defaults | columns,
    )
    run.items = cases_of(run).count() if run.is_subset else version.case_count
    if not run.items:
        raise Invalid.at("tags", f"No case of {version} has one of these tags.")
    run.metric_totals = _empty_metric_totals(run)
    if run.fail_fast:  # any other run counts these at its end
        run.gone = count_gone(run, cases_of(run).values_list("name", flat=True))
    if run.makes_calls:
        # Resolving the targets fills `run.pins`, which fixes the version of each agent that a node or a hand-off calls:
        # its live version, or else a snapshot of its draft.
        resolver = AgentResolver(actor.workspace, run.pins, lambda agent: snapshot_draft(actor, agent, "evaluation"))
        targets_of(run, resolver)
    require_tool_responses_sent(run, cases_of(run))
    require_prices(run)
    run.save()
    wake_on_commit(RUN_WORK, str(run.id))
    return run


def _empty_metric_totals(run: Run) -> dict[str, StoredTotals]:
    """The totals with which a run starts. They say how many of its cases each named metric applies to."""
    version = run.dataset_version
    counts: dict[str, int] = version.metrics
    if counts and run.is_subset:
        counts = count_cases_by_metric(version.plan, cases_of(run))
    return {name: MetricTotals(run.repeats, planned=count).as_stored() for name, count in counts.items()}


def _refuse_archived(dataset: Dataset, evaluated: EvaluatedVersion) -> None:
    datasets.refuse_archived(dataset)
    if isinstance(evaluated, Candidate):
        agents.refuse_archived(evaluated.agent)
    else:
        processes.refuse_archived(evaluated.process)


def cases_of(run: Run) -> QuerySet[VersionCase]:
    cases = run.dataset_version.cases.all()
    if run.case_names:
        cases = cases.filter(name__in=run.case_names)
    return cases.filter(has_any_tag(run.tags)) if run.tags else cases


def chosen_candidate(actor: Member, dataset: Dataset, candidate_id: UUID | None, draft: bool) -> Candidate:
    """The version that was asked for. By default the live one of the dataset's agent, or else its draft."""
    if candidate_id and draft:
        raise Invalid.at("draft", "Choose either a candidate or the draft.")
    if candidate_id:
        return actor.fetch(Candidate, id=candidate_id)
    if dataset.agent and dataset.agent.live and not draft:
        return dataset.agent.live
    return draft_of(actor, dataset)


def draft_of(actor: Member, dataset: Dataset) -> Candidate:
    """A snapshot of the draft of the dataset's agent."""
    if dataset.agent is None:
        raise Invalid.at("candidateId", "The dataset has no agent, so say which version of which agent to evaluate.")
    return snapshot_draft(actor, dataset.agent, "evaluation")


def create_run_with_options(
    actor: Member,
    version: DatasetVersion,
    evaluated: EvaluatedVersion,
    options: RunOptions,
    baseline: Run | None = None,
    **columns: Any,
) -> Run:
    """Creates a run with the options that a user gave, and chooses its baseline. The caller queues the cases."""
    for tag in options.tags or ():
        if tag not in version.tags:  # a mistyped tag would shrink the run unnoticed
            raise Invalid.at("tags", f"No case of {version} has the tag {tag}.")
    require_metrics(options.metric_gates or (), version.metrics, str(version))
    if options.metric_gates and options.tags:
        with_tags = count_cases_by_metric(version.plan, version.cases.filter(has_any_tag(options.tags)))
        require_metrics(options.metric_gates, with_tags, f"The part of {version} with these tags")
    chosen = Run(dataset_version=version, tags=options.tags, case_names=columns.get("case_names"))
    require_slices(options.slice_gates, version, cases_of(chosen))
    if baseline is None:
        choice = choose_baseline(version.dataset, evaluated, options, columns.get("invocation"))
        baseline = choice.run
        columns["notices"] = choice.notices
        if choice.allows_no_regression:
            options = options.model_copy(update={"max_regressions": 0})
    if baseline is None and options.from_suite:
        options = options.without_baseline_limits()  # a suite's first run has to start somehow. A notice says so.
    return create_run(actor, version, evaluated, **columns, **option_columns(actor, options, baseline))


def _start(
    actor: Member,
    version: DatasetVersion,
    evaluated: EvaluatedVersion,
    options: RunOptions,
    baseline: Run | None = None,
    cap_group: UUID | None = None,
) -> Run:
    """Creates a run that calls its agent or process, and queues its cases."""
    invocation = None
    if isinstance(evaluated, Candidate):
        invocation = invocation_of(version.dataset, evaluated.agent, options.profile_mode)
    run = create_run_with_options(
        actor, version, evaluated, options, baseline, invocation=invocation, cap_group=cap_group
    )
    if run.fail_fast:
        for rank, positions in positions_by_rank(run, cases_of(run)).items():
            _queue(run, cases_of(run).filter(at_positions(positions)), rank)
    else:
        _queue(run, cases_of(run), rank=0)
    return run


def _queue(run: Run, cases: QuerySet[VersionCase], rank: int) -> None:
    for attempt in range(1, run.repeats + 1):
        copy_rows(
            PendingCase,
            cases,
            run=Value(run.id, UUIDField()),
            case="id",
            position="position",
            attempt=Value(attempt),
            rank=Value(rank),
        )
