"""Finds what a user's code needs and the sandbox's Python lacks, so that saving can say so. The code is never run.

The sandbox itself is asked, so there is no list of its features to keep up. It is given probes: single statements, such
as `import numpy` or `re.VERBOSE`, that each try one thing which the code uses.
"""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from evals.evaluators.python.sandbox import CodeError, SandboxFailed, Session, new_session
from evals.evaluators.python.signature import parse

STOP = "Parsed, and stopped before the first line."


class Probe(NamedTuple):
    line: int  # where the user's code needs what is tried
    statement: str
    problem: str  # what to say if the statement fails
    only_kind: str | None = None  # if set, an exception of any other class is no failure


@lru_cache(maxsize=512)
def require_supported(code: str) -> None:
    """Raises ValueError, with the line, for the first thing that the sandbox lacks."""
    tree = parse(code)
    probes = [*_import_probes(tree), *sorted(_name_probes(tree), key=lambda probe: probe.line)]
    try:
        with new_session() as session:
            _require_supported_syntax(session, code, tree)
            _require_probes_to_pass(session, probes)
    except CodeError as error:
        raise ValueError(error.message) from None
    _refuse_next_of_a_generator(tree)


def _require_supported_syntax(session: Session, code: str, tree: ast.Module) -> None:
    """Has the sandbox parse the code behind a `raise`, which keeps it from running."""
    lines = re.split(r"\r\n|\r|\n", code)
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":  # it would have to come first
            for index in range(statement.lineno - 1, statement.end_lineno or statement.lineno):
                lines[index] = ""
    try:
        session.run("\n".join([f"raise ValueError({STOP!r})", *lines]))
    except CodeError as error:
        if error.message != STOP:
            line = error.lines[-1] - 1 if error.lines else 1
            problem = error.message.replace("The monty syntax parser does not yet", "The sandbox's Python does not")
            raise ValueError(f"Line {line}: {problem}") from None


def _require_probes_to_pass(session: Session, probes: list[Probe]) -> None:
    tried = set()
    for probe in probes:
        if probe.statement in tried:
            continue
        tried.add(probe.statement)
        try:
            session.run(probe.statement)
        except SandboxFailed:
            raise
        except CodeError as error:
            if probe.only_kind in (None, error.kind):
                raise ValueError(f"Line {probe.line}: {probe.problem}") from None


def _import_probes(tree: ast.Module) -> Iterator[Probe]:
    """One probe for each import, also inside functions. Later probes in the session can use the imported names."""
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    for node in sorted(imports, key=lambda node: node.lineno):
        for alias in node.names:
            if isinstance(node, ast.Import):
                statement = ast.unparse(ast.Import([alias]))
                missing = f"module {alias.name}"
            else:
                statement = ast.unparse(ast.ImportFrom(node.module, [alias], node.level))
                missing = f"{node.module or ''}.{alias.name}"
            yield Probe(node.lineno, statement, f"The sandbox's Python has no {missing}")


def _name_probes(tree: ast.Module) -> Iterator[Probe]:
    """Probes for the names that the code uses without defining them: built-in ones, imported ones and mistyped ones."""
    own_names = _names_defined_in(tree)
    nodes = list(_outside_annotations(tree))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        match node:
            case ast.Name(id=name) if name not in own_names:
                yield Probe(node.lineno, f"_ = {name}", f"The name {name} is not defined in the sandbox's Python")
            case ast.Attribute(value=ast.Name(id=name), attr=attribute) if name not in own_names:
                problem = f"The sandbox's Python has no {name}.{attribute}"
                if node in called:  # some methods, such as dict.fromkeys, exist only when they are called
                    yield Probe(node.lineno, f"_ = {name}.{attribute}()", problem, only_kind="AttributeError")
                else:
                    yield Probe(node.lineno, f"_ = {name}.{attribute}", problem, only_kind="AttributeError")
            case ast.ClassDef(bases=[ast.Name(id=name), *_]) if name not in own_names:
                yield Probe(node.lineno, f"class _({name}): pass", f"The sandbox's Python cannot subclass {name}")


def _names_defined_in(tree: ast.Module) -> set[str]:
    """The names that the code binds anywhere, other than by importing them."""
    names = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                names.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                names.add(name)
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
    return names


def _outside_annotations(tree: ast.Module) -> Iterator[ast.AST]:
    """The tree's nodes, without those of type annotations, which the sandbox does not evaluate."""
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
        waiting += [child for child in ast.iter_child_nodes(node) if child not in annotations]


def _refuse_next_of_a_generator(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="next"), args=[ast.GeneratorExp(), *_]):
                raise ValueError(
                    f"Line {node.lineno}: In the sandbox's Python, a generator expression is a list. "
                    "Write next(iter(…)) in place of next(…)"
                )
