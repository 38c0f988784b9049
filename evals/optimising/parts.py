"""Splits a dataset's cases three ways.

A case's part follows from what it asks, and from nothing else. So it is the same in every version, every copy and every
optimisation. Of duplicates only one is used, so that they are never on two sides.
"""

from dataclasses import dataclass

from evals.datasets.fingerprints import KnownCase, known_cases
from evals.datasets.models import DatasetVersion
from orchestrator.errors import Conflict

FEWEST_TO_LEARN_FROM = 5
FEWEST_TO_CHOOSE_BY = 5
FEWEST_HELD_OUT = 10  # a paired test needs six changed cases to show anything
FEWEST_CASES = FEWEST_TO_LEARN_FROM + FEWEST_TO_CHOOSE_BY + FEWEST_HELD_OUT
MOST_TO_LEARN_FROM = 300
MOST_TO_CHOOSE_BY = 50  # each promising proposal is tried on all of these
MOST_HELD_OUT = 200
USUALLY_ENOUGH = 50


@dataclass(frozen=True)
class Parts:
    learning: list[KnownCase]  # the proposing model is shown these
    validation: list[KnownCase]  # their scores choose between proposals
    held_out: list[KnownCase]  # only the original and the final choice are tried on these
    seen: set[int]  # the fingerprints of the first two parts' cases, and of their duplicates


def split(version: DatasetVersion, prompt: str | None) -> Parts:
    """Raises Conflict if a part is too small. Of cases that give the agent the same request, the first is used."""
    distinct: dict[str, KnownCase] = {}
    cases = list(known_cases(version, prompt))
    for case in cases:
        distinct.setdefault(case.request, case)
    in_order = sorted(distinct.values(), key=lambda case: case.fingerprint)
    learning, validation, held_out = ([case for case in in_order if case.fingerprint % 3 == n] for n in range(3))
    if len(learning) < FEWEST_TO_LEARN_FROM or len(validation) < FEWEST_TO_CHOOSE_BY or len(held_out) < FEWEST_HELD_OUT:
        raise Conflict(
            f"{version} is too small to optimise on. Its distinct cases give {len(learning):,} to learn from, "
            f"{len(validation):,} to choose by and {len(held_out):,} to hold out, and it takes at least "
            f"{FEWEST_TO_LEARN_FROM}, {FEWEST_TO_CHOOSE_BY} and {FEWEST_HELD_OUT}. "
            f"{USUALLY_ENOUGH} cases are usually enough, if they differ in what the agent's prompt uses.",
            code="dataset_too_small",
        )
    learning = learning[:MOST_TO_LEARN_FROM]
    validation = validation[:MOST_TO_CHOOSE_BY]
    seen_requests = {case.request for case in [*learning, *validation]}
    seen = {case.fingerprint for case in cases if case.request in seen_requests}
    return Parts(learning, validation, held_out[:MOST_HELD_OUT], seen)
