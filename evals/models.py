from evals.datasets.models import Case, Dataset, DatasetVersion, VersionCase
from evals.gates.models import PublishGate
from evals.judges.models import DefaultJudge
from evals.results.models import AttemptResult, Result
from evals.runs.models import PendingCase, Run, Share
from evals.suites.models import Suite

__all__ = [
    "AttemptResult",
    "Case",
    "Dataset",
    "DatasetVersion",
    "DefaultJudge",
    "PendingCase",
    "PublishGate",
    "Result",
    "Run",
    "Share",
    "Suite",
    "VersionCase",
]
