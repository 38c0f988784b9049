"""The rule for the name under which an evaluator's scores are reported, such as "recall@5"."""

import re
from typing import Annotated

from pydantic import AfterValidator

LONGEST_METRIC_NAME = 64
MOST_METRICS = 50  # in one version of a dataset
_WORDS = re.compile(r"\w+([ .@-]\w+)*")


def is_metric_name(name: object) -> bool:
    return isinstance(name, str) and len(name) <= LONGEST_METRIC_NAME and _WORDS.fullmatch(name) is not None


def _checked(name: str) -> str:
    if not is_metric_name(name):
        raise ValueError(
            f"A metric's name has up to {LONGEST_METRIC_NAME} characters: letters, digits and underscores, "
            "with single spaces, dots, hyphens or @ between them"
        )
    return name


MetricName = Annotated[str, AfterValidator(_checked)]
