"""The routes of the `evals` app.

`setpoint/urls.py` puts `pages` and `api` under a workspace's path, and `tenant_api` under that of a tenant, which is
the organization to which workspaces belong.
"""

from django.urls import path

import orchestrator.web.api.converters  # noqa: F401  (importing it registers the path converters)
from evals.api import agreement as agreement_api
from evals.api import bindings as bindings_api
from evals.api import cases as cases_api
from evals.api import choice as choice_api
from evals.api import compare as compare_api
from evals.api import datasets as datasets_api
from evals.api import deletions as deletions_api
from evals.api import diagnoses as diagnoses_api
from evals.api import evaluators as evaluators_api
from evals.api import feedback as feedback_api
from evals.api import generations as generations_api
from evals.api import imports as imports_api
from evals.api import judges as judges_api
from evals.api import monitoring as monitoring_api
from evals.api import optimisations as optimisations_api
from evals.api import playgrounds as playgrounds_api
from evals.api import preferences as preferences_api
from evals.api import reports as reports_api
from evals.api import results as results_api
from evals.api import review as review_api
from evals.api import runs as runs_api
from evals.api import schedules as schedules_api
from evals.api import slices as slices_api
from evals.api import submissions as submissions_api
from evals.api import submitted_traces as submitted_traces_api
from evals.api import suites as suites_api
from evals.api import summaries as summaries_api
from evals.pages import (
    agreement,
    choice,
    compare,
    deletions,
    diagnoses,
    feedback,
    gates,
    generations,
    judges,
    monitoring,
    optimisations,
    preferences,
    review,
    schedules,
    trends,
)
from evals.pages.datasets import binding as bindings
from evals.pages.datasets import views as datasets
from evals.pages.editor import capture
from evals.pages.editor import views as editor
from evals.pages.imports import views as imports
from evals.pages.playground import views as playground
from evals.pages.runs import export as run_export
from evals.pages.runs import results, slices, tabs
from evals.pages.runs import views as runs

DATASET = "evaluations/datasets/<uuid:dataset_id>"
DIAGNOSIS = "evaluations/diagnoses/<uuid:diagnosis_id>"
PLAYGROUND = "evaluations/playgrounds/<uuid:playground_id>"
RUN = "evaluations/runs/<uuid:run_id>"
GENERATION = "evaluations/generations/<uuid:generation_id>"
OPTIMISATION = "evaluations/optimisations/<uuid:optimisation_id>"
PREFERENCE = "evaluations/preferences/<uuid:preference_id>"
CHECK = "review/checks/<uuid:check_id>"

pages = [
    path("evaluations", datasets.datasets, name="evaluations"),
    path("evaluations/datasets/new", datasets.new, name="dataset-new"),
    path("evaluations/capture", capture.add_to_eval_set, name="capture"),
    path("settings/judge", judges.judge, name="judge"),
    path(DATASET, editor.items, name="dataset"),
    path(f"{DATASET}/details", datasets.settings, name="dataset-settings"),
    path(f"{DATASET}/evaluators", editor.scoring, name="dataset-scoring"),
    path(f"{DATASET}/invocation", bindings.invocation, name="dataset-invocation"),
    path(f"{DATASET}/cases/new", editor.new_case, name="case-new"),
    path(f"{DATASET}/cases/actions", editor.act_on_selection, name="cases-actions"),
    path(f"{DATASET}/cases/<uuid:case_id>", editor.case, name="case"),
    path(f"{DATASET}/cases/<uuid:case_id>/actions", editor.act_on_case, name="case-actions"),
    path(f"{DATASET}/import", imports.import_file, name="dataset-import"),
    path(f"{DATASET}/export", imports.export, name="dataset-export"),
    path(f"{DATASET}/publish", datasets.publish, name="dataset-publish"),
    path(f"{DATASET}/changes", datasets.draft_changes, name="dataset-changes"),
    path(f"{DATASET}/versions/<int:version>", datasets.version, name="dataset-version"),
    path(f"{DATASET}/versions/<int:version>/cases", datasets.version_cases, name="dataset-version-cases"),
    path(f"{DATASET}/drafts/<int:revision>/restore", datasets.restore_draft, name="dataset-draft-restore"),
    path(f"{DATASET}/runs", runs.of_dataset, name="dataset-runs"),
    path(f"{DATASET}/runs/new", runs.start, name="run-new"),
    path(f"{DATASET}/versions", datasets.history, name="dataset-versions"),
    path("evaluations/runs", runs.runs, name="runs"),
    path(RUN, results.run, name="run"),
    path(f"{RUN}/compare", compare.of_run, name="run-compare"),
    path(f"{RUN}/slices", slices.slices, name="run-slices"),
    path(f"{RUN}/classes", slices.classes, name="run-classes"),
    path(f"{RUN}/tabs/<slug:tab>", tabs.tab, name="run-tab"),
    path(f"{RUN}/export", run_export.export, name="run-export"),
    path(f"{RUN}/retry", runs.retry, name="run-retry"),
    path(f"{RUN}/rescore", runs.rescore, name="run-rescore"),
    path(f"{DATASET}/trends", trends.trends, name="dataset-trends"),
    path(f"{DATASET}/history", results.history, name="case-history"),
    path("evaluations/compare", compare.compare, name="compare"),
    path("evaluations/choice", choice.choose, name="choice"),
    path(f"{DATASET}/generate", generations.new, name="generation-new"),
    path(GENERATION, generations.generation, name="generation"),
    path(f"{GENERATION}/cancel", generations.cancel, name="generation-cancel"),
    path(f"{GENERATION}/discard", generations.discard, name="generation-discard"),
    path("agents/<key:key>/optimise", optimisations.new, name="optimisation-new"),
    path(OPTIMISATION, optimisations.optimisation, name="optimisation"),
    path(f"{OPTIMISATION}/cancel", optimisations.cancel, name="optimisation-cancel"),
    path(f"{OPTIMISATION}/resume", optimisations.resume, name="optimisation-resume"),
    path("evaluations/preferences/new", preferences.new, name="preference-new"),
    path(PREFERENCE, preferences.preference, name="preference"),
    path(f"{PREFERENCE}/cancel", preferences.cancel, name="preference-cancel"),
    path(f"{PREFERENCE}/resume", preferences.resume, name="preference-resume"),
    path("agents/<key:key>/playground", playground.of_agent, name="agent-playground"),
    path("evaluations/playgrounds/new", playground.new, name="playground-new"),
    path(PLAYGROUND, playground.playground, name="playground"),
    path(f"{PLAYGROUND}/preview", playground.preview, name="playground-preview"),
    path(f"{PLAYGROUND}/stop", playground.stop, name="playground-stop"),
    path(f"{PLAYGROUND}/delete", playground.delete, name="playground-delete"),
    path("agents/<key:key>/gate", gates.gate, name="gate"),
    path(f"{RUN}/cancel", runs.cancel, name="run-cancel"),
    path(f"{RUN}/resume", runs.resume, name="run-resume"),
    path(f"{DATASET}/schedule", schedules.schedule, name="dataset-schedule"),
    path("agents/<key:key>/production", monitoring.production, name="agent-production"),
    path("agents/<key:key>/monitor", monitoring.monitor, name="agent-monitor"),
    path("agent-runs/feedback", feedback.feedback, name="feedback"),
    path("review", review.queue, name="review"),
    path("review/items", review.from_jobs, name="review-jobs"),
    path("review/items/remove", review.remove, name="review-remove"),
    path("review/items/<uuid:item_id>", review.item, name="review-item"),
    path(f"{RUN}/review", review.from_run, name="run-review"),
    path(f"{RUN}/diagnose", diagnoses.new_of_run, name="run-diagnose"),
    path("evaluations/diagnoses/new", diagnoses.new_of_traces, name="diagnosis-new"),
    path(DIAGNOSIS, diagnoses.diagnosis, name="diagnosis"),
    path(f"{DIAGNOSIS}/cancel", diagnoses.cancel, name="diagnosis-cancel"),
    path(f"{DIAGNOSIS}/resume", diagnoses.resume, name="diagnosis-resume"),
    path("review/checks", agreement.checks, name="checks"),
    path(CHECK, agreement.check, name="check"),
    path(f"{CHECK}/replay", agreement.replay, name="check-replay"),
    path("settings/deletions", deletions.deletions, name="deletions"),
    path("settings/deletions/new", deletions.confirm, name="deletion-new"),
]

api = [
    path("evaluations/datasets", datasets_api.DatasetsAPI.as_view()),
    path(DATASET, datasets_api.DatasetAPI.as_view()),
    path(f"{DATASET}/items", cases_api.ItemsAPI.as_view()),
    path(f"{DATASET}/items/<uuid:case_id>", cases_api.ItemAPI.as_view()),
    path(f"{DATASET}/items/<uuid:case_id>/duplicate", cases_api.ItemDuplicateAPI.as_view()),
    path(f"{DATASET}/items/<uuid:case_id>/move", cases_api.ItemMoveAPI.as_view()),
    path(f"{DATASET}/items/delete", cases_api.ItemsDeleteAPI.as_view()),
    path(f"{DATASET}/items/tag", cases_api.ItemsTagAPI.as_view()),
    path(f"{DATASET}/profile", bindings_api.ProfileAPI.as_view()),
    path(f"{DATASET}/repin", bindings_api.RepinAPI.as_view()),
    path(f"{DATASET}/captures", cases_api.CaptureAPI.as_view()),
    path(f"{DATASET}/import", imports_api.ImportAPI.as_view()),
    path(f"{DATASET}/export", imports_api.ExportAPI.as_view()),
    path(f"{DATASET}/changes", datasets_api.DraftChangesAPI.as_view()),
    path(f"{DATASET}/versions/<int:version>/changes", datasets_api.VersionChangesAPI.as_view()),
    path(f"{DATASET}/versions/<int:version>/restore", datasets_api.VersionRestoreAPI.as_view()),
    path(f"{DATASET}/drafts", datasets_api.ReplacedDraftsAPI.as_view()),
    path(f"{DATASET}/drafts/<int:revision>/restore", datasets_api.ReplacedDraftRestoreAPI.as_view()),
    path("evaluations/evaluators", evaluators_api.EvaluatorTypesAPI.as_view()),
    path("evaluations/evaluators/try", evaluators_api.EvaluatorTrialAPI.as_view()),
    path(f"{DATASET}/versions", datasets_api.VersionsAPI.as_view()),
    path(f"{DATASET}/versions/<int:version>", datasets_api.VersionAPI.as_view()),
    path(f"{DATASET}/versions/<int:version>/items", cases_api.VersionItemsAPI.as_view()),
    path(f"{DATASET}/runs", runs_api.DatasetRunsAPI.as_view()),
    path("agents/<key:key>/candidates/<uuid:candidate_id>/evaluations", runs_api.CandidateEvaluationsAPI.as_view()),
    path("evaluations/runs", runs_api.RunsAPI.as_view()),
    path("evaluations/run", runs_api.ProcessEvaluationAPI.as_view()),
    path(f"{RUN}/slices", slices_api.SlicesAPI.as_view()),
    path(f"{RUN}/classes", slices_api.ClassesAPI.as_view()),
    path(f"{RUN}/metrics", results_api.MetricsAPI.as_view()),
    path("evaluations/traces/read", submitted_traces_api.TraceReadingAPI.as_view()),
    path("evaluations/suites", suites_api.SuitesAPI.as_view()),
    path("evaluations/suites/check", suites_api.SuiteCheckAPI.as_view()),
    path(f"{DATASET}/submissions", submissions_api.SubmissionsAPI.as_view()),
    path(f"{DATASET}/submissions/check", submissions_api.SubmissionCheckAPI.as_view()),
    path(f"{DATASET}/recordings", submissions_api.RecordingsAPI.as_view()),
    path(f"{RUN}/outputs", submissions_api.RunOutputsAPI.as_view()),
    path(f"{RUN}/finish", submissions_api.RunFinishAPI.as_view()),
    path(f"{RUN}/export", reports_api.RunExportAPI.as_view()),
    path(f"{RUN}/summary", summaries_api.RunSummaryAPI.as_view()),
    path(RUN, runs_api.RunAPI.as_view()),
    path(f"{RUN}/results", results_api.ResultsAPI.as_view()),
    path(f"{RUN}/results/<int:position>/attempts", results_api.AttemptsAPI.as_view()),
    path(f"{RUN}/retry", runs_api.RunRetryAPI.as_view()),
    path(f"{RUN}/rescore", runs_api.RunRescoreAPI.as_view()),
    path(f"{DATASET}/history", results_api.CaseHistoryAPI.as_view()),
    path(f"{DATASET}/comparisons", compare_api.ComparisonsAPI.as_view()),
    path("evaluations/compare", compare_api.CompareAPI.as_view()),
    path("evaluations/compare/summary", summaries_api.CompareSummaryAPI.as_view()),
    path("evaluations/choice", choice_api.ChoiceAPI.as_view()),
    path("evaluations/choice/summary", summaries_api.ChoiceSummaryAPI.as_view()),
    path("evaluations/generations", generations_api.GenerationsAPI.as_view()),
    path(GENERATION, generations_api.GenerationAPI.as_view()),
    path(f"{GENERATION}/cases", generations_api.GeneratedCasesAPI.as_view()),
    path(f"{GENERATION}/accept", generations_api.GenerationAcceptAPI.as_view()),
    path(f"{GENERATION}/cancel", generations_api.GenerationCancelAPI.as_view()),
    path("evaluations/optimisations", optimisations_api.OptimisationsAPI.as_view()),
    path(OPTIMISATION, optimisations_api.OptimisationAPI.as_view()),
    path(f"{OPTIMISATION}/proposals", optimisations_api.ProposalsAPI.as_view()),
    path(f"{OPTIMISATION}/cancel", optimisations_api.OptimisationCancelAPI.as_view()),
    path(f"{OPTIMISATION}/resume", optimisations_api.OptimisationResumeAPI.as_view()),
    path("evaluations/preferences", preferences_api.PreferencesAPI.as_view()),
    path("evaluations/preferences/estimate", preferences_api.PreferenceEstimateAPI.as_view()),
    path(PREFERENCE, preferences_api.PreferenceAPI.as_view()),
    path(f"{PREFERENCE}/cases", preferences_api.PreferenceCasesAPI.as_view()),
    path(f"{PREFERENCE}/cancel", preferences_api.PreferenceCancelAPI.as_view()),
    path(f"{PREFERENCE}/resume", preferences_api.PreferenceResumeAPI.as_view()),
    path(f"{RUN}/cancel", runs_api.RunCancelAPI.as_view()),
    path(f"{RUN}/resume", runs_api.RunResumeAPI.as_view()),
    path(f"{DATASET}/schedule", schedules_api.ScheduleAPI.as_view()),
    path("agents/<key:key>/monitor", monitoring_api.MonitorAPI.as_view()),
    path("agents/<key:key>/scores", monitoring_api.ScoresAPI.as_view()),
    path("agents/<key:key>/production", monitoring_api.ProductionAPI.as_view()),
    path("evaluations/playgrounds", playgrounds_api.PlaygroundsAPI.as_view()),
    path(PLAYGROUND, playgrounds_api.PlaygroundAPI.as_view()),
    path(f"{PLAYGROUND}/estimate", playgrounds_api.PlaygroundEstimateAPI.as_view()),
    path(f"{PLAYGROUND}/run", playgrounds_api.PlaygroundRunAPI.as_view()),
    path(f"{PLAYGROUND}/stop", playgrounds_api.PlaygroundStopAPI.as_view()),
    path(f"{PLAYGROUND}/answers", playgrounds_api.PlaygroundAnswersAPI.as_view()),
    path(f"{PLAYGROUND}/choice", playgrounds_api.PlaygroundChoiceAPI.as_view()),
    path(f"{PLAYGROUND}/summary", playgrounds_api.PlaygroundSummaryAPI.as_view()),
    path(f"{PLAYGROUND}/variants/<uuid:variant_id>/save", playgrounds_api.VariantSaveAPI.as_view()),
    path(f"{PLAYGROUND}/variants/<uuid:variant_id>/run", playgrounds_api.VariantRunAPI.as_view()),
    path("review/items", review_api.ReviewItemsAPI.as_view()),
    path("review/items/remove", review_api.RemoveReviewItemsAPI.as_view()),
    path("feedback/over-time", feedback_api.FeedbackOverTimeAPI.as_view()),
    path("review/feedback", feedback_api.ReviewNegativeFeedbackAPI.as_view()),
    path("review/next", review_api.NextReviewItemAPI.as_view()),
    path("review/items/<uuid:item_id>", review_api.ReviewItemAPI.as_view()),
    path(f"{RUN}/review", review_api.RunReviewAPI.as_view()),
    path(f"{RUN}/labels", review_api.RunLabelsAPI.as_view()),
    path(f"{RUN}/corrected", review_api.RunCorrectionAPI.as_view()),
    path("evaluations/diagnoses", diagnoses_api.DiagnosesAPI.as_view()),
    path(DIAGNOSIS, diagnoses_api.DiagnosisAPI.as_view()),
    path(f"{DIAGNOSIS}/failures", diagnoses_api.DiagnosedFailuresAPI.as_view()),
    path(f"{DIAGNOSIS}/cancel", diagnoses_api.DiagnosisCancelAPI.as_view()),
    path(f"{DIAGNOSIS}/resume", diagnoses_api.DiagnosisResumeAPI.as_view()),
    path("review/checks", agreement_api.ChecksAPI.as_view()),
    path(CHECK, agreement_api.CheckAPI.as_view()),
    path(f"{CHECK}/disagreements", agreement_api.DisagreementsAPI.as_view()),
    path(f"{CHECK}/replay", agreement_api.ReplayAPI.as_view()),
    path(f"{CHECK}/replay/estimate", agreement_api.ReplayEstimateAPI.as_view()),
    path(f"{CHECK}/adopt", agreement_api.AdoptAPI.as_view()),
    path("traces/<trace:trace_id>", deletions_api.TraceAPI.as_view()),
    path("deletions", deletions_api.DeletionsAPI.as_view()),
    path("deletions/preview", deletions_api.DeletionPreviewAPI.as_view()),
    path("deletions/<uuid:deletion_id>", deletions_api.DeletionAPI.as_view()),
]

tenant_api = [path("settings", judges_api.OrganizationSettingsAPI.as_view())]
