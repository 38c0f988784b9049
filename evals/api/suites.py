"""The API to which `sp evals run` sends a suite file: an agent, its cases and its gate.

To sync a suite is to make the server's dataset and agent match the file. `Synced` has the versions that result.
"""

from dataclasses import replace
from typing import Any

from django.conf import settings
from rest_framework import serializers

from evals.runs.suites import own_machine
from evals.runs.suites.actions import Synced, sync_suite
from evals.runs.suites.checking import KnownSuite, SuiteOutline, find_suite
from evals.runs.suites.document import SuiteRequest
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint


class SyncedShape(serializers.Serializer[Any]):
    datasetId = serializers.UUIDField(source="version.dataset_id")
    datasetVersion = serializers.IntegerField(source="version.version")
    itemCount = serializers.IntegerField(source="version.case_count")
    candidateId = serializers.UUIDField(source="candidate.id")
    lastRunId = serializers.UUIDField(source="last_run.id", allow_null=True)
    baselineRunId = serializers.UUIDField(
        source="baseline.id",
        allow_null=True,
        help_text="The newest run of the suite that succeeded, if possible one without outages or missing verdicts.",
    )
    warnings = serializers.ListField(child=serializers.CharField())


class KnownSuiteShape(serializers.Serializer[Any]):
    datasetId = serializers.UUIDField(source="dataset_id", allow_null=True)
    newestVersion = serializers.IntegerField(source="newest_version", allow_null=True)
    baselineVersion = serializers.IntegerField(
        source="baseline_version", allow_null=True, help_text="The version of the checkout's default baseline."
    )


class SuiteCheckAPI(WorkspaceAPI):
    @endpoint("evaluations.create", KnownSuiteShape)
    def post(self, body: SuiteOutline) -> KnownSuite:
        """Checks a suite's name, gate and evaluators in advance, and says which cases it had. It stores nothing."""
        return find_suite(self.actor, body)


class SuitesAPI(WorkspaceAPI):
    @endpoint("evaluations.create", SyncedShape)
    def post(self, body: SuiteRequest) -> Synced:
        """Syncs a suite file into a dataset and an agent of its own, and says what to run. It starts no run."""
        if not settings.OWN_MACHINE:
            return sync_suite(self.actor, body)
        notes = own_machine.update_connections(self.actor, body)
        synced = sync_suite(self.actor, body)
        own_machine.approve_addresses(self.actor, body)
        return replace(synced, warnings=[*notes, *synced.warnings])
