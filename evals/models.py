"""Imports the models of each folder, so that Django finds them."""

from evals.analysis.preferences.models import Preference, PreferenceCase
from evals.datasets.groupings.models import Grouping
from evals.datasets.models import Case, Dataset, DatasetVersion, ReplacedCase, ReplacedDraft, VersionCase
from evals.deleting.models import Deletion
from evals.gates.models import PublishGate, Tuning
from evals.generating.models import GeneratedCase, Generation
from evals.judges.models import DefaultJudge
from evals.optimising.models import Optimisation, OptimisationTask, Proposal
from evals.playground.models import Playground, Variant, VariantAnswer
from evals.production.monitoring.models import Monitor, Score
from evals.production.schedules.models import Schedule
from evals.review.agreement.models import Check, Opinion, ReplayRun
from evals.review.diagnoses.models import DiagnosedFailure, Diagnosis
from evals.review.models import ReviewItem
from evals.review.samples.models import SampledCase
from evals.runs.models import PendingCase, Run, Share
from evals.runs.results.models import AttemptResult, MetricValue, Result
from evals.runs.slices.models import GroupedFigures
from evals.runs.suites.models import Suite

__all__ = [
    "AttemptResult",
    "Case",
    "Check",
    "Dataset",
    "DatasetVersion",
    "DefaultJudge",
    "Deletion",
    "DiagnosedFailure",
    "Diagnosis",
    "GeneratedCase",
    "Generation",
    "GroupedFigures",
    "Grouping",
    "MetricValue",
    "Monitor",
    "Opinion",
    "Optimisation",
    "OptimisationTask",
    "PendingCase",
    "Playground",
    "Preference",
    "PreferenceCase",
    "Proposal",
    "PublishGate",
    "ReplacedCase",
    "ReplacedDraft",
    "ReplayRun",
    "Result",
    "ReviewItem",
    "Run",
    "SampledCase",
    "Schedule",
    "Score",
    "Share",
    "Suite",
    "Tuning",
    "Variant",
    "VariantAnswer",
    "VersionCase",
]
