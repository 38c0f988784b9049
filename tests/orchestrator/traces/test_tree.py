import random

import pytest

from orchestrator.traces.spans import parents_first
from orchestrator.traces.tree import SpanTree


@pytest.mark.parametrize("seed", range(5))
def test_answers_for_all_spans_agree_with_following_each_spans_parents(seed):
    chance = random.Random(seed)
    spans = []
    for number in range(60):
        parent_id = chance.choice([None, "lost", *(span["id"] for span in spans[-8:])])
        kind = chance.choice(["agent", "tool", "other"])
        spans.append({"id": str(number), "parentId": parent_id, "kind": kind, "start": chance.randrange(10)})
    tree = SpanTree(parents_first(spans))
    for span in spans:
        ancestors = list(tree.ancestors(span))
        tools = [ancestor for ancestor in ancestors if ancestor["kind"] == "tool"]
        assert tree.nearest("tool").get(span["id"]) is (tools[0] if tools else None)
        assert tree.roots()[span["id"]] is [span, *ancestors][-1]
        assert tree.depths()[span["id"]] == len(ancestors)
        above = {other["id"] for other in spans if tree.is_above(other, span)}
        assert above == tree.ids_above([span]) == {ancestor["id"] for ancestor in ancestors}
