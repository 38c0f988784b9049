"""Takes down a pull request's earlier verdicts before pytest loads any of the project's code.

If that code cannot be imported, no evaluation's name is ever known. So comments also say which command wrote them.
"""

import os
from argparse import Namespace
from pathlib import Path

import pytest

SOURCE = pytest.StashKey[str]()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if not options.setpoint_pr_comment or options.setpoint_off or "PYTEST_XDIST_WORKER" in os.environ:
        return
    from setpoint_sdk.pr_comments import PullRequestComment

    source = _selection(options, early_config.invocation_params.dir)
    early_config.stash[SOURCE] = source
    PullRequestComment(source=source).begin()


def _selection(options: Namespace, folder: Path) -> str:
    """Names the tests that the command selects, in the same way in every checkout."""
    from setpoint_sdk.git import path_in_repository

    words = [path_in_repository(folder / "pytest"), *options.file_or_dir, options.markexpr, options.keyword]
    return " ".join(filter(None, words))
