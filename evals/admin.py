"""Read-only pages of the Django admin for the models of `evals`. The only change that they offer is to cancel a run."""

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from evals import models
from evals.runs.actions import cancel_run
from orchestrator.access.audit.admin import ReadOnlyAdmin
from orchestrator.errors import Conflict


@admin.register(models.Dataset)
class DatasetAdmin(ReadOnlyAdmin):
    list_display = ["name", "workspace", "agent", "case_count", "archived"]
    list_filter = ["archived", "workspace"]
    search_fields = ["name"]


@admin.register(models.Case)
class CaseAdmin(ReadOnlyAdmin):
    list_display = ["name", "dataset", "revision"]
    list_filter = ["dataset__workspace"]
    search_fields = ["name", "dataset__name"]


@admin.register(models.DatasetVersion)
class DatasetVersionAdmin(ReadOnlyAdmin):
    list_display = ["dataset", "version", "case_count", "created_at"]
    list_filter = ["dataset__workspace"]
    search_fields = ["dataset__name"]


@admin.register(models.Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = [
        "number",
        "workspace",
        "dataset",
        "evaluated_version",
        "status",
        "passed",
        "items",
        "started_by",
        "created_at",
    ]
    # A `submitted` run only scored answers that were made elsewhere. `items`, above, is a run's number of cases.
    list_filter = ["status", "submitted", "workspace"]
    search_fields = [
        "dataset__name",
        "candidate__agent__key",
        "candidate__agent__name",
        "process_version__process__name",
        "started_by",
        "branch",
        "commit",
    ]
    search_help_text = "Search by number, id, dataset, agent, process, branch, commit or the person who started it."
    actions = ["cancel"]

    @admin.action(description="Cancel the selected runs")
    def cancel(self, request: HttpRequest, runs: QuerySet[models.Run]) -> None:
        for run in runs.order_by("id"):
            try:
                cancel_run(self.actor_in(request, run.workspace), run)
            except Conflict as refusal:
                messages.warning(request, f"{run.workspace}: {refusal.message}")
            else:
                messages.success(request, f"{run.workspace}: {run} is cancelled.")


@admin.register(models.Result)
class ResultAdmin(ReadOnlyAdmin):
    list_display = ["run", "name", "outcome"]
    list_filter = ["outcome"]
    search_fields = ["name"]


@admin.register(models.DefaultJudge)
class DefaultJudgeAdmin(ReadOnlyAdmin):
    list_display = ["tenant", "connection", "model"]
    list_filter = ["connection__provider"]
    search_fields = ["tenant__name", "model"]


@admin.register(models.PublishGate)
class PublishGateAdmin(ReadOnlyAdmin):
    # `approved` is the dataset version whose cases someone who may manage gates last approved.
    list_display = ["agent", "dataset", "minimum", "approved"]
    list_filter = ["agent__workspace"]
    search_fields = ["agent__key", "agent__name", "dataset__name"]


@admin.register(models.VersionCase)
class VersionCaseAdmin(ReadOnlyAdmin):
    list_display = ["name", "version", "position"]
    list_filter = ["version__dataset__workspace"]
    search_fields = ["name", "version__dataset__name"]


@admin.register(models.AttemptResult)
class AttemptResultAdmin(ReadOnlyAdmin):
    list_display = ["run", "position", "attempt", "outcome"]
    list_filter = ["outcome"]
    search_fields = ["case__name"]


@admin.register(models.MetricValue)
class MetricValueAdmin(ReadOnlyAdmin):
    list_display = ["run", "position", "metric", "points"]
    list_filter = ["run__workspace"]
    search_fields = ["metric"]


@admin.register(models.PendingCase)
class PendingCaseAdmin(ReadOnlyAdmin):
    # `deaths` counts the robots that died while they held the case.
    list_display = ["run", "position", "attempt", "lease_id", "deaths"]
    list_filter = ["run__workspace"]
    search_fields = ["case__name"]


@admin.register(models.Grouping)
class GroupingAdmin(ReadOnlyAdmin):
    list_display = ["version", "kind", "by", "is_offered"]
    list_filter = ["kind", "version__dataset__workspace"]
    search_fields = ["by", "version__dataset__name"]


@admin.register(models.GroupedFigures)
class GroupedFiguresAdmin(ReadOnlyAdmin):
    list_display = ["run", "grouping", "baseline"]
    list_filter = ["run__workspace"]
    search_fields = ["grouping__by", "run__dataset__name"]


@admin.register(models.Share)
class ShareAdmin(ReadOnlyAdmin):
    list_display = ["run", "lease_id", "slots"]
    list_filter = ["run__workspace"]
    search_fields = ["run__dataset__name"]


@admin.register(models.Suite)
class SuiteAdmin(ReadOnlyAdmin):
    list_display = ["name", "workspace", "dataset", "agent"]
    list_filter = ["workspace"]
    search_fields = ["name"]


@admin.register(models.Schedule)
class ScheduleAdmin(ReadOnlyAdmin):
    list_display = ["dataset", "every_hours", "next_run_at"]
    list_filter = ["dataset__workspace"]
    search_fields = ["dataset__name"]


@admin.register(models.Monitor)
class MonitorAdmin(ReadOnlyAdmin):
    # `is_low` is set while the agent's scores in production are below the monitor's threshold for alerts.
    list_display = ["agent", "enabled", "sample_rate", "is_low"]
    list_filter = ["enabled", "agent__workspace"]
    search_fields = ["agent__key", "agent__name"]


# A Score is a monitor's grade of one production job.
@admin.register(models.Score)
class ScoreAdmin(ReadOnlyAdmin):
    list_display = ["agent", "outcome", "created_at"]
    list_filter = ["outcome"]
    search_fields = ["agent__key", "agent__name"]


@admin.register(models.ReviewItem)
class ReviewItemAdmin(ReadOnlyAdmin):
    list_display = ["id", "workspace", "label", "labelled_by", "labelled_at"]
    list_filter = ["label", "workspace"]
    search_fields = ["result__name", "job__target_name", "case_name", "labelled_by", "note"]


@admin.register(models.SampledCase)
class SampledCaseAdmin(ReadOnlyAdmin):
    list_display = ["run", "draw", "position"]
    list_filter = ["run__workspace"]
    search_fields = ["run__dataset__name"]


@admin.register(models.Diagnosis)
class DiagnosisAdmin(ReadOnlyAdmin):
    list_display = ["id", "run", "model", "status", "cost", "created_at"]
    list_filter = ["status", "workspace"]
    search_fields = ["model", "started_by", "run__dataset__name"]


@admin.register(models.DiagnosedFailure)
class DiagnosedFailureAdmin(ReadOnlyAdmin):
    list_display = ["diagnosis", "job_id", "position", "cause"]
    list_filter = ["was_read"]
    search_fields = ["job__target_name"]


# A Check is an evaluator with all its settings. `of`, on a ReplayRun or an Opinion, is the Check that it belongs to.
@admin.register(models.Check)
class CheckAdmin(ReadOnlyAdmin):
    list_display = ["id", "workspace", "model", "created_at"]
    list_filter = ["workspace"]
    search_fields = ["model"]


@admin.register(models.ReplayRun)
class ReplayRunAdmin(ReadOnlyAdmin):
    list_display = ["of", "answers", "estimate", "max_cost", "cost", "created_at"]
    list_filter = ["of__workspace"]
    search_fields = ["of__model"]


@admin.register(models.Playground)
class PlaygroundAdmin(ReadOnlyAdmin):
    list_display = ["agent", "dataset_version", "started_by", "used_at"]
    list_filter = ["workspace"]
    search_fields = ["agent__key", "started_by"]


@admin.register(models.Variant)
class VariantAdmin(ReadOnlyAdmin):
    list_display = ["playground", "letter", "name"]
    list_filter = ["letter"]
    search_fields = ["name", "playground__agent__key"]


@admin.register(models.VariantAnswer)
class VariantAnswerAdmin(ReadOnlyAdmin):
    list_display = ["playground", "variant", "position", "outcome"]
    list_filter = ["outcome"]
    search_fields = ["playground__agent__key"]


@admin.register(models.Preference)
class PreferenceAdmin(ReadOnlyAdmin):
    list_display = ["candidate", "baseline", "model", "status", "cost", "created_at"]
    list_filter = ["status", "workspace"]
    search_fields = ["model", "started_by", "candidate__dataset__name"]


@admin.register(models.PreferenceCase)
class PreferenceCaseAdmin(ReadOnlyAdmin):
    list_display = ["preference", "position", "outcome", "state"]
    list_filter = ["outcome"]
    search_fields = ["case__name"]


@admin.register(models.Generation)
class GenerationAdmin(ReadOnlyAdmin):
    list_display = ["dataset", "model", "status", "written", "cost", "created_at"]
    list_filter = ["status", "workspace"]
    search_fields = ["dataset__name", "started_by"]


@admin.register(models.GeneratedCase)
class GeneratedCaseAdmin(ReadOnlyAdmin):
    list_display = ["generation", "position", "is_accepted"]
    list_filter = ["is_accepted"]
    search_fields = ["generation__dataset__name"]


@admin.register(models.Optimisation)
class OptimisationAdmin(ReadOnlyAdmin):
    list_display = ["original", "dataset_version", "status", "calls", "cost", "created_at"]
    list_filter = ["status", "workspace"]
    search_fields = ["original__agent__name", "dataset_version__dataset__name", "started_by"]


@admin.register(models.Proposal)
class ProposalAdmin(ReadOnlyAdmin):
    list_display = ["optimisation", "round", "fate", "score"]
    list_filter = ["fate"]
    search_fields = ["optimisation__original__agent__name"]


@admin.register(models.OptimisationTask)
class OptimisationTaskAdmin(ReadOnlyAdmin):
    list_display = ["optimisation", "batch", "kind", "state", "outcome"]
    list_filter = ["kind", "state"]
    search_fields = ["optimisation__original__agent__name"]


@admin.register(models.Tuning)
class TuningAdmin(ReadOnlyAdmin):
    list_display = ["agent", "created_at"]
    list_filter = ["agent__workspace"]
    search_fields = ["agent__name"]


@admin.register(models.Opinion)
class OpinionAdmin(ReadOnlyAdmin):
    list_display = ["of", "item_id", "outcome"]
    list_filter = ["outcome"]
    search_fields = ["of__model"]


# A ReplacedDraft keeps the unpublished edits of a dataset that were replaced when something older was restored.
@admin.register(models.ReplacedDraft)
class ReplacedDraftAdmin(ReadOnlyAdmin):
    list_display = ["dataset", "revision", "case_count", "replaced_by", "created_at"]
    list_filter = ["dataset__workspace"]
    search_fields = ["dataset__name"]


@admin.register(models.ReplacedCase)
class ReplacedCaseAdmin(ReadOnlyAdmin):
    list_display = ["name", "draft"]
    list_filter = ["draft__dataset__workspace"]
    search_fields = ["name", "draft__dataset__name"]


@admin.register(models.Deletion)
class DeletionAdmin(ReadOnlyAdmin):
    list_display = ["subject", "workspace", "requested_by", "status", "created_at"]
    list_filter = ["status", "workspace"]
    search_fields = ["subject", "requested_by"]
