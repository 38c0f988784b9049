"""The form of the process designer. It holds the whole graph, which may be broken until it is saved.

Each node is a row: a small form whose fields' names share a prefix, such as node0. An edge is a field that names the
node to run next, and the first row is the start. A `body` is a form's values as the API takes them.
"""

from typing import ClassVar

from django import forms
from django.http import HttpRequest

from orchestrator.access.workspaces.models import Member
from orchestrator.errors import Invalid
from orchestrator.processes.conditions import OPERATORS
from orchestrator.processes.drawing import Box
from orchestrator.processes.models import Process
from orchestrator.processes.nodes import read_node
from orchestrator.text.jsontext import JSONObject
from orchestrator.web.pages.conflicts import Editor, Unshown, Values
from orchestrator.web.pages.fields import LooseValue
from orchestrator.web.pages.forms import Form
from orchestrator.web.pages.rows import RequestRow, RowForm, Rows
from orchestrator.web.pages.untouched import keep_untouched

REDRAWS = {"data-redraw": True}  # a change to a widget with these attributes draws the graph again


def edge(label: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, widget=forms.Select(REDRAWS))


class NodeRow(RowForm):
    """The form of one node. Its edges hold their targets' form prefixes, not ids, so renaming a node breaks none."""

    id = forms.CharField(label="Name", widget=forms.TextInput(REDRAWS))
    edges: ClassVar[tuple[str, ...]] = ("next",)

    def box(self, ids: dict[str, str]) -> Box:
        """Returns the node's box in the drawing. `ids` has each node's id, by its form prefix."""
        try:
            summary = read_node(self.body() | self.targets(ids)).summary if self.is_valid() else ""
        except ValueError:
            summary = ""
        edges = {self.key_of(name): self.text(name) or None for name in self.edges}
        return Box(str(self.prefix), self.text("id"), str(self.type), summary, edges, is_broken=bool(self.errors))

    def targets(self, ids: dict[str, str]) -> dict[str, str]:
        """Returns the edges as the API takes them, with ids."""
        return {self.key_of(name): ids[self.text(name)] for name in self.edges if self.text(name) in ids}


class ConditionRow(NodeRow):
    value = LooseValue(rows=1, placeholder="{{ previous.decision }}")
    operator = forms.ChoiceField(choices=[(name, name.replace("_", " ")) for name in OPERATORS])
    compare_to = LooseValue(rows=1)
    then = edge("If so, go to")
    otherwise = edge("Otherwise, go to")

    type = "condition"
    label = "Condition"
    about = "Chooses which of two nodes runs next."
    aliases = {"else": "otherwise"}
    edges = ("then", "otherwise")


class HttpRow(RequestRow, NodeRow):
    next = edge("Then go to")

    label = "HTTP request"
    about = "Calls a service. Without a body, it sends the process's inputs."
    field_order = ["id", "method", "next", "url"]


class OutputRow(NodeRow):
    value = LooseValue(rows=2, placeholder="{{ previous }}", help_text="Text or JSON, with placeholders.")

    type = "output"
    label = "Output"
    about = "Ends the process with this answer."
    edges = ()


# The kinds of node that can be added. The agents app adds its own at start-up.
node_rows: list[type[NodeRow]] = [ConditionRow, HttpRow, OutputRow]


class ProcessForm(Form):
    name = forms.CharField()
    description = forms.CharField(required=False)

    def prepare(self, request: HttpRequest, actor: Member, process: Process | None) -> None:
        self.nodes = Rows("node", node_rows, actor)
        self.stored_nodes = {node["id"]: node for node in process.current.nodes} if process else {}
        self.is_saving = request.POST.get("action") == "save"
        if self.is_bound:
            self.nodes.load(request.POST)
            self._follow_button(request.POST.get("action", ""))
            self._offer_edges()
        elif process:
            self._show_nodes(process.current.nodes)
        if process:
            # Saving is refused if someone else has changed the process. The editor lets the form compare the typed
            # nodes with stored ones, and show those in their place.
            nodes_editor = Editor(lambda nodes: self._holds_nodes(actor, nodes), self._show_nodes)
            self.edits([process], lambda: _stored_values(process), {"Nodes": nodes_editor})
        if not self.is_saving:
            self.hide_errors()

    @property
    def rows(self) -> list[NodeRow]:
        return [row for row in self.nodes if isinstance(row, NodeRow)]

    @property
    def ids(self) -> dict[str, str]:
        return {str(row.prefix): row.text("id").strip() for row in self.rows}

    def body(self) -> JSONObject:
        nodes = self.nodes.bodies()
        if not nodes:
            raise Invalid("Correct the marked nodes first." if self.rows else "Add a node first.")
        linked = [node | row.targets(self.ids) for node, row in zip(nodes, self.rows, strict=True)]
        # A setting whose meaning has not changed keeps the spelling with which it was stored.
        kept = [keep_untouched(node, self.stored_nodes.get(node.get("id"), node), read_node) for node in linked]
        return {"description": ""} | super().body() | {"nodes": kept}

    def show_error(self, path: str, message: str) -> None:
        if not self.nodes.show_error(path, "nodes", message):
            super().show_error(path, message)

    def boxes(self) -> list[Box]:
        return [row.box(self.ids) for row in self.rows]

    def _show_nodes(self, nodes: list[JSONObject]) -> None:
        self.nodes.show(nodes)
        prefixes = {node_id: prefix for prefix, node_id in self.ids.items()}
        for row, name in self._edges():
            row.retype(name, prefixes.get(row.text(name), ""))
        self._offer_edges()

    def _holds_nodes(self, actor: Member, nodes: list[JSONObject] | None) -> bool:
        other = ProcessForm()
        other.nodes = Rows("node", node_rows, actor)
        other._show_nodes(nodes or [])
        return other.nodes.texts() == self.nodes.texts()

    def _offer_edges(self) -> None:
        for row, name in self._edges():
            other_nodes = [(prefix, node_id) for prefix, node_id in self.ids.items() if prefix != row.prefix]
            row.offer(name, [("", "The end"), *other_nodes])

    def _edges(self) -> list[tuple[NodeRow, str]]:
        return [(row, name) for row in self.rows for name in row.edges]

    def _follow_button(self, action: str) -> None:
        """Adjust the edges and the order after a button has added a node, removed one or made one the start."""
        if self.nodes.added:
            self._name_and_attach(self.nodes.added)
        if self.nodes.removed:
            self._close_gap(self.nodes.removed)
        self.nodes.rows.sort(key=lambda row: action != f"start-{row.prefix}")  # the chosen node sorts first

    def _name_and_attach(self, added: RowForm) -> None:
        """Attach a new node to the first edge that ends the process. A condition's edges are preferred."""
        added.retype("id", self._unused_id(str(added.type)))
        open_edges = [(row, name) for row, name in self._edges() if row is not added and not row.text(name)]
        if not open_edges:
            return
        of_conditions = [(row, name) for row, name in open_edges if name != "next"]
        row, name = of_conditions[0] if of_conditions else open_edges[0]
        row.retype(name, str(added.prefix))

    def _unused_id(self, node_type: str) -> str:
        node_id = node_type
        number = 1
        while node_id in self.ids.values():
            number += 1
            node_id = f"{node_type}-{number}"
        return node_id

    def _close_gap(self, removed: RowForm) -> None:
        """Points the edges that led to a removed node at the node that came after it."""
        for row, name in self._edges():
            if row.text(name) == removed.prefix:
                row.retype(name, removed.text("next"))


def _stored_values(process: Process) -> Values:
    return {
        "name": process.name,
        "description": process.description,
        "Nodes": process.current.nodes,
        # Of an `Unshown` value, the page carries only a digest, and can only say that it changed.
        "Header values or secrets": Unshown(process.current.sealed_headers),
    }
