"""Reads from a user's code what its function `evaluate` takes. The code is parsed, and never run."""

import ast
import threading
import warnings
from dataclasses import dataclass
from functools import lru_cache

PARAMETERS = ("input", "output", "expected", "metadata", "trace")
FILE_NAME = "<python check>"
_HOW_TO_CHOOSE = f"Choose from {', '.join(PARAMETERS[:-1])} and {PARAMETERS[-1]}"

# Python warns of such things as "\d" in a string, which is no matter for the server's log.
warnings.filterwarnings("ignore", module=FILE_NAME)
_parsing = threading.Lock()  # some releases of Python fail when two threads build syntax trees at once


@dataclass(frozen=True)
class Signature:
    parameters: frozenset[str]
    optional: frozenset[str]  # the parameters that have a default
    wanted_as_text: frozenset[str]  # those that are annotated as `str`, or passed to `json.loads`
    is_async: bool


def parse(code: str) -> ast.Module:
    """Returns the code's syntax tree. Raises ValueError, with the line, if it is not valid Python."""
    try:
        with _parsing:
            compile(code, FILE_NAME, "exec", dont_inherit=True)  # finds more than parsing does, such as a stray return
            return ast.parse(code, FILE_NAME)
    except SyntaxError as error:
        raise ValueError(f"Line {error.lineno or 1}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise ValueError("The code is nested too deeply") from None


@lru_cache(maxsize=512)
def signature_of(code: str) -> Signature:
    """Raises ValueError unless the code defines an `evaluate` whose parameters are all known."""
    function = _find_evaluate(parse(code))
    arguments = function.args
    if arguments.vararg or arguments.kwarg or arguments.posonlyargs:
        raise ValueError(f"Line {function.lineno}: evaluate takes only named parameters. {_HOW_TO_CHOOSE}")
    parameters = [*arguments.args, *arguments.kwonlyargs]
    for parameter in parameters:
        if parameter.arg not in PARAMETERS:
            raise ValueError(f"Line {parameter.lineno}: There is no parameter {parameter.arg}. {_HOW_TO_CHOOSE}")

    first_with_a_default = len(arguments.args) - len(arguments.defaults)
    optional = {parameter.arg for parameter in arguments.args[first_with_a_default:]}
    for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        if default is not None:
            optional.add(parameter.arg)
    annotated_as_text = {parameter.arg for parameter in parameters if _is_text(parameter.annotation)}
    return Signature(
        parameters=frozenset(parameter.arg for parameter in parameters),
        optional=frozenset(optional),
        wanted_as_text=frozenset(annotated_as_text | _names_parsed_as_json(function)),
        is_async=isinstance(function, ast.AsyncFunctionDef),
    )


def _find_evaluate(tree: ast.Module) -> ast.FunctionDef | ast.AsyncFunctionDef:
    for statement in reversed(tree.body):
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and statement.name == "evaluate":
            return statement
    raise ValueError("Define a function named evaluate, such as: def evaluate(output, expected): …")


def _is_text(annotation: ast.expr | None) -> bool:
    return annotation is not None and ast.unparse(annotation) in ("str", "str | None", "Optional[str]")


def _names_parsed_as_json(function: ast.AST) -> set[str]:
    """The names that the function passes to `json.loads`."""
    names = set()
    for node in ast.walk(function):
        match node:
            case ast.Call(func=ast.Attribute(attr="loads") | ast.Name(id="loads"), args=[ast.Name(id=name), *_]):
                names.add(name)
    return names
