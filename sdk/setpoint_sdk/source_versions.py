"""Gives a function a version that changes when its code or its settings do."""

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import CodeType
from typing import Any

_CONSTANT_TYPES = (str, bytes, int, float, type(None))


def version_of(function: Callable[..., Any]) -> str:
    """It covers the function's own source, but not that of the functions which it calls."""
    text = "\n".join(_parts(function))
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:12]


def _parts(function: Any) -> Iterator[str]:
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        yield from _parts(function.func)
        yield from _constants([*function.args, *sorted(function.keywords.items())])
    elif inspect.ismethod(function):
        yield from _parts(function.__func__)
        yield from _constants(getattr(function.__self__, "__dict__", {}).items())
    elif inspect.isfunction(function):
        yield _code_of(function)
        yield from _constants(_values_used_by(function))
    elif inspect.ismethod(function.__call__):  # an object that can be called
        yield from _parts(function.__call__)
    else:  # such as a function that is written in C
        yield getattr(function, "__qualname__", type(function).__qualname__)


def _code_of(function: Any) -> str:
    """The source without comments and layout. For a lambda, or a function that was typed at a prompt, its bytecode."""
    if function.__name__ != "<lambda>":  # a lambda's source is the whole line on which it stands
        with suppress(OSError, SyntaxError):
            source = inspect.getsource(function)
            is_indented = source[0].isspace()
            return ast.unparse(ast.parse(f"if True:\n{source}" if is_indented else source))
    return _bytecode(function.__code__)


def _bytecode(code: CodeType) -> str:
    inner = [_bytecode(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    sets = [sorted(map(repr, constant)) for constant in code.co_consts if isinstance(constant, frozenset)]
    return repr([code.co_code, code.co_names, inner, sets, list(_constants(code.co_consts))])


def _values_used_by(function: Any) -> Iterator[object]:
    """Its defaults, the variables of the function that made it, and the constants of its module that it names."""
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).items()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            yield cell.cell_contents
    for name in function.__code__.co_names:
        if name.isupper():
            yield function.__globals__.get(name)


def _constants(values: Iterable[object]) -> Iterator[str]:
    """Only texts and numbers count. Anything else may be a cache or a client, which differs from run to run."""
    return (repr(value) for value in values if _is_constant(value))


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, _CONSTANT_TYPES)
