"""Writes a run as JUnit XML.

A failed check is a failure. A case with no answer, no verdict or no result is an error, so that it never looks passed.
Only a run that failed fast has skipped cases, and its report always has the failure or the error that stopped it.
"""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from evals.analysis.reports.report import Report
from evals.analysis.reports.savings import describe_savings
from evals.runs.results.models import Result
from orchestrator.text import jsontext

MOST_CHARACTERS = 4000  # of each value; CI services refuse large reports
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_junit(report: Report) -> Iterator[str]:
    run = report.run
    # This is the run's verdict for CI, on its score, regressions and metrics. Its status is "none" without limits.
    gate = run.gate
    has_gate = gate.status != "none"
    tests = run.items  # the number of cases
    failures = run.failed
    skipped = run.items - run.done if run.failed_fast else 0
    errors = run.items - run.passed - run.failed - skipped
    if has_gate:  # the gate is reported as one more test
        tests += 1
    if gate.status == "failed":
        failures += 1
    elif gate.status == "inconclusive":
        errors += 1
    counts = {"tests": tests, "failures": failures, "errors": errors, "time": f"{run.duration_seconds:.3f}"}
    if skipped:
        counts["skipped"] = skipped
    # GitLab matches tests between runs by their suite's name too, so that name holds no version.
    name = f"{run.evaluated_name} on {run.dataset.name}"
    attributes = " ".join(
        f"{key}={quoteattr(_valid_in_xml(str(value)))}" for key, value in {"name": name, **counts}.items()
    )
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {attributes}>\n<testsuite {attributes}>\n'
    yield _properties(report)
    group = run.dataset.name.replace(".", "_")  # Jenkins would split the name at a dot
    if has_gate:
        element = {"failed": "failure", "inconclusive": "error"}.get(gate.status)
        yield _testcase(f"{group} gate", "CI gate", 0, element, " ".join(gate.reasons))
    # These are the names of the cases without a result. One that gets its result meanwhile is taken out below.
    unanswered = dict.fromkeys(report.unanswered())
    for result in report.results():
        unanswered.pop(result.name, None)
        element = {"passed": None, "failed": "failure"}.get(result.outcome, "error")
        details = _details(report, result) if element else None
        yield _testcase(group, result.name, result.seconds or 0, element, result.reason, details)
    for name in unanswered:
        if run.failed_fast:
            yield _testcase(group, name, 0, "skipped", "This case was not run, since the run failed fast.")
        else:
            yield _testcase(group, name, 0, "error", f"This case has no result: the run is {run.status}.")
    yield "</testsuite>\n</testsuites>\n"


def _properties(report: Report) -> str:
    properties = Element("properties")
    SubElement(properties, "property", name="evaluated", value=report.title)
    of_git = {"branch": report.run.branch, "commit": report.run.commit, "pull-request": report.run.pull_request}
    for name, value in of_git.items():
        if value:
            SubElement(properties, "property", name=name, value=str(value))
    if report.run.used_the_cache:
        SubElement(properties, "property", name="cache", value=describe_savings(report.run))
    for name, totals in ({} if report.run.failed_fast else report.run.metrics).items():
        SubElement(properties, "property", name=f"metric:{name}", value=str(float(totals.mean)))
    return _valid_in_xml(tostring(properties, "unicode")) + "\n"


def _details(report: Report, result: Result) -> str:
    values = {
        "Expected": result.case.expected,
        "Answer": result.job.output if result.job else None,
        "Inputs": result.case.inputs,
    }
    lines = [
        f"{name}: {jsontext.as_text(value)[:MOST_CHARACTERS]}" for name, value in values.items() if value is not None
    ]
    regressed = [f"It passed in {report.baseline}."] if report.change_of(result) == "regressed" else []
    return "\n".join([*regressed, *lines, report.site + result.get_absolute_url()])


def _testcase(
    group: str, name: str, seconds: float, element: str | None, reason: str, details: str | None = None
) -> str:
    """One <testcase>. `element` is "failure", "error" or "skipped", or None for a case that passed."""
    case = Element("testcase", classname=group, name=name, time=f"{seconds:.3f}")
    if element:
        problem = SubElement(case, element, message=reason)
        problem.text = "\n".join(text for text in (reason, details) if text)
    return _valid_in_xml(tostring(case, "unicode")) + "\n"


def _valid_in_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
