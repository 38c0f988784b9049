from evals.datasets.models import Case, Dataset, DatasetVersion, VersionCase
from evals.runs.models import PendingCase, Result, Run, Share

__all__ = ["Case", "Dataset", "DatasetVersion", "PendingCase", "Result", "Run", "Share", "VersionCase"]
