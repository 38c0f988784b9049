"""The evaluator that calls a user's own function `evaluate`, and turns what it returns into a verdict.

A verdict's outcome is "passed", "failed", or "none" if the code gave no usable result.
"""

import re
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from evals.evaluators.base import Cause, Evaluator, NoVerdict, Sample, Threshold, Verdict
from evals.evaluators.python import sandbox
from evals.evaluators.python.arguments import arguments_for
from evals.evaluators.python.signature import Signature, signature_of
from evals.evaluators.python.support import require_supported
from evals.evaluators.scoring.metric_wording import show_returned
from evals.evaluators.trace import trace_is_partial, worst_verdict
from orchestrator.schemas import check_setting
from orchestrator.text import jsontext
from orchestrator.text.jsontext import JSONObject
from orchestrator.traces.trace import Trace

LONGEST_CODE = 20_000
LONGEST_RESULT = 100  # characters of the returned value's `repr`
LONGEST_PRINTED = 500  # characters in a verdict's reason
EXAMPLE = """\
def evaluate(output: str, expected: str):
    wanted = set(expected.lower().split())
    found = wanted & set(output.lower().split())
    return len(found) / len(wanted)
"""
ABOUT_CODE = (
    "evaluate takes any of input, output, expected, metadata and trace, and returns True, False or a score from 0 to 1."
    " JSON arrives parsed, unless you write output: str. Tab indents; Escape and then Tab leaves the box."
)
_NUMBER = re.compile(r"(?:Decimal\(')?(-?\d[\d.]*(?:[eE][-+]?\d+)?)(?:'\))?")  # as `repr` writes one


def _defines_evaluate(code: str) -> str:
    signature_of(code)
    return code


Code = Annotated[str, Field(max_length=LONGEST_CODE), AfterValidator(_defines_evaluate)]


class PythonCheck(Evaluator):
    """Your own function judges the answer. It runs in a sandbox, without files or network."""

    type: Literal["python"]
    label = "Python"
    code: Code = Field(
        description=ABOUT_CODE, examples=[EXAMPLE], json_schema_extra={"contentMediaType": "text/x-python"}
    )
    threshold: Threshold = Field(Decimal("0.5"), description="The lowest score that passes. Left empty, 0.5.")

    @property
    def signature(self) -> Signature:
        return signature_of(self.code)

    @property
    def needs_trace(self) -> bool:  # type: ignore[override]
        return "trace" in self.signature.parameters

    @property
    def needs_expected(self) -> bool:
        return self.reads_expected and "expected" not in self.signature.optional

    @property
    def reads_expected(self) -> bool:
        return "expected" in self.signature.parameters

    @property
    def reads_duration(self) -> bool:
        """Code that only mentions the key counts too, which at worst costs a call that the cache could have saved."""
        return self.needs_trace and "seconds" in self.code

    @property
    def uses_case_metadata(self) -> bool:
        return "metadata" in self.signature.parameters

    @property
    def judges_content(self) -> bool:
        return "output" in self.signature.parameters

    @property
    def needs_own_process(self) -> bool:
        return True

    def check_before_saving(self) -> None:
        check_setting(require_supported, self.code, "code")

    def filled_in(self, inputs: JSONObject) -> Self:
        """Braces in code are Python's, and no placeholders."""
        return self

    def judge(self, sample: Sample) -> Verdict:
        return self.judge_within(sandbox.MOST_SECONDS, sample)

    def judge_within(self, seconds: float, sample: Sample) -> Verdict:
        if self.needs_expected and sample.expected is None:
            raise NoVerdict.grouped_by_reason("The case has no expected output.")
        trace = sample.trace
        if not self.needs_trace:
            return self._verdict_on(sample, trace, seconds)
        if trace.blind_spot:  # the code might pass or fail the answer because of a call that it cannot see
            return trace_is_partial(trace.blind_spot, trace)
        # `readings` has the whole trace and, if something in it failed, a second view without the refused calls.
        return worst_verdict([self._verdict_on(sample, reading, seconds) for reading in trace.readings])

    def _verdict_on(self, sample: Sample, trace: Trace, seconds: float) -> Verdict:
        # With another `__name__`, code under `if __name__ == "__main__"` does not run.
        variables = {"__name__": "check", "__arguments__": arguments_for(self.signature, sample, trace)}
        session = None
        try:
            with sandbox.new_session(seconds) as session:
                verdict = self._verdict_for(str(session.run(self._program, variables)))
        except sandbox.CodeError as error:
            verdict = self._no_verdict(error)
        printed = session.printed.strip() if session else ""
        if printed:
            verdict = replace(verdict, reason=f"{verdict.reason} It printed: {_ending_of(printed)}")
        return replace(verdict, reason=jsontext.displayable(verdict.reason))

    @property
    def _program(self) -> str:
        """The code and a call of its function. Only a short text leaves the sandbox, however large the result is."""
        call = "await evaluate(**__arguments__)" if self.signature.is_async else "evaluate(**__arguments__)"
        return f'{self.code}\nf"{{{call}!r:.{LONGEST_RESULT}}}"'

    def _verdict_for(self, returned: str) -> Verdict:
        """The verdict for the `repr` of what the function returned."""
        if returned in ("True", "False"):
            return Verdict("passed" if returned == "True" else "failed", f"The code returned {returned}.")
        number = _NUMBER.fullmatch(returned)
        if number is None or len(returned) >= LONGEST_RESULT or not 0 <= Decimal(number[1]) <= 1:
            reason = f"The code returned {returned}, which is not True, False or a number from 0 to 1."
            return Verdict("none", reason, cause=Cause.CRASH, group="The Python check returned no usable result.")
        score = Decimal(number[1]).copy_abs()  # -0.0 is 0
        shown = show_returned(score, self.threshold)
        if score >= self.threshold:
            return Verdict("passed", f"The code returned {shown}, which is at least {self.threshold}.", score)
        return Verdict("failed", f"The code returned {shown}, which is less than {self.threshold}.", score)

    def _no_verdict(self, error: sandbox.CodeError) -> Verdict:
        if isinstance(error, sandbox.OutOfTime):
            return Verdict("none", error.message, cause=Cause.TIME_LIMIT)
        if isinstance(error, sandbox.SandboxFailed):
            return Verdict("none", error.message, cause=Cause.CRASH)
        last_line = len(re.findall(r"\r\n|\r|\n", self.code.rstrip())) + 1
        own_lines = [line for line in error.lines if line <= last_line]  # without the line that calls the function
        place = f" on line {own_lines[-1]}" if own_lines else ""
        group = f"The Python check raised {error.kind}{place}."
        message = f": {error.message.rstrip('.')}" if error.message else ""
        return Verdict("none", f"The code raised {error.kind}{place}{message}.", cause=Cause.CRASH, group=group)


def _ending_of(printed: str) -> str:
    return printed if len(printed) <= LONGEST_PRINTED else f"…{printed[-LONGEST_PRINTED:]}"
