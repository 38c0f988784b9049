"""Scorers: the user's own functions that judge an answer. Each is a metric under its name."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, overload

from setpoint_sdk.attempt_traces import IncompleteTrace
from setpoint_sdk.source_versions import version_of
from setpoint_sdk.stopping import described
from setpoint_sdk.tracing.turns import outside_cases
from setpoint_sdk.values import JSONObject, given

PARAMETERS = ("input", "output", "expected", "metadata", "trace")
_GATHERING = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Verdict:
    """What a scorer says of an answer: whether it passes, or a score from 0 to 1. With None there is no verdict."""

    value: bool | float | None
    reason: str = ""

    @classmethod
    def of(cls, returned: object, scorer_name: str) -> "Verdict":
        """The verdict for whatever a scorer returned."""
        reason = str(returned.reason) if isinstance(returned, Verdict) else ""
        value: Any = returned.value if isinstance(returned, Verdict) else returned
        if getattr(value, "ndim", None) == 0:  # a number or a bool of NumPy or PyTorch
            value = value.item()
        if isinstance(value, bool):
            return cls(value, reason)
        if isinstance(value, Real | Decimal) and 0 <= float(value) <= 1:
            return cls(float(value), reason)
        if value is None and reason:
            return cls(None, reason)
        shown = repr(value) if value is None or isinstance(value, Real | Decimal) else f"a {type(value).__name__}"
        return cls(None, f"{scorer_name} returned {shown}, which is not True, False or a number from 0 to 1.")


@dataclass
class Scorer:
    """A scorer with its settings. It can still be called as the function itself."""

    function: Callable[..., Any]
    name: str
    version: str
    threshold: float | None = None
    track_only: bool = False
    parameters: list[str] = field(init=False)  # those of `PARAMETERS` that it takes
    needs_expected: bool = field(init=False)

    def __post_init__(self) -> None:
        own = inspect.signature(self.function).parameters
        for name, parameter in own.items():
            can_be_given = name in PARAMETERS and parameter.kind is not parameter.POSITIONAL_ONLY
            if not can_be_given and parameter.default is parameter.empty and parameter.kind not in _GATHERING:
                raise TypeError(
                    f"The scorer {self.name} needs {name}. A scorer takes any of {', '.join(PARAMETERS)}, by name."
                )
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in own.values())
        # Reading a trace costs a request, so only a scorer that names it gets it.
        self.parameters = [name for name in PARAMETERS if name in own or (takes_any and name != "trace")]
        self.needs_expected = "expected" in own and own["expected"].default is inspect.Parameter.empty

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Scorer":
        return function if isinstance(function, Scorer) else scorer(function)

    def spec(self) -> JSONObject:
        """The evaluator that stands for it in the dataset."""
        settings = given(threshold=self.threshold, trackOnly=self.track_only or None)
        return {"type": "scorer", "name": self.name, "version": self.version, "reads": self.parameters, **settings}

    def verdict(
        self, argument: Callable[[str], object], wait_for: Callable[[Awaitable[Any]], Any], *, has_expected: bool
    ) -> Verdict:
        """Calls the function with what `argument` gives for each parameter's name. An exception is no verdict."""
        if self.needs_expected and not has_expected:
            return Verdict(None, "The case has no expected output.")
        names = [name for name in self.parameters if has_expected or name != "expected"]
        try:
            with outside_cases():  # a judge's spans are not the agent's
                returned = self.function(**{name: argument(name) for name in names})
                return Verdict.of(wait_for(returned) if inspect.isawaitable(returned) else returned, self.name)
        except IncompleteTrace as error:
            return Verdict(None, error.message)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return Verdict(None, f"{self.name} raised {described(error)}")

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.function(*arguments, **named)


@overload
def scorer(
    function: Callable[..., Any],
    *,
    name: str | None = None,
    version: str | None = None,
    threshold: float | None = None,
    track_only: bool = False,
) -> Scorer: ...
@overload
def scorer(
    *, name: str | None = None, version: str | None = None, threshold: float | None = None, track_only: bool = False
) -> Callable[[Callable[..., Any]], Scorer]: ...
def scorer(
    function: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    version: str | None = None,
    threshold: float | None = None,
    track_only: bool = False,
) -> Scorer | Callable[[Callable[..., Any]], Scorer]:
    """Gives a scorer settings, as a decorator or as a call. A plain function needs none.

    A score passes from `threshold` on, by default 0.5. With `track_only` it is measured, and decides no case.
    """
    if function is None:
        return partial(scorer, name=name, version=version, threshold=threshold, track_only=track_only)
    if not callable(function):
        raise TypeError("A scorer is a function. The spec of a built-in check belongs in `evaluators`.")
    name = name or name_of(function)
    if name == "<lambda>":
        raise TypeError('A lambda has no name for its metric. Give it one: scorer(lambda output: …, name="short").')
    return Scorer(function, name, str(version or version_of(function)), threshold, track_only)


def name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))
