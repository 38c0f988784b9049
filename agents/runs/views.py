"""The page on which a user tries an agent's draft with some inputs. Such a run is a trial."""

from typing import Any
from urllib.parse import quote
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.definitions.models import Agent
from agents.runs import actions
from orchestrator.access.workspaces.models import Member
from orchestrator.jobs.models import Job
from orchestrator.jobs.tasks import NewJob
from orchestrator.schemas import Schema
from orchestrator.text import jsontext
from orchestrator.text.file_references import IN_TEXT, file_ids_in
from orchestrator.text.jsontext import JSONObject
from orchestrator.text.placeholders import input_names
from orchestrator.traces.waterfall import waterfall
from orchestrator.web.pages.forms import Form, JSONArea, TextArea, json_text
from orchestrator.web.pages.views import filters, page, render


class ShownTrial(Schema):
    job: UUID | None = None


class TrialForm(Form):
    """One box for each input that the prompt names. If it names none, or a nested one, one box for JSON."""

    def __init__(self, *arguments: Any, agent: Agent, last_inputs: JSONObject, **options: Any) -> None:
        super().__init__(*arguments, **options)
        names = input_names(agent.config.get("prompt") or "")
        needs_json = any("." in name or name == "inputs" for name in names)
        self.input_names = [] if needs_json else names
        for name in self.input_names:
            self.fields[_field_name(name)] = TextArea(label=name, initial=jsontext.as_text(last_inputs.get(name, "")))
        if not self.input_names:
            initial = json_text(last_inputs or None)
            self.fields["inputs"] = JSONArea(rows=10, placeholder='{"question": "…"}', initial=initial, required=True)

    def clean(self) -> None:
        for name in self.input_names:
            if _field_name(name) not in self.data:
                self.add_error(_field_name(name), "The prompt has changed, and now takes this input too.")
            elif _mixes_text_and_files(self.cleaned_data.get(_field_name(name)) or ""):
                self.add_error(_field_name(name), "Give a file a box of its own, with no other text.")

    def body(self) -> JSONObject:
        typed = {name: _value_of(self.cleaned_data[_field_name(name)]) for name in self.input_names}
        return {"inputs": typed} if self.input_names else super().body()


def _value_of(text: str) -> object:
    """A box holds text, unless that is JSON which refers to files."""
    structured = jsontext.structure(text) if text else None
    return structured if file_ids_in(structured) else text


def _mixes_text_and_files(text: str) -> bool:
    """The model would get such a reference as text, and not the file."""
    return bool(IN_TEXT.search(text)) and isinstance(_value_of(text), str)


def _field_name(input_name: str) -> str:
    """A box is named after its input, so that its text stays with that input when the prompt is changed."""
    return f"input-{quote(input_name, safe='')}"


@page(get="agents.edit", post="agents.edit")
def trial(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    agent = actor.fetch(Agent, key=key)
    job_id = ShownTrial.parse(filters(request, "job")).job
    job = actor.fetch(Job, id=job_id, target_id=agent.id) if job_id else None
    example = job or actor.rows(Job).filter(target_id=agent.id).order_by("id").last()
    form = TrialForm.of(request, agent=agent, last_inputs=example.inputs if example else {})
    started = form.submit(lambda body: actions.try_draft(agent, NewJob.parse(body)))
    if started:
        return redirect(f"{request.path}?job={started.id}")
    context = {"agent": agent, "form": form, "job": job, "spans": waterfall(job) if job else None}
    return render(request, "agents/try.html", context)
