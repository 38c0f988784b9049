import importlib.util
import itertools
from functools import partial

import pytest

from setpoint_sdk import scorer


@pytest.fixture
def version_in(tmp_path):
    numbers = itertools.count()

    def load(source):
        path = tmp_path / f"scorers_{next(numbers)}.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return scorer(module.short, name="short").version

    return load


def test_comments_and_layout_do_not_change_a_version(version_in):
    plain = version_in("def short(output):\n    return len(output) < 5\n")
    assert version_in("\n\ndef short( output ):\n    # Why.\n    return (len(output) < 5)\n") == plain


@pytest.mark.parametrize(
    "source",
    [
        "def short(output):\n    return len(output) < %d",
        "MOST = %d\ndef short(output):\n    return len(output) < MOST",
        "MOST = %d\ndef short(output):\n    return all(len(word) < MOST for word in output)",
        "def most():\n    return %d\ndef short(output):\n    return len(output) < most() or short(output[1:])",
        "short = lambda output: len(output) < %d",
        "def make(most):\n  def short(output):\n    return len(output) < most\n  return short\nshort = make(%d)",
        "import functools\nshort = functools.partial(lambda output, most: len(output) < most, most=%d)",
        "class Short:\n    def __call__(self, output):\n        return self.most\nshort = Short()\nshort.most = %d",
        "exec('def short(output): return len(output) < %d')",
    ],
)
def test_a_version_follows_the_code_and_its_settings(version_in, source):
    assert version_in(source % 5) == version_in(source % 5) != version_in(source % 6)


def test_what_a_scorer_remembers_does_not_change_its_version():
    calls = 0
    seen = []

    def counting(output, most):
        nonlocal calls
        calls += 1
        seen.append(output)

    before = scorer(partial(counting, most=1))
    before("a")
    assert (scorer(partial(counting, most=1)).version, before.name) == (before.version, "counting")
