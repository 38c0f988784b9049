"""Words for confusions. The `sp` command uses this too, so it imports nothing slow."""

from evals.evaluators.scoring.classes import Confusion

WITHOUT_A_LABEL = {"error": "(error)", "noLabel": "(no label)"}


def what_it_got(confusion: Confusion) -> str:
    return confusion["got"] or WITHOUT_A_LABEL[confusion["kind"]]
