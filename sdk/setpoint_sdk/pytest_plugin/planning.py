"""Reads the marks of the collected tests."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from setpoint_sdk.json_values import to_json
from setpoint_sdk.pytest_plugin.case import TEST_METRIC
from setpoint_sdk.pytest_plugin.hooks import MARK
from setpoint_sdk.pytest_plugin.messages import Plan, PlannedCase, PlannedEvaluation
from setpoint_sdk.pytest_plugin.names import case_name, function_name, parameters_of, shortened
from setpoint_sdk.redaction import secrets_in
from setpoint_sdk.scorers import Scorer
from setpoint_sdk.source_versions import version_of
from setpoint_sdk.values import JSONObject


@dataclass(frozen=True)
class Settings:
    """The arguments of a mark."""

    name: str
    gate: JSONObject
    scorers: list[Scorer]
    evaluators: list[JSONObject]


SETTINGS = pytest.StashKey[Settings]()


def _mark(
    name: str,
    *,
    gate: Mapping[str, Any] | None = None,
    scorers: Iterable[Callable[..., Any]] = (),
    evaluators: Iterable[Mapping[str, Any]] = (),
) -> Settings:
    if not isinstance(name, str):
        raise TypeError("its first argument is the evaluation's name")
    settings = Settings(name, to_json(dict(gate or {})), list(map(Scorer.of, scorers)), to_json(list(evaluators)))
    names = [TEST_METRIC, *(scorer.name for scorer in settings.scorers)]
    if len(set(names)) < len(names):
        raise ValueError(f"each scorer needs a name of its own, other than “{TEST_METRIC}”")
    return settings


def make_plan(session: pytest.Session, collected: list[pytest.Item], files: dict[Path, str]) -> Plan:
    """`collected` has the deselected tests too."""
    config = session.config
    root = _project_root(config.rootpath)
    plan = Plan(str(root), files={_relative(path, root): outcome for path, outcome in files.items()})
    names_a_test = any("::" in argument for argument in config.args)
    plan.may_lack_tests = names_a_test or bool(config.getoption("lf", False)) or "failed" in files.values()

    selected = set(session.items)
    marked = _read_marks(list(dict.fromkeys([*collected, *session.items])), plan)
    version_of_function = cache(version_of)
    for item, name in _distinct_names(marked, plan).items():
        settings = item.stash[SETTINGS]
        evaluation = plan.evaluations.setdefault(settings.name, PlannedEvaluation(settings.gate))
        evaluation.gate = evaluation.gate or settings.gate
        if settings.gate and settings.gate != evaluation.gate:
            plan.problems.append(f"The marks of {settings.name} have different gates. State the gate once.")
        if item not in selected:
            evaluation.is_filtered = True
            continue
        plan.cases[item.nodeid] = PlannedCase(
            name=name,
            evaluation=settings.name,
            file=_relative(item.path, root),
            function=function_name(item),
            version=version_of_function(item.function) if isinstance(item, pytest.Function) else "1",
            parameters={key: _shown(value) for key, value in parameters_of(item).items()},
            evaluators=[*(scorer.spec() for scorer in settings.scorers), *settings.evaluators],
        )
    running = {case.evaluation for case in plan.cases.values()}
    plan.evaluations = {name: evaluation for name, evaluation in plan.evaluations.items() if name in running}
    return plan


def _read_marks(items: list[pytest.Item], plan: Plan) -> list[pytest.Item]:
    """Returns the tests that have a valid mark, after giving each its `SETTINGS`."""
    marked = []
    by_mark: dict[int, Settings] = {}  # all cases of a function share its mark
    for item in items:
        mark = item.get_closest_marker(MARK)
        if mark is None:
            continue
        try:
            item.stash[SETTINGS] = by_mark.get(id(mark)) or _mark(*mark.args, **mark.kwargs)
        except (TypeError, ValueError) as error:
            reason = str(error).removeprefix("_mark() ").rstrip(".")
            plan.problems.append(f"The mark of {function_name(item)} in {item.path.name} is wrong: {reason}.")
            continue
        by_mark[id(mark)] = item.stash[SETTINGS]
        marked.append(item)
    return marked


def _distinct_names(items: list[pytest.Item], plan: Plan) -> dict[pytest.Item, str]:
    names = {}
    secrets = secrets_in(os.environ)
    counts = Counter[tuple[str, str]]()
    files: dict[tuple[str, str], Path] = {}
    for item in items:
        evaluation = item.stash[SETTINGS].name
        first_file = files.setdefault((evaluation, function_name(item)), item.path)
        if first_file != item.path:
            both = f"{first_file.name} and {item.path.name}"
            plan.problems.append(f"{both} both have a test {function_name(item)} for {evaluation}. Rename one.")
        name = case_name(item, secrets)
        counts[evaluation, name] += 1
        count = counts[evaluation, name]
        names[item] = name if count == 1 else shortened(f"{name} ({count})")
    return names


def _shown(value: object) -> object:
    try:
        return to_json(value)
    except Exception:  # a user's own class may raise anything while it is converted
        return f"<{type(value).__name__}>"


def _project_root(rootpath: Path) -> Path:
    """Without a configuration file, pytest's own root depends on where it is started."""
    return next((folder for folder in [rootpath, *rootpath.parents] if (folder / ".git").exists()), rootpath)


def _relative(path: Path, root: Path) -> str:
    return Path(os.path.relpath(path, root)).as_posix()
