"""Everything that this app registers at start-up."""

from agents.candidates import checks as publishing
from agents.connections.models import Connection
from agents.connections.uses import connection_use_finders
from agents.definitions import extensions as agents
from agents.definitions.models import Agent
from evals.analysis.preferences.judging import PREFERENCES
from evals.analysis.slices.preparing import prepare_after_commit
from evals.api.gates import PublishGateShape
from evals.datasets.capture import traces_that_cases_came_from
from evals.datasets.models import Case, Dataset, ReplacedCase, VersionCase
from evals.deleting.playgrounds import delete_old_playgrounds
from evals.deleting.progress import finish_deletions
from evals.deleting.retention import delete_old_runs, keep_house
from evals.engine.tasks import RUNS
from evals.gates.actions import GateSetting, set_gate
from evals.gates.announcements import announce_end
from evals.gates.check import dataset_gate
from evals.generating.work import GENERATIONS
from evals.optimising.work import OPTIMISATIONS
from evals.pages.datasets.agent_panel import agent_evals_panel
from evals.pages.datasets.process_panel import process_evals_panel
from evals.pages.gates import evaluations_panel, gate_panel
from evals.pages.optimisations import optimisations_panel, origin_panel
from evals.playground.asking import ANSWERS
from evals.production import uses
from evals.production.monitoring import scoring as monitors
from evals.production.monitoring.job_filter import jobs_with_score
from evals.production.monitoring.sampling import sample_production_runs
from evals.production.schedules.actions import start_due_runs
from evals.review.agreement.replays import REPLAYS
from evals.review.diagnoses.grouping import DIAGNOSES
from evals.review.queueing import note_score, traces_with_a_label
from evals.runs import ending
from evals.runs.results.queries import jobs_of_linked_run
from evals.runs.results.usage import count_received_usage
from evals.runs.submitted.actions import end_runs_without_a_client
from orchestrator.files import freeing as files
from orchestrator.jobs import retention
from orchestrator.jobs.queries import linked_run_filters, score_filters
from orchestrator.processes.models import Process
from orchestrator.processes.views import process_panels
from orchestrator.robots import work
from orchestrator.storage.uses import use_finders
from orchestrator.traces.usage import usage_listeners


def register() -> None:
    # What robots do. Work is done in tasks under a lease: runs, monitors' scores of production jobs, replays,
    # preferences and optimisations. A chore is a function that every robot calls at an interval.
    work.add(RUNS)
    work.add(ANSWERS.work)  # of playgrounds
    work.add(monitors.SCORES.work)
    work.add(REPLAYS.work)
    work.add(PREFERENCES.work)
    work.add(OPTIMISATIONS.work)
    work.add(GENERATIONS.work)
    work.add(DIAGNOSES.work)
    work.add_chore(sample_production_runs, every_seconds=1)
    work.add_chore(start_due_runs, every_seconds=2)
    work.add_chore(end_runs_without_a_client, every_seconds=2)
    work.add_chore(finish_deletions, every_seconds=2)
    work.add_chore(delete_old_runs, every_seconds=3600)
    work.add_chore(delete_old_playgrounds, every_seconds=3600)
    work.add_chore(keep_house, every_seconds=600)

    # The publish gate: a key of an agent in the API, and a check before publishing
    agents.settings["gate"] = agents.Setting(GateSetting, set_gate, PublishGateShape)
    publishing.checks.append(dataset_gate)

    # Panels on the pages of agents, versions and processes
    agents.agent_panels.append(agent_evals_panel)
    agents.agent_panels.append(gate_panel)
    agents.agent_panels.append(optimisations_panel)
    agents.candidate_panels.append(origin_panel)
    agents.candidate_panels.append(evaluations_panel)
    process_panels.append(process_evals_panel)

    # Traces that must be kept when old jobs and traces are deleted
    retention.keepers.append(traces_that_cases_came_from)
    retention.keepers.append(traces_with_a_label)

    # A file is kept while a case refers to it
    for table in (Case, VersionCase, ReplacedCase):
        files.holders.append((table, table.workspace_path, ("inputs", "turns")))

    # What keeps something from being archived or deleted
    use_finders[Agent].append(uses.schedules_of_agent)
    use_finders[Dataset].append(uses.schedules_of_dataset)
    use_finders[Process].append(uses.live_bindings_to)
    use_finders[Connection].append(uses.default_judge_on)
    connection_use_finders.append(uses.judges_on)

    # What a higher area does when something happens in a lower one
    ending.listeners.append(announce_end)  # a run's end is sent to webhooks
    ending.listeners.append(prepare_after_commit)  # its figures by slice and by class are worked out
    monitors.listeners.append(note_score)  # a production job that did not pass goes into the review queue
    usage_listeners.append(count_received_usage)  # tokens and costs in received spans are added to their runs
    score_filters.append(jobs_with_score)  # lists of jobs can be filtered by monitors' scores
    linked_run_filters.append(jobs_of_linked_run)  # a retry's or a re-score's jobs include those that it reuses
