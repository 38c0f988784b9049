"""Translates the assertions of promptfoo, another evaluation tool, into the specs of Setpoint's evaluators.

A promptfoo test is one case. Its `vars` are the inputs, and `assert` lists its checks. Their values are templates, in
which {{ name }} stands for a variable. `without_placeholders` escapes braces that Setpoint must not fill in.
"""

import csv
import re
from decimal import Decimal
from typing import Any

from evals.datasets.files.checks import Checks, as_list, as_object, without_placeholders
from evals.datasets.files.promptfoo import sheets, templates
from evals.datasets.files.promptfoo.patterns import from_javascript
from evals.datasets.files.tables import Table
from evals.datasets.files.yaml_text import load_yaml
from evals.evaluators.metric_names import is_metric_name
from orchestrator.errors import Refusal
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject

Spec = JSONObject

# A value that starts with one of these points to a file or to code, and is not the value itself.
REFERENCES = ("file://", "package:")
# These keys of a test change what is sent, what is judged or what passes, so they are reported as unsupported.
CHANGING_KEYS = ("threshold", "assertScoringFunction", "providerOutput", "config")
_CHANGING_OPTIONS = ("transform", "postprocess", "transformVars", "prefix", "suffix", "storeOutputAs")
# These keys choose or label the model calls. In Setpoint the agent and the judge decide that, so they are left out.
LEFT_OUT_KEYS = ("provider", "providers", "prompts")
_APPLIED_OPTIONS = ("disableDefaultAsserts", "disableVarExpansion")
_ASSERTION_KEYS = ("type", "value", "threshold", "transform", "metric")
_JUDGES = ("llm-rubric", "g-eval", "model-graded-closedqa", "factuality", "model-graded-factuality")
_FACTUALITY = "The answer does not disagree with this reference on any fact. It may say more, or less. Reference: "
_MOST_SEPARATE_TEXTS = 10  # a longer list of texts becomes one regular expression, and not a check for each
_JUDGE_NOTE = "Rubrics are graded by your default judge, with Setpoint's own prompt, which shows it the inputs too."
_TEXT_NOTE = (
    "Unlike promptfoo's, checks of text also search a JSON answer with standard spacing and without escapes. "
    "A not- check also finds encoded text, and fails an empty answer."
)


def promptfoo_checks(record: JSONObject, table: Table) -> Checks:
    """Translates one test, which is an entry of a config or a row of a spreadsheet.

    `checks.add` with no specs reports its argument as unsupported. `checks.left_out` names the settings that are
    ignored, since they decide no verdict.
    """
    test = sheets.as_test(record) if sheets.is_a_sheet(table) else record
    checks = Checks()
    options = as_object(test.get("options"))
    variables = as_object(test.get("vars"))
    for assertion, shared_metric in _flattened(test.get("assert")):
        # A spreadsheet's `__metric` column names the metric of all assertions in its row.
        metric = as_object(assertion).get("metric") or shared_metric or test.get("metric")
        reporting = {"metric": metric} if is_metric_name(metric) else {}
        if metric and not reporting:
            checks.left_out.append("assert.metric")
        try:
            checks.add(assertion, *(spec | reporting for spec in _specs(as_object(assertion), variables, options)))
        except (ValueError, Refusal, csv.Error):
            checks.add(assertion)
        checks.left_out += [f"assert.{key}" for key in as_object(assertion) if key not in _ASSERTION_KEYS]
    changing = {key: test.get(key) for key in CHANGING_KEYS} | {key: options.get(key) for key in _CHANGING_OPTIONS}
    changing |= {f"vars.{name}": value for name, value in variables.items() if _is_unresolved(value)}
    for key, value in changing.items():
        if value not in (None, ""):
            checks.add({key: value})
    checks.left_out += [key for key in (*LEFT_OUT_KEYS, "__metadata") if test.get(key)]
    checks.left_out += [f"options.{key}" for key in options if key not in (*_APPLIED_OPTIONS, *_CHANGING_OPTIONS)]
    kinds = {spec["type"] for spec in checks.specs}
    if "llm_judge" in kinds:
        checks.notes.append(_JUDGE_NOTE)
    if kinds & {"contains", "regex"} or any(spec.get("not") for spec in checks.specs):
        checks.notes.append(_TEXT_NOTE)
    return checks


def _flattened(assertions: Any) -> list[tuple[Any, Any]]:
    """The assertions, with each plain `assert-set` replaced by its members, which must all pass anyway.

    Each comes with the `metric` of the set that it was in, or None.
    """
    flat: list[tuple[Any, Any]] = []
    for assertion in as_list(assertions):
        given = as_object(assertion)
        is_plain = given.get("type") == "assert-set" and "threshold" not in given and given.get("weight") != 0
        if is_plain:
            flat += [(member, given.get("metric")) for member in as_list(given.get("assert"))]
        else:
            flat.append((assertion, None))
    return flat


def _is_unresolved(value: Any) -> bool:
    """Whether a variable still holds a reference to a file or a template, which could not be filled in."""
    return isinstance(value, str) and (value.startswith(REFERENCES) or templates.is_a_template(value))


def _specs(assertion: Spec, variables: JSONObject, options: JSONObject) -> list[Spec]:
    """The specs that together mean the same. For an unsupported assertion it returns none, or raises ValueError."""
    stated = str(assertion.get("type"))
    value = assertion.get("value")
    kind = stated.removeprefix("not-")
    negated = stated.startswith("not-")
    # After a transform, promptfoo judges another text than the answer.
    is_transformed = "transform" in assertion or options.get("transform") or options.get("postprocess")
    if is_transformed and kind not in ("latency", "cost"):
        return []
    if assertion.get("weight") == 0 or any(str(entry).startswith(REFERENCES) for entry in as_list(value)):
        return []
    if re.fullmatch(r"i?contains(-any|-all)?", kind):
        return _contains_specs(kind, negated, value, variables)
    if kind in _JUDGES:
        has_own_prompt = "rubricPrompt" in assertion or options.keys() & {"rubricPrompt", "factuality"}
        spec = None if has_own_prompt else _judge_spec(kind, assertion, variables)
    else:
        spec = _other_spec(kind, assertion, variables)
    if spec is None:
        return []
    if not negated:
        return [spec]
    if kind == "equals" and isinstance(value, dict | list):  # which promptfoo fails if the answer is not JSON
        return [{"type": "json_schema", "schema": {}}, spec | {"not": True}]
    return [spec | {"not": True}]


def _other_spec(kind: str, assertion: Spec, variables: JSONObject) -> Spec | None:
    value = assertion.get("value")
    match kind:
        case "equals" if isinstance(value, dict | list):
            is_rendered = isinstance(value, list) and any(map(templates.is_a_template, value))
            return None if is_rendered else {"type": "one_of", "values": [without_placeholders(value)]}
        case "equals":
            return {"type": "one_of", "values": [_as_setting_text(value, variables)]}
        case "regex" if value and isinstance(value, str):
            return {"type": "regex", "pattern": from_javascript(templates.render(value, variables))}
        case "starts-with" if value and isinstance(value, str):
            return {"type": "regex", "pattern": rf"\A{_as_pattern(value, variables)}"}
        case "is-json":
            schema = load_yaml(templates.render(value, variables)) if isinstance(value, str) else value
            return {"type": "json_schema", "schema": without_placeholders(schema or {})}
        case "word-count":
            return _word_count_spec(value)
        case "latency":
            return {"type": "max_duration", "seconds": _threshold(assertion) / 1000}
        case "cost":
            return {"type": "max_cost", "dollars": _threshold(assertion)}
    return None


def _contains_specs(kind: str, negated: bool, value: Any, variables: JSONObject) -> list[Spec]:
    """Translates contains, icontains, and their -any and -all forms: into one spec for each text, or one pattern."""
    if not kind.endswith(("-any", "-all")):
        texts = [value]
    elif isinstance(value, str):
        texts = list(filter(None, _split_at_commas(templates.render(value, variables))))
    else:
        texts = value if isinstance(value, list) else []
    if not texts or "" in texts:
        return []
    ignore_case = kind.startswith("i")
    inverse = {"not": True} if negated else {}
    # With contains-all and not-contains-any, one text alone can fail the assertion, so each can be its own check.
    each_decides = kind.endswith("-any" if negated else "-all")
    if len(texts) == 1 or (each_decides and len(texts) <= _MOST_SEPARATE_TEXTS):
        case = {"ignoreCase": True} if ignore_case else {}
        return [{"type": "contains", "value": _as_setting_text(text, variables), **case, **inverse} for text in texts]
    patterns = [_as_pattern(text, variables) for text in texts]
    if kind.endswith("-any"):
        pattern = "|".join(patterns)
    else:
        pattern = r"\A" + "".join(rf"(?=[\s\S]*?{part})" for part in patterns)
    return [{"type": "regex", "pattern": f"(?i){pattern}" if ignore_case else pattern, **inverse}]


def _split_at_commas(text: str) -> list[str]:
    if "\\" in text and '"' in text:
        raise ValueError("Escaped quotes")
    (entries,) = csv.reader([text], skipinitialspace=True, strict=True)
    quoted = {entry.replace('""', '"') for entry in re.findall(r'"((?:[^"]|"")*+)"', text)}
    return [entry if entry in quoted else entry.strip() for entry in entries]


def _judge_spec(kind: str, assertion: Spec, variables: JSONObject) -> Spec | None:
    if not isinstance(assertion.get("value"), str):
        return None
    rubric = _as_setting_text(assertion["value"], variables)
    if kind.endswith("factuality"):
        return {"type": "llm_judge", "rubric": _FACTUALITY + rubric, "scale": "pass_fail"}
    if kind == "g-eval" or (kind == "llm-rubric" and assertion.get("threshold")):
        # 0.7 is promptfoo's default threshold for g-eval.
        threshold = _threshold({"threshold": Decimal("0.7")} | assertion)
        return {"type": "llm_judge", "rubric": rubric, "scale": "score", "threshold": threshold}
    return {"type": "llm_judge", "rubric": rubric, "scale": "pass_fail"}


def _word_count_spec(value: Any) -> Spec | None:
    bounds = value if isinstance(value, dict) else {"min": value, "max": value}
    counts = f"{bounds.get('min', 0)},{bounds.get('max', '')}"
    if not bounds.keys() & {"min", "max"} or not re.fullmatch(r"\d+,\d*", counts):
        return None
    return {"type": "regex", "pattern": rf"\A\s*+(?:\S++\s*+){{{counts}}}\Z"}


def _threshold(assertion: Spec) -> Decimal:
    threshold = assertion.get("threshold")
    if isinstance(threshold, bool) or not isinstance(threshold, int | Decimal) or not 0 <= threshold < 10**9:
        raise ValueError("No threshold")
    return Decimal(threshold)


def _as_setting_text(value: Any, variables: JSONObject) -> str:
    """The value as the text of an evaluator's setting, with each variable as a placeholder or written out."""

    def write_variable(name: str, text: str) -> str:
        return _placeholder(name, text, variables) or str(without_placeholders(text))

    # `rewrite` passes the text between variables through `str`, and each variable through `write_variable`.
    return templates.rewrite(templates.as_text(value), variables, str, write_variable)


def _as_pattern(value: Any, variables: JSONObject) -> str:
    """The value as a regular expression that matches it literally. Variables are handled as in `_as_setting_text`."""

    def write_variable(name: str, text: str) -> str:
        return _placeholder(name, text, variables) or re.escape(text)

    return templates.rewrite(templates.as_text(value), variables, re.escape, write_variable)


def _placeholder(name: str, text: str, variables: JSONObject) -> str | None:
    """The placeholder "{{ name }}" if Setpoint would fill it in with this very text, or else None.

    Keeping the placeholder lets the check follow later edits of the input.
    """
    is_the_same = jsontext.follow(variables, name) == text and text.strip() and jsontext.structure(text) is None
    return f"{{{{ {name} }}}}" if is_the_same else None
