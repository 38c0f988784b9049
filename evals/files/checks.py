"""Other tools' checks as Setpoint's evaluators. What cannot keep its meaning is reported, never run or dropped."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from evals.files.tables import Table
from orchestrator import jsontext
from orchestrator.jsonmatch import quote

_CODE = ("file://", "package:", "javascript:", "python:", "fn:", "eval:")
_PROMPTFOO_TYPE = re.compile(
    r"(?:not-)?(?:i?contains(?:-[a-z]+)?|is-[a-z-]+|equals|regex|starts-with|latency|cost|llm-rubric|grade|similar(?::\w+)?"
    r"|javascript|python|ruby|fn|eval|webhook|levenshtein|rouge-n|bleu|gleu|meteor|perplexity(?:-score)?|factuality"
    r"|model-graded-[a-z]+|g-eval|answer-relevance|context-[a-z]+|classifier|moderation|select-best|word-count)"
)


@dataclass
class Checks:
    specs: list[dict[str, Any]] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)

    def add(self, source: Any, spec: dict[str, Any] | None) -> None:
        if spec:
            self.specs.append(spec)
        else:
            self.unsupported.append(quote(source))


def promptfoo_checks(record: dict[str, Any], table: Table) -> Checks:
    checks, shared = Checks(), _mapping(table.document.get("defaultTest"))
    cells = [cell for column, cell in record.items() if re.fullmatch(r"__expected\d*", column) and cell != ""]
    for stated in [*_listed(shared.get("assert")), *_listed(record.get("assert")), *cells]:
        assertion = _assertion_in_cell(stated) if stated in cells else stated
        checks.add(stated, _promptfoo(assertion) if isinstance(assertion, dict) else None)
    if isinstance(table.document.get("defaultTest"), str):
        checks.add({"defaultTest": table.document["defaultTest"]}, None)
    for holder in (shared, record):
        # These change what is sent, what is judged or what passes.
        changing = {
            key: holder.get(key)
            for key in ("threshold", "__threshold", "__prefix", "__suffix", "assertScoringFunction")
        }
        changing |= {
            key: _mapping(holder.get("options")).get(key)
            for key in ("transform", "transformVars", "prefix", "suffix", "rubricPrompt")
        }
        changing |= {
            key: value
            for key, value in _mapping(holder.get("vars")).items()
            if isinstance(value, list) or str(value).startswith(_CODE[:2])
        }
        for key, value in changing.items():
            if value not in (None, ""):
                checks.add({key: value}, None)
    return checks


def pydantic_evals_checks(record: dict[str, Any], table: Table) -> Checks:
    checks = Checks()
    for stated in [*_listed(table.document.get("evaluators")), *_listed(record.get("evaluators"))]:
        name, argument = next(iter(stated.items())) if isinstance(stated, dict) and len(stated) == 1 else (stated, None)
        checks.add(stated, _pydantic_evals(name, argument))
    for stated in _listed(table.document.get("report_evaluators")):
        checks.add(stated, None)
    return checks


def langfuse_checks(record: dict[str, Any], table: Table) -> Checks:
    return Checks(unsupported=['{"status": "ARCHIVED"}'] if record.get("status") == "ARCHIVED" else [])


def _assertion_in_cell(cell: Any) -> dict[str, Any]:
    head, colon, value = jsontext.as_text(cell).partition(":")
    kind, _, threshold = head.strip().removesuffix(")").partition("(")
    if not _PROMPTFOO_TYPE.fullmatch(kind):
        return {"type": "equals", "value": cell}
    number = threshold or (value.strip() if kind.endswith(("latency", "cost")) else "")
    limit = {"threshold": Decimal(number)} if re.fullmatch(r"\d+(\.\d+)?", number) else {}
    return {"type": "llm-rubric" if kind == "grade" else kind, **({"value": value.strip()} if colon else {}), **limit}


def _promptfoo(assertion: dict[str, Any]) -> dict[str, Any] | None:
    kind, value, threshold = str(assertion.get("type")), assertion.get("value"), assertion.get("threshold")
    text = jsontext.as_text(value)
    if (
        text.startswith(_CODE)
        or "{{" in text
        or assertion.keys() & {"transform", "rubricPrompt"}
        or assertion.get("weight") == 0
    ):
        return None
    is_number = isinstance(threshold, int | Decimal) and 0 <= threshold < 10**9
    is_text = value not in (None, "") and not isinstance(value, dict | list)
    spec: dict[str, Any] | None = None
    match kind.removeprefix("not-"):
        case "equals" if value is not None:
            spec = {"type": "one_of", "values": [value]}
        case "contains" if is_text:
            spec = {"type": "contains", "value": text}
        case "icontains" if is_text:
            spec = {"type": "contains", "value": text, "ignoreCase": True}
        case "regex" if is_text:
            spec = {"type": "regex", "pattern": text}
        case "starts-with" if is_text:
            spec = {"type": "regex", "pattern": rf"\A{re.escape(text)}"}
        case "is-json" if value is None or isinstance(value, dict):
            spec = {"type": "json_schema", "schema": value or {}}
        case "llm-rubric" if is_text:
            scale = {"scale": "score", "threshold": threshold} if is_number else {"scale": "pass_fail"}
            spec = {"type": "llm_judge", "rubric": text, **scale}
        case "latency" if is_number:
            spec = {"type": "max_duration", "seconds": Decimal(str(threshold)) / 1000}
        case "cost" if is_number:
            spec = {"type": "max_cost", "dollars": threshold}
    return spec | {"not": True} if spec and kind.startswith("not-") else spec


def _pydantic_evals(name: Any, argument: Any) -> dict[str, Any] | None:
    first = {
        "Equals": "value",
        "Contains": "value",
        "IsInstance": "type_name",
        "MaxDuration": "seconds",
        "LLMJudge": "rubric",
    }
    given = argument if isinstance(argument, dict) else {first.get(str(name), ""): argument}
    value = given.get(first.get(str(name), ""))
    match name:
        case "EqualsExpected":
            return {"type": "equals_expected"}
        case "Equals" if value is not None:
            return {"type": "one_of", "values": [value]}
        case "Contains" if isinstance(value, str) and value:
            ignore_case = {"ignoreCase": True} if given.get("case_sensitive") is False else {}
            # On an object it looks for a key, and on a list for an element, unless told to compare text.
            return {
                "type": "contains",
                "value": value,
                **ignore_case,
                **({} if given.get("as_strings") else {"inJson": "keys"}),
            }
        case "IsInstance" if value in ("dict", "list", "str", "int", "float", "bool"):
            return {"type": "is_instance", "value": value}
        case "MaxDuration" if isinstance(value, int | Decimal):
            return {"type": "max_duration", "seconds": value}
        case "LLMJudge" if isinstance(value, str) and given.get("assertion") is not False:
            return {"type": "llm_judge", "rubric": value, "scale": "pass_fail"}
    return None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
