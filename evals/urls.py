from django.urls import path

import orchestrator.api.converters  # noqa: F401  (registers them)
from evals.datasets import api as datasets_api
from evals.datasets import views as datasets
from evals.runs import api as runs_api
from evals.runs import views as runs

DATASET = "evaluations/datasets/<uuid:dataset_id>"
RUN = "evaluations/runs/<uuid:run_id>"

pages = [
    path("evaluations", datasets.datasets, name="evaluations"),
    path(DATASET, datasets.items, name="dataset"),
    path(f"{DATASET}/runs", datasets.runs, name="dataset-runs"),
    path(f"{DATASET}/runs/new", runs.start, name="run-new"),
    path(f"{DATASET}/versions", datasets.history, name="dataset-versions"),
    path("evaluations/runs", runs.runs, name="runs"),
    path(RUN, runs.run, name="run"),
    path(f"{RUN}/cancel", runs.cancel, name="run-cancel"),
    path(f"{RUN}/resume", runs.resume, name="run-resume"),
]

api = [
    path("evaluations/datasets", datasets_api.DatasetsAPI.as_view()),
    path(DATASET, datasets_api.DatasetAPI.as_view()),
    path(f"{DATASET}/items", datasets_api.ItemsAPI.as_view()),
    path(f"{DATASET}/items/<uuid:case_id>", datasets_api.ItemAPI.as_view()),
    path(f"{DATASET}/versions", datasets_api.VersionsAPI.as_view()),
    path(f"{DATASET}/versions/<int:version>", datasets_api.VersionAPI.as_view()),
    path(f"{DATASET}/versions/<int:version>/items", datasets_api.VersionItemsAPI.as_view()),
    path(f"{DATASET}/runs", runs_api.DatasetRunsAPI.as_view()),
    path("agents/<key:key>/candidates/<uuid:candidate_id>/evaluations", runs_api.CandidateEvaluationsAPI.as_view()),
    path("evaluations/runs", runs_api.RunsAPI.as_view()),
    path(RUN, runs_api.RunAPI.as_view()),
    path(f"{RUN}/results", runs_api.ResultsAPI.as_view()),
    path(f"{RUN}/cancel", runs_api.RunCancelAPI.as_view()),
    path(f"{RUN}/resume", runs_api.RunResumeAPI.as_view()),
]
