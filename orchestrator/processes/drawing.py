"""Lays a graph out from top to bottom. It draws a broken graph too, since that is when a picture helps most."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.processes.graph import Graph

WIDTH, HEIGHT, ACROSS, DOWN, MARGIN = 176, 52, 196, 100, 34


@dataclass
class Box:
    key: str
    name: str
    type: str
    summary: str
    edges: dict[str, str | None]
    is_broken: bool = False
    is_taken: bool = False
    x: int = 0
    y: int = 0


@dataclass(frozen=True)
class Arrow:
    path: str
    label: str
    x: float
    y: float
    is_taken: bool


@dataclass(frozen=True)
class Drawing:
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int


def draw_graph(graph: Graph, taken: Sequence[str] = ()) -> Drawing:
    boxes = [
        Box(node.id, node.id, node.type, node.summary, node.edges, is_taken=node.id in taken) for node in graph.nodes
    ]
    return draw(boxes, set(pairwise(taken)))


def draw(boxes: list[Box], taken: Collection[tuple[str, str]] = ()) -> Drawing:
    by_key, layers = {box.key: box for box in boxes}, defaultdict[int, list[Box]](list)
    for key, depth in _depths(boxes).items():
        layers[depth].append(by_key[key])
    widest = max(map(len, layers.values()), default=1)
    for depth, layer in layers.items():
        for place, box in enumerate(layer):
            box.x, box.y = MARGIN + (2 * place + widest - len(layer)) * ACROSS // 2, 4 + depth * DOWN
    arrows = [
        _arrow(box, key, by_key.get(target or ""), (box.key, target) in taken)
        for box in boxes
        for key, target in box.edges.items()
        if target in by_key or key != "next"
    ]
    return Drawing(boxes, arrows, 2 * MARGIN + (widest - 1) * ACROSS + WIDTH, len(layers) * DOWN)


def _depths(boxes: list[Box]) -> dict[str, int]:
    """By the longest way from the start, in the order of a walk that takes `then` first."""
    targets = {box.key: list(box.edges.values()) for box in boxes}
    depths: dict[str, int] = {}
    finished: list[str] = []

    def visit(key: str | None) -> None:
        if key in targets and key is not None and key not in depths:
            depths[key] = 0
            for target in targets[key]:
                visit(target)
            finished.append(key)

    for box in boxes:
        visit(box.key)
    for at, key in reversed(list(enumerate(finished))):
        for target in set(targets[key]).intersection(finished[:at]):  # any other edge closes a circle
            depths[str(target)] = max(depths[str(target)], depths[key] + 1)
    return depths


def _arrow(source: Box, key: str, target: Box | None, is_taken: bool) -> Arrow:
    x, y = source.x + WIDTH * {"then": 0.3, "else": 0.7}.get(key, 0.5), source.y + HEIGHT
    label = {"then": "yes", "else": "no"}.get(key, "")
    if target is None:
        return Arrow(f"M{x} {y}v14", f"{label}: end", x, y + 28, is_taken)
    if target.y - source.y == DOWN:
        end = target.x + WIDTH / 2
        return Arrow(
            f"M{x} {y}C{x} {y + 30} {end} {target.y - 30} {end} {target.y - 2}",
            label,
            x + (18 if end < x else -18),
            y + 15,
            is_taken,
        )
    # It passes other layers, or goes back, so it takes the side.
    is_left = key == "then"
    edge, start = (target.x - 2, source.x) if is_left else (target.x + WIDTH + 2, source.x + WIDTH)
    bulge = min(start, edge) - 36 if is_left else max(start, edge) + 36
    top, bottom = source.y + HEIGHT / 2, target.y + HEIGHT / 2
    path = f"M{start} {top}C{bulge} {top} {bulge} {bottom} {edge} {bottom}"
    return Arrow(path, label, start + (-16 if is_left else 16), top - 5, is_taken)
