"""Words for a classifier's figures. The `sp` command uses this too, so it imports nothing slow."""

from evals.evaluators.scoring.classes import Classification, Confusion
from orchestrator.text.figures import count

WITHOUT_A_LABEL = {"error": "(error)", "noLabel": "(no label)"}


def what_it_got(confusion: Confusion) -> str:
    return confusion["got"] or WITHOUT_A_LABEL[confusion["kind"]]


def worst_case_note(figures: Classification) -> str:
    """Says what the figures take at its worst. It is empty if every case has an answer."""
    sentences = []
    if figures["errors"]:
        errors = count(figures["errors"], "error")
        sentences.append(f"Precision and F1 take {errors} at worst: as a false alarm for every other class.")
    if figures["erased"]:
        answers = count(figures["erased"], "erased answer")
        sentences.append(f"The figures take {answers} at worst: as wrong in every class.")
    return " ".join(sentences)
