"""Checks the parts of a suite that a client knows before it has its cases, as pytest does before its tests have run."""

from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from pydantic import Field

from evals.evaluators.registry import Spec
from evals.runs.git.checkout import Checkout
from evals.runs.options import SuiteGate
from evals.runs.suites.baselines import suite_baseline
from evals.runs.suites.models import Suite
from orchestrator.access.workspaces.models import Member
from orchestrator.schemas import Schema, Slug

MOST_EVALUATORS = 20_000  # since each case may have its own


class SuiteOutline(Schema):
    name: Annotated[Slug, Field(max_length=70)]
    gate: SuiteGate = Field(default_factory=SuiteGate)
    evaluators: list[Spec] = Field([], max_length=MOST_EVALUATORS, description="Of the suite, or of any of its cases.")
    git: Checkout | None = Field(None, description="The checkout that it will be run from.")


@dataclass(frozen=True)
class KnownSuite:
    dataset_id: UUID | None = None
    newest_version: int | None = None
    baseline_version: int | None = None


def find_suite(actor: Member, outline: SuiteOutline) -> KnownSuite:
    """The newest version may be any branch's. That of the baseline has the cases which this checkout started from."""
    suite = actor.rows(Suite).filter(name=outline.name).first()
    if suite is None or suite.dataset.newest is None:
        return KnownSuite()
    baseline = suite_baseline(suite.dataset, outline.git, has_limits=bool(outline.gate.baseline_limits)).run
    baseline_version = baseline.dataset_version.version if baseline else None
    return KnownSuite(suite.dataset_id, suite.dataset.newest.version, baseline_version)
