"""Reads the documents that cases are written from, and cuts them into passages."""

from collections.abc import Sequence
from typing import Self, TypedDict, TypeVar

from pydantic import Base64Bytes, Field, model_validator

from evals.datasets.files.reading import decode
from evals.datasets.files.tables import Table
from orchestrator.errors import Invalid, TooLarge
from orchestrator.files.previews import text_of_pdf
from orchestrator.schemas import Name, Schema
from orchestrator.text import jsontext

MOST_DOCUMENTS = 50
MOST_BYTES = 20 * 2**20  # of all documents together
LONGEST_PASSAGE = 2500  # characters

Item = TypeVar("Item")


class Document(Schema):
    name: Name
    text: str | None = None
    base64: Base64Bytes | None = Field(None, description="In place of `text`: the bytes of a PDF or a text file.")

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.text is None) == (self.base64 is None):
            raise ValueError("Give either text or base64")
        return self


class Passage(TypedDict):
    document: str
    text: str


def refuse_too_much(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLarge(f"The documents are too large. Together they may have up to {MOST_BYTES // 2**20} MiB.")


def passages_of(documents: Sequence[Document], most: int) -> list[Passage]:
    """Up to `most` passages, which are spread evenly over all of the text."""
    refuse_too_much(sum(len(document.text or document.base64 or "") for document in documents))
    passages = []
    for document in documents:
        texts = _cut(_text_of(document))
        if not texts:
            raise Invalid.at("documents", f"{document.name} has no text. A scan needs text recognition first.")
        passages += [Passage(document=document.name, text=text) for text in texts]
    return spread_evenly(passages, most)


def spread_evenly(items: Sequence[Item], most: int) -> list[Item]:
    if len(items) <= most:
        return list(items)
    return [items[(2 * number + 1) * len(items) // (2 * most)] for number in range(most)]


def _text_of(document: Document) -> str:
    if not document.base64:
        return jsontext.encodable(document.text or "")
    if document.base64.startswith(b"%PDF"):
        text = text_of_pdf(document.base64)
        if text is None:
            raise Invalid.at("documents", f"{document.name} cannot be read. It is damaged, or needs a password.")
        return text
    try:
        return decode(document.base64, None, Table(0))
    except Invalid:
        raise Invalid.at("documents", f"{document.name} is no PDF or text file. Save it as one of those.") from None


def _cut(text: str) -> list[str]:
    """Cuts between lines, and within a line only if that is too long by itself."""
    passages = [""]
    for line in text.splitlines():
        parts = [line] if len(line) <= LONGEST_PASSAGE else _cut_line(line)
        for part in parts:
            if len(passages[-1]) + len(part) > LONGEST_PASSAGE:
                passages.append("")
            passages[-1] += part + "\n"
    return [passage.strip() for passage in passages if passage.strip()]


def _cut_line(line: str) -> list[str]:
    return [line[start : start + LONGEST_PASSAGE] for start in range(0, len(line), LONGEST_PASSAGE)]
