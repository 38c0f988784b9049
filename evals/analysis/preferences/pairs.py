"""Lines up the answers of two runs, and settles the cases that need no judge."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import NamedTuple
from uuid import UUID

from evals.datasets.models import QUESTION, VersionCase
from evals.evaluators.preference import TwoAnswers
from evals.evaluators.scoring.preferences import State, state_before_judging
from evals.judges.samples import sample_of
from evals.runs.models import Run
from evals.runs.results.models import attempts_of
from orchestrator.jobs.erased import is_erased
from orchestrator.jobs.models import Job
from orchestrator.text import jsontext

CASES_AT_ONCE = 500


class Answer(NamedTuple):
    case_id: int
    case_digest: str
    position: int
    job_id: UUID | None
    outcome: str
    output_digest: str


class Pair(NamedTuple):
    baseline: Answer
    candidate: Answer
    state: State


@dataclass(frozen=True)
class Pairs:
    drawn: list[Pair]  # in the order in which they are judged
    is_a_sample: bool
    left_out: int


def pair_answers(baseline: Run, candidate: Run, sample: int | None) -> Pairs:
    """The cases that both runs were asked alike, in an order that is random but always the same.

    So a sample cannot be drawn again until it suits, and judging that stops early has seen a fair share of the cases.
    """
    before = _first_answers(baseline)
    now = _first_answers(candidate)
    in_both = [name for name in now if name in before]
    edited = [name for name in in_both if before[name].case_digest != now[name].case_digest]
    asked_otherwise = set(_asked_otherwise(baseline, candidate, edited))
    names = sorted((name for name in in_both if name not in asked_otherwise), key=_lot_of)
    with_turns = candidate.dataset_version.cases.exclude(turns=[], simulate__isnull=True)
    conversations = set(with_turns.values_list("name", flat=True))
    drawn = []
    for name in names[:sample]:
        state = state_before_judging(
            baseline_answered=before[name].outcome != "error",
            candidate_answered=now[name].outcome != "error",
            # The digest is of the last answer alone. A robot compares a conversation's earlier answers too.
            are_identical=before[name].output_digest == now[name].output_digest and name not in conversations,
        )
        drawn.append(Pair(before[name], now[name], state))
    return Pairs(drawn, is_a_sample=len(drawn) < len(names), left_out=len(before | now) - len(names))


def _first_answers(run: Run) -> dict[str, Answer]:
    """Each case's first attempt. A result's own job would not do: it is chosen by how the attempts were graded."""
    columns = ("case", "case__digest", "position", "job", "outcome", "output_digest")
    rows = attempts_of(run).filter(attempt=1).values_list("case__name", *columns)
    return {row[0]: Answer(*row[1:]) for row in rows}


def _asked_otherwise(baseline: Run, candidate: Run, names: list[str]) -> Iterator[str]:
    for start in range(0, len(names), CASES_AT_ONCE):
        batch = names[start : start + CASES_AT_ONCE]
        before = _what_was_asked(baseline, batch)
        now = _what_was_asked(candidate, batch)
        yield from (name for name in batch if before[name] != now[name])


def _what_was_asked(run: Run, names: list[str]) -> dict[str, str]:
    rows = run.dataset_version.cases.filter(name__in=names).values_list("name", *QUESTION)
    return {row[0]: jsontext.dumps(list(row[1:])) for row in rows}


def _lot_of(name: str) -> bytes:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()


def answers_to_judge(case: VersionCase, job_a: Job, job_b: Job) -> TwoAnswers | State:
    """What the judge is to be shown, or the case's state if their content shows that there is nothing to ask."""
    if any(is_erased(inputs) for inputs in (case.inputs, job_a.inputs, job_b.inputs)):
        return State.ERASED
    answers = TwoAnswers.of(*(sample_of(job, case.expected, case.metadata) for job in (job_a, job_b)))
    return State.IDENTICAL if answers.are_identical else answers
