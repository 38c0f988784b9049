"""Gives a function a version that changes when its code or its settings do."""

import ast
import dis
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import CodeType
from typing import Any

from setpoint_sdk.redaction import is_secret

_CONSTANT_TYPES = (str, bytes, int, float, type(None))


def version_of(function: Callable[..., Any]) -> str:
    """It covers the function, and the functions and constants of its own module that it uses."""
    text = "\n".join(_parts(function, set()))
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def _parts(function: Any, seen: set[object]) -> Iterator[str]:
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        yield from _parts(function.func, seen)
        yield from _constants([*function.args, *sorted(function.keywords.items())])
    elif inspect.ismethod(function):
        yield from _parts(function.__func__, seen)
        attributes = getattr(function.__self__, "__dict__", {})
        yield from _constants(item for item in attributes.items() if not is_secret(item[0]))
    elif inspect.isfunction(function):
        if function not in seen:
            seen.add(function)
            yield from _parts_of_a_function(function, seen)
    elif inspect.ismethod(function.__call__):  # an object that can be called
        yield from _parts(function.__call__, seen)
    else:  # such as a function that is written in C
        yield getattr(function, "__qualname__", type(function).__qualname__)


def _parts_of_a_function(function: Any, seen: set[object]) -> Iterator[str]:
    yield _code_of(function)
    yield from _constants([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).items()])
    for name, value in _outer_variables(function):
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            yield from _parts(value, seen)
        elif _is_constant(value) and (name.isupper() or name in function.__code__.co_freevars) and not is_secret(name):
            yield repr(value)


def _code_of(function: Any) -> str:
    """The source without comments and layout. For a lambda, or a function that was typed at a prompt, its bytecode."""
    if function.__name__ != "<lambda>":  # a lambda's source is the whole line on which it stands
        with suppress(OSError, SyntaxError):
            source = inspect.getsource(function)
            is_indented = source[0].isspace()
            return ast.unparse(ast.parse(f"if True:\n{source}" if is_indented else source))
    return "\n".join(map(_bytecode, _with_inner_code(function.__code__)))


def _bytecode(code: CodeType) -> str:
    sets = [sorted(map(repr, constant)) for constant in code.co_consts if isinstance(constant, frozenset)]
    return repr([code.co_code, code.co_names, sets, list(_constants(code.co_consts))])


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)


def _outer_variables(function: Any) -> list[tuple[str, object]]:
    """The variables that it reads from its module or from the function that made it, and does not assign to."""
    steps = [step for code in _with_inner_code(function.__code__) for step in dis.get_instructions(code)]
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    variables = {name: function.__globals__[name] for name in names if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable has no value yet
            variables[name] = cell.cell_contents
    assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    return [(name, variables[name]) for name in sorted(variables) if name not in assigned]


def _constants(values: Iterable[object]) -> Iterator[str]:
    """Only texts and numbers count. Anything else may be a cache or a client, which differs from run to run."""
    return (repr(value) for value in values if _is_constant(value))


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, _CONSTANT_TYPES)
