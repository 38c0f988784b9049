"""The evaluator `retrieval`, which scores a ranking of documents against those that are known to be relevant."""

import re
from decimal import Decimal
from typing import Any, Literal

from pydantic import Field

from evals.evaluators.base import Evaluator, NoVerdict, Sample, Threshold, Unfit, Verdict
from evals.evaluators.parts import answer_part, expected_part
from evals.evaluators.rag.documents import id_of, retrieved_documents
from evals.evaluators.rag.ranking import Measure, measure_ranking, ranks_of_relevant
from evals.evaluators.verdicts import scored_verdict
from orchestrator.schemas import Count, Name
from orchestrator.text.jsonmatch import quote

MOST_RANKED = 10_000
HIGHEST_GRADE = 1_000_000
LOWEST_GRADE = Decimal("0.000001")  # of a relevant document
MOST_IDS_SHOWN = 10
_ONE_ID = re.compile(r"[^\s,;\[{]+")  # other text is more likely an answer in words, or several ids


class Retrieval(Evaluator):
    """Scores a ranked list of ids against the expected output: the relevant ids, or an object of their grades."""

    type: Literal["retrieval"]
    label = "Retrieval"
    measure: Measure
    k: Count | None = Field(None, title="k", description="Only the first k documents count. Left empty, all.")
    threshold: Threshold = Field(Decimal("0.5"), description="The lowest score that passes. Default 0.5.")
    source: Literal["answer", "spans"] = Field(
        "answer", description="Where the ranking is: in the answer (the default), or in the agent's retriever spans."
    )
    field: Name | None = Field(None, description="The field of the answer that has the ranking, such as sources.")
    id_field: Name = Field(
        "id", description="Where a document that is an object has its id, such as metadata.source. Default id."
    )
    expected_field: Name | None = Field(None, description="The field of the expected output that has the relevant ids.")

    @property
    def needs_expected(self) -> bool:
        return True

    @property
    def needs_trace(self) -> bool:  # type: ignore[override]
        return self.source == "spans"

    def check_before_saving(self) -> None:
        super().check_before_saving()
        if self.source == "spans" and self.field:
            raise ValueError("A ranking from spans is in no field of the answer. Did you mean expectedField?")

    def judge(self, sample: Sample) -> Verdict:
        grades = self._relevant(sample.expected)
        ranking = self._ranking(sample)
        score = measure_ranking(self.measure, ranking, grades, self.k)
        name = f"{self.measure}@{self.k}" if self.k else self.measure
        reason = f"{name}: {_findings(ranking, grades)}"
        group = f"The ranking's {name} is under {self.threshold}."
        return scored_verdict(score >= self.threshold, reason, score, group=group)

    def _ranking(self, sample: Sample) -> list[str | None]:
        """The ids of the first k documents. A document without one is None, and takes up its rank."""
        if self.source == "spans":
            advice = "To read a ranking in the answer, leave out source."
            is_plain_recall = self.measure == "recall" and self.k is None
            documents = retrieved_documents(sample.trace, advice=advice, more_never_harms=is_plain_recall)
        else:
            documents = answer_part(sample.answer, self.field)
        if not isinstance(documents, list):
            name = f"The field {self.field}" if self.field else "The answer"
            raise Unfit(f"{name} is not a list of documents.", quoted=quote(documents))
        documents = documents[: self.k]
        if len(documents) > MOST_RANKED:
            raise NoVerdict.grouped_by_reason(f"The ranking has more than {MOST_RANKED:,} documents. Set a lower k.")
        ranking = [id_of(document, self.id_field) for document in documents]
        if ranking and not any(ranking):
            problem = f"No retrieved document has an id at {self.id_field}. Set idField to where it is."
            if self.source == "spans":  # the instrumentation may have left the ids out
                raise NoVerdict(f"{problem} The first is {quote(documents[0])}.", group=problem)
            raise Unfit(problem, quoted=quote(documents[0]))
        return ranking

    def _relevant(self, expected_output: Any) -> dict[str, float]:
        """The grade of each relevant id."""
        expected = expected_part(expected_output, self.expected_field)
        if self.field and not self.expected_field:
            at_the_same_path = expected_part(expected, self.field, is_required=False)
            if isinstance(at_the_same_path, dict | list):
                expected = at_the_same_path
        grades = _grades(expected, self.id_field)
        if not grades:
            raise NoVerdict.grouped_by_reason("The expected output names no relevant document.")
        return grades


def _grades(expected: Any, id_field: str) -> dict[str, float]:
    if type(expected) is int or (isinstance(expected, str) and _ONE_ID.fullmatch(expected)):
        expected = [expected]
    if isinstance(expected, list):
        ids = [id_of(document, id_field) for document in expected]
        if all(ids):
            return dict.fromkeys(filter(None, ids), 1.0)
    if isinstance(expected, dict) and all(map(_is_a_grade, expected.values())):
        return {document_id: float(grade) for document_id, grade in expected.items() if grade > 0}
    raise NoVerdict.grouped_by_reason(
        "The expected output is neither a list of ids nor an object of grades. Is expectedField right?"
    )


def _is_a_grade(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return False
    return bool(value <= 0 or LOWEST_GRADE <= value <= HIGHEST_GRADE)


def _findings(ranking: list[str | None], grades: dict[str, float]) -> str:
    ranks = ranks_of_relevant(ranking, grades)
    sentences = [f"{len(ranks):,} of {len(grades):,} relevant documents among {len(ranking):,} retrieved."]
    if ranks:
        sentences.append(f"Ranks: {_first_few([str(rank) for rank in ranks.values()])}.")
    missed = [document_id for document_id in grades if document_id not in ranks]
    if missed:
        sentences.append(f"Missed: {_first_few([quote(name) for name in missed[: MOST_IDS_SHOWN + 1]])}.")
    return " ".join(sentences)


def _first_few(texts: list[str]) -> str:
    return ", ".join(texts[:MOST_IDS_SHOWN]) + (" and more" if len(texts) > MOST_IDS_SHOWN else "")
