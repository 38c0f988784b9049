from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from orchestrator.traces.spans import Span


class SpanTree:
    """A list of spans, parents first, in which ancestors can be looked up.

    A trace may be thousands of spans deep. So most methods answer for all spans in one pass, by span id.
    """

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = list(spans)
        self._by_id: dict[str | None, Span] = {span["id"]: span for span in spans}

    def of_kind(self, *kinds: str) -> list[Span]:
        return [span for span in self.spans if span["kind"] in kinds]

    def ancestors(self, span: Span) -> Iterator[Span]:
        """Yields the span's ancestors, the nearest first."""
        parent = self._by_id.get(span["parentId"])
        while parent is not None:
            yield parent
            parent = self._by_id.get(parent["parentId"])

    def is_above(self, ancestor: Span, span: Span) -> bool:
        return self._positions[span["id"]].start in self._positions[ancestor["id"]][1:]

    @cached_property
    def _positions(self) -> dict[str, range]:
        """For each span, where in the list it and its descendants are. They follow one another."""
        ends: dict[str | None, int] = {}
        positions = {}
        for index, span in reversed(list(enumerate(self.spans))):
            end = ends.get(span["id"], index + 1)
            positions[span["id"]] = range(index, end)
            ends.setdefault(span["parentId"], end)
        return positions

    def ids_above(self, spans: Iterable[Span]) -> set[str]:
        """Returns the ids of all ancestors of these spans."""
        ids: set[str] = set()
        for span in spans:
            for ancestor in self.ancestors(span):
                if ancestor["id"] in ids:
                    break
                ids.add(ancestor["id"])
        return ids

    def nearest(self, *kinds: str) -> dict[str, Span]:
        """Returns each span's nearest ancestor of one of these kinds. A span that has none is left out."""
        return self.nearest_where(lambda ancestor: ancestor["kind"] in kinds)

    def nearest_where(self, fits: Callable[[Span], bool]) -> dict[str, Span]:
        """Returns each span's nearest ancestor that fits. A span that has none is left out."""
        found: dict[str, Span] = {}
        for span in self.spans:
            parent = self._by_id.get(span["parentId"])
            if parent is None:
                continue
            if fits(parent):
                found[span["id"]] = parent
            elif parent["id"] in found:
                found[span["id"]] = found[parent["id"]]
        return found

    def roots(self) -> dict[str, Span]:
        """Returns each span's outermost ancestor, or the span itself if its parent is not in the tree."""
        roots: dict[str, Span] = {}
        for span in self.spans:
            roots[span["id"]] = roots.get(span["parentId"] or "", span)
        return roots

    def depths(self) -> dict[str, int]:
        """Returns how many ancestors each span has."""
        depths: dict[str, int] = {}
        for span in self.spans:
            depths[span["id"]] = depths.get(span["parentId"] or "", -1) + 1
        return depths
