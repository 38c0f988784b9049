"""Everything that this app registers at start-up."""

from django.db.backends.signals import connection_created
from django.db.models import Field

from orchestrator.access.invitations.ending import end_invitations_with_memberships
from orchestrator.calls.cache.storage import drop_old_replies
from orchestrator.calls.pacing.sharing import SECONDS_BETWEEN_SHARES, drop_old_rates, share_rates
from orchestrator.feedback.actions import settle_waiting_feedback
from orchestrator.files import freeing as files
from orchestrator.jobs import tasks as jobs
from orchestrator.jobs.models import PROCESS, Job
from orchestrator.jobs.retention import apply_retention
from orchestrator.jobs.search.indexing import index_due_jobs
from orchestrator.jobs.search.purging import purge_deleted_terms
from orchestrator.processes.engine import process_job_invoker
from orchestrator.robots import work
from orchestrator.storage.search import ContainsInAnyCase
from orchestrator.storage.write_queue import take_turns
from orchestrator.traces.summaries import summarize_due_traces
from orchestrator.web.idempotency.models import drop_old_requests
from orchestrator.webhooks.sending import DELIVERIES, drop_old_deliveries


def register() -> None:
    connection_created.connect(take_turns)  # makes writers to SQLite queue
    Field.register_lookup(ContainsInAnyCase)  # makes `icontains` ignore case beyond ASCII too
    end_invitations_with_memberships()

    # What robots do: two queues, and chores, which are functions that run at intervals.
    work.add(jobs.JOBS.work)
    work.add(DELIVERIES.work)
    work.add_chore(jobs.release_stranded_jobs, every_seconds=5)
    work.add_chore(apply_retention, every_seconds=600)  # deletes old production jobs and their traces
    work.add_chore(summarize_due_traces, every_seconds=1)  # updates the totals of long traces that have grown
    work.add_chore(index_due_jobs, every_seconds=1)  # makes new production jobs searchable
    work.add_chore(purge_deleted_terms, every_seconds=24 * 3600)  # those of the jobs that retention has deleted
    work.add_chore(settle_waiting_feedback, every_seconds=5)  # which came before its trace
    work.add_chore(drop_old_requests, every_seconds=600)  # the records that keep a request from acting twice
    work.add_chore(drop_old_deliveries, every_seconds=3600)
    work.add_chore(share_rates, every_seconds=SECONDS_BETWEEN_SHARES)  # of the services that limit their rate
    work.add_chore(drop_old_rates, every_seconds=3600)
    work.add_chore(drop_old_replies, every_seconds=3600)  # from the cache of model calls

    files.holders.append((Job, "workspace", ("inputs",)))  # a file is kept while these columns refer to it

    # What a job can call
    jobs.targets[PROCESS] = process_job_invoker
