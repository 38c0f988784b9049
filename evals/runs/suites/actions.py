"""Syncs a suite file into the dataset and the agent that belong to it. The same file again changes nothing."""

from dataclasses import dataclass

from django.db import transaction

from agents.candidates.actions import snapshot_draft
from agents.candidates.models import Candidate
from agents.connections.actions import NewConnection, create_connection
from agents.connections.models import Connection, find_connection
from agents.definitions.actions import AgentChange, NewAgent, change_agent, config_columns, create_agent
from agents.definitions.models import Agent
from agents.kinds.base import AgentConfig
from agents.kinds.prompt.variants import check_variant, is_prompt_agent
from evals.datasets.actions import SCORING, DatasetChange, NewDataset, change_dataset, create_dataset, open_draft
from evals.datasets.cases import NewCase, append_cases, contents_of, digest_of, refuse_too_many, use_files_of_cases
from evals.datasets.imports.actions import cases_in, store_files
from evals.datasets.imports.preview import open_file, preview_table
from evals.datasets.imports.scoring import scoring_of
from evals.datasets.metrics import require_metrics
from evals.datasets.models import Dataset, DatasetVersion
from evals.datasets.versions import NewVersion, publish_dataset
from evals.runs.models import Run
from evals.runs.suites.baselines import last_run, last_successful_run
from evals.runs.suites.document import CasesFile, ExistingAgent, SuiteDocument, SuiteRequest
from evals.runs.suites.models import Suite
from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Conflict, Invalid, NotFound
from orchestrator.storage.chunks import read_each


@dataclass(frozen=True)
class Synced:
    version: DatasetVersion  # of the suite's dataset, with the file's cases
    candidate: Candidate
    # These two are for clients of earlier releases. Starting a run `from_suite` chooses its baseline.
    last_run: Run | None  # an earlier run of the whole suite to compare with, whether or not it succeeded
    baseline: Run | None  # the same, but chosen only among the runs that succeeded
    warnings: list[str]


def sync_suite(actor: Member, document: SuiteRequest) -> Synced:
    document, cases, file_notes = _with_its_file(actor, document)  # reading a file may take seconds, and needs no lock
    with transaction.atomic():
        actor.workspace.lock()
        suite = actor.rows(Suite).filter(name=document.name).first() or _new_suite(actor, document)
        notes = _add_connections(actor, document)
        candidate = _candidate(actor, suite, document.agent)
        _check_matrix(actor, document, candidate)
        version = _sync_dataset(actor, suite.dataset, document, candidate.agent, cases, notes)
        _require_gated_metrics(document, version)
    baseline = last_successful_run(suite.dataset, None).run
    return Synced(version, candidate, last_run(suite.dataset, None), baseline, [*file_notes, *notes, *version.warnings])


def _check_matrix(actor: Member, document: SuiteDocument, candidate: Candidate) -> None:
    """The matrix is tried after the suite's run. Its mistakes are refused now, before that is paid for."""
    if document.matrix and not is_prompt_agent(candidate):
        raise Invalid.at("matrix", "Only a prompt agent has variants.")
    for index, changes in enumerate(document.matrix):
        try:
            check_variant(actor, candidate.agent, changes.applied_to(candidate.config))
        except Invalid as refusal:
            raise refusal.under(f"matrix.{index}") from None


def _require_gated_metrics(document: SuiteDocument, version: DatasetVersion) -> None:
    """A suite's first run is started without its `maxDrop`, so a mistyped name there would go unnoticed."""
    try:
        require_metrics(document.gate.metric_gates or (), version.metrics, "The suite")
    except Invalid as refusal:
        raise refusal.under("gate") from None


def _with_its_file(actor: Member, document: SuiteRequest) -> tuple[SuiteRequest, list[NewCase], list[str]]:
    """Reads the suite's file of cases, if it has one.

    Returns the suite with any scoring that the file brings, the cases, and notes on what reading them changed.
    """
    source = document.cases
    if not isinstance(source, CasesFile):
        return document, source, []
    table = open_file(source.file, source.content, source.mapping, actor.workspace.max_import_cases)
    # The preview is what importing the file would give. The empty set says that no case's name is taken yet.
    preview = preview_table(table, source.mapping, set(), scoring_of(document), actor.workspace_id)
    store_files(preview)
    return document.model_copy(update=preview.new_scoring), cases_in(preview), preview.changes


def _new_suite(actor: Member, document: SuiteDocument) -> Suite:
    dataset = create_dataset(actor, NewDataset(name=f"Suite {document.name}"))
    return Suite.objects.create(workspace=actor.workspace, name=document.name, dataset=dataset)


def _add_connections(actor: Member, document: SuiteDocument) -> list[str]:
    """Creates the suite's connections, and returns notes for the user.

    A connection that exists is left alone, since other agents may use it.
    """
    notes = []
    for index, wanted in enumerate(document.connections):
        existing = find_connection(actor.workspace, wanted.name)
        if existing is None:
            actor.require("connections.manage")
            try:
                create_connection(actor, wanted)
            except Invalid as refusal:
                raise refusal.under(f"connections.{index}") from None
        elif existing.provider != wanted.provider:
            message = f"The connection {existing.name} exists, and is to {existing.provider}. Choose another name."
            raise Invalid.at(f"connections.{index}.provider", message)
        elif existing.base_url != (wanted.base_url or ""):
            notes.append(f"The connection {existing.name} exists with another address, {existing.shown_address}.")
        elif wanted.api and existing.api != wanted.api:
            notes.append(f"The connection {existing.name} exists, and its api is not {wanted.api}.")
        elif _has_other_limits(existing, wanted):
            notes.append(f"The connection {existing.name} exists with other limits on requests or tokens a minute.")
    return notes


def _has_other_limits(existing: Connection, wanted: NewConnection) -> bool:
    requests_differ = wanted.requests_per_minute not in (None, existing.requests_per_minute)
    tokens_differ = wanted.tokens_per_minute not in (None, existing.tokens_per_minute)
    return requests_differ or tokens_differ


def _candidate(actor: Member, suite: Suite, wanted: AgentConfig | ExistingAgent) -> Candidate:
    """The version to evaluate: of the agent that the file defines, or of an existing one that it names."""
    if not isinstance(wanted, ExistingAgent):
        try:
            return snapshot_draft(actor, _own_agent(actor, suite, wanted), "evaluation")
        except Invalid as refusal:
            raise refusal.under("agent", "config") from None  # renames a field such as config.url to agent.url
    try:
        agent = actor.fetch(Agent, key=wanted.key)
        if wanted.version:
            return actor.fetch(Candidate, agent=agent, version=wanted.version)
    except NotFound:
        raise Invalid.at("agent", "The workspace has no such agent, or no such version of it.") from None
    return agent.live or snapshot_draft(actor, agent, "evaluation")


def _own_agent(actor: Member, suite: Suite, config: AgentConfig) -> Agent:
    actor.require("agents.edit")
    if suite.agent is None:
        key = f"suite.{suite.name}"
        if actor.rows(Agent).filter(key=key).exists():
            raise Conflict(
                f"The agent {key} is not this suite's. Give the suite another name.", code="suite_name_taken"
            )
        agent = create_agent(actor, NewAgent.model_construct(key=key, name=f"Suite {suite.name}", config=config))
        suite.change(agent=agent)
        return agent
    if suite.agent.same_config_as(Agent(**config_columns(actor, config, suite.agent))):
        return suite.agent
    return change_agent(actor, suite.agent, AgentChange.model_construct(revision=suite.agent.revision, config=config))


def _sync_dataset(
    actor: Member, dataset: Dataset, document: SuiteRequest, agent: Agent, cases: list[NewCase], notes: list[str]
) -> DatasetVersion:
    """Makes the dataset's draft match the file, and publishes it. It adds its messages for the user to `notes`.

    `dataset.edited` is true if the draft was changed after the newest version was published.
    """
    open_draft(dataset)
    refuse_too_many(dataset, len(cases))
    try:
        contents = contents_of(cases, set())
        use_files_of_cases(dataset, cases)
    except Invalid as refusal:
        raise refusal.under("cases", "items") from None
    if document.partial:
        contents = _with_the_other_cases(dataset, contents)
        refuse_too_many(dataset, len(contents))
    changed = _changed_settings(dataset, document, agent)
    stored_digests = list(dataset.cases.order_by("position").values_list("digest", flat=True))
    has_other_cases = len(stored_digests) != len(contents) or stored_digests != list(map(digest_of, contents))
    differs = bool(changed) or has_other_cases
    if (differs or dataset.edited) and dataset.gates.exists():
        message = f"{dataset} is now a publish gate, which a suite never changes. Give the suite another name."
        raise Conflict(message, code="dataset_is_a_gate")
    if differs and dataset.edited and dataset.newest and dataset.case_count:
        kept = publish_dataset(actor, dataset, NewVersion(changelog="Edits that the suite file replaced"))
        notes.append(f"The file replaces edits that were made elsewhere. They are kept as version {kept.version}.")
    if changed:
        change_dataset(actor, dataset, DatasetChange.model_construct().model_copy(update=changed))
    if has_other_cases:
        dataset.cases.all().delete()
        dataset.change(case_count=0, tags=[])
        append_cases(dataset, contents)
    # `implicitly` keeps this from approving the cases for a publish gate, as publishing by hand may.
    return publish_dataset(actor, dataset, NewVersion(changelog="From the suite file"), implicitly=True)


def _with_the_other_cases(dataset: Dataset, contents: list[dict[str, object]]) -> list[dict[str, object]]:
    """The draft's cases, with these in place of the ones that have their names. New ones come last."""
    by_name: dict[object, dict[str, object]] = {
        case.name: case.content() for case in read_each(dataset.cases.order_by("position"))
    }
    by_name |= {content["name"]: content for content in contents}
    return list(by_name.values())


def _changed_settings(dataset: Dataset, document: SuiteDocument, agent: Agent) -> dict[str, object]:
    # SCORING names the fields that say how a dataset is scored, such as its evaluators.
    wanted = {name: getattr(document, name) for name in SCORING}
    wanted["description"] = document.description
    wanted["agent_id"] = agent.id
    # Compared as text, because Python takes True for 1, and ignores the order of keys.
    return {name: value for name, value in wanted.items() if repr(value) != repr(getattr(dataset, name))}
