"""Decorators that give a function's calls a span each. Without OpenTelemetry they return the function as it is."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from setpoint_sdk.tracing import call_attributes
from setpoint_sdk.tracing.call_attributes import Kind

if TYPE_CHECKING:
    from setpoint_sdk.tracing.call_spans import CallSpan

Function = TypeVar("Function", bound=Callable[..., Any])
StartSpan = Callable[[Any, Any], "CallSpan"]  # from a call's positional and keyword arguments

MOST_PIECES = 10_000  # that are recorded of what a generator yields


class Decorator:
    """Use it bare, or with the span's name and the parameters to hide: `@tool("refund", hide=["card"])`."""

    def __init__(self, kind: Kind) -> None:
        self._kind: Kind = kind

    @overload
    def __call__(self, name: Function, /) -> Function: ...

    @overload
    def __call__(self, name: str | None = None, *, hide: Collection[str] = ()) -> Callable[[Function], Function]: ...

    def __call__(self, name: Any = None, *, hide: Collection[str] = ()) -> Any:
        hidden = [hide] if isinstance(hide, str) else hide
        if name is None or isinstance(name, str):
            return lambda function: _traced(function, self._kind, name, hidden)
        return _traced(name, self._kind, None, hidden)


agent = Decorator("agent")
tool = Decorator("tool")
retriever = Decorator("retriever")
model = Decorator("model")


def record_usage(
    input_tokens: int,
    output_tokens: int,
    *,
    cached_tokens: int | None = None,
    cost: float | None = None,
    model: str | None = None,
) -> None:
    """States what the running `@model` function used. `input_tokens` include the cached ones. `cost` is in dollars."""
    try:
        from setpoint_sdk.tracing.call_spans import state_usage
    except ImportError:
        return
    state_usage(call_attributes.of_usage(input_tokens, output_tokens, cached_tokens, cost, model))


def _traced(function: Function, kind: Kind, name: str | None, hidden: Collection[str]) -> Function:
    try:
        from setpoint_sdk.tracing.call_spans import CallSpan, Traced
    except ImportError:
        return function
    if isinstance(function, staticmethod | classmethod):
        return cast(Function, type(function)(_traced(function.__func__, kind, name, hidden)))
    traced = Traced(function, kind, name or getattr(function, "__name__", type(function).__name__), hidden)
    start = functools.partial(CallSpan, traced)
    if inspect.isasyncgenfunction(function):
        wrapper = _around_async_generator(function, start)
    elif inspect.isgeneratorfunction(function):
        wrapper = _around_generator(function, start)
    elif inspect.iscoroutinefunction(function):
        wrapper = _around_coroutine(function, start)
    else:
        wrapper = _around_function(function, start)
    return cast(Function, functools.wraps(function)(wrapper))


def _around_function(function: Callable[..., Any], start: StartSpan) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        span = start(args, kwargs)
        try:
            with span.as_current():
                result = function(*args, **kwargs)
        except BaseException as error:
            span.fail(error)
            raise
        if inspect.iscoroutine(result):  # a plain wrapper around an async function, whose work is still to come
            return _awaited(span, lambda: result)
        span.succeed(result)
        return result

    return wrapper


def _around_coroutine(function: Callable[..., Any], start: StartSpan) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        return await _awaited(start(args, kwargs), lambda: function(*args, **kwargs))

    return wrapper


async def _awaited(span: "CallSpan", call: Callable[[], Any]) -> Any:
    try:
        with span.as_current():
            result = await call()
    except BaseException as error:
        span.fail(error)
        raise
    span.succeed(result)
    return result


class _Pieces:
    """What a generator has yielded. The span lasts until it ends, and is current only while the generator runs."""

    def __init__(self, span: "CallSpan") -> None:
        self._span = span
        self._pieces: list[object] = []

    def add(self, piece: object) -> None:
        if self._span.is_recording and len(self._pieces) <= MOST_PIECES:
            self._pieces.append(piece if len(self._pieces) < MOST_PIECES else "[truncated]")

    def end(self, error: BaseException) -> None:
        if not isinstance(error, StopIteration | StopAsyncIteration | GeneratorExit):
            self._span.fail(error)
        elif self._pieces and all(isinstance(piece, str) for piece in self._pieces):
            self._span.succeed_with_texts(cast(list[str], self._pieces))
        else:
            self._span.succeed(self._pieces)


def _around_generator(function: Callable[..., Any], start: StartSpan) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        span = start(args, kwargs)
        pieces = _Pieces(span)
        resume = generator.send
        sent = None
        while True:
            try:
                with span.as_current():
                    piece = resume(sent)
            except BaseException as error:
                pieces.end(error)
                if isinstance(error, StopIteration):
                    return error.value
                raise
            pieces.add(piece)
            try:
                sent = yield piece
                resume = generator.send
            except BaseException as thrown:  # also GeneratorExit, when the caller stops early
                sent = thrown
                resume = generator.throw

    return wrapper


def _around_async_generator(function: Callable[..., Any], start: StartSpan) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        generator = function(*args, **kwargs)
        span = start(args, kwargs)
        pieces = _Pieces(span)
        resume = generator.asend
        sent = None
        while True:
            try:
                with span.as_current():
                    piece = await resume(sent)
            except BaseException as error:
                pieces.end(error)
                if isinstance(error, StopAsyncIteration):
                    return
                raise
            pieces.add(piece)
            try:
                sent = yield piece
                resume = generator.asend
            except BaseException as thrown:
                sent = thrown
                resume = generator.athrow

    return wrapper
