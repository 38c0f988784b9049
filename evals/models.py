from evals.datasets.models import Case, Dataset, DatasetVersion, VersionCase
from evals.judges.models import DefaultJudge
from evals.runs.models import PendingCase, Result, Run, Share

__all__ = ["Case", "Dataset", "DatasetVersion", "DefaultJudge", "PendingCase", "Result", "Run", "Share", "VersionCase"]
