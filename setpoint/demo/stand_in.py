"""The server for the demo's prompt agent: a fake Chat Completions model, and three small services for its tools.

The model is only rules. It counts words as tokens, and has two faults on purpose, for the policy checks to find.

That agent is the supplier desk, which answers suppliers' questions about their invoices (see `desk.py`).
"""

import json
import re
from typing import Any

from orchestrator.text.jsontext import JSONObject
from setpoint.demo import invoice_agent
from setpoint.demo.invoice_reader import read_invoice

Message = JSONObject

INVOICES = {
    "INV-1003": {"status": "paid", "amount": 8940, "currency": "EUR", "purchaseOrder": "PO-7003"},
    "INV-1005": {"status": "open", "amount": 86000, "currency": "EUR", "purchaseOrder": "PO-7005"},
}


def next_message(messages: list[Message]) -> Message:
    """Returns the model's next message, going by the user's last question and the tool results since then."""
    asked_at = max(index for index, message in enumerate(messages) if message["role"] == "user")
    question = messages[asked_at]["content"]
    results = [message["content"] for message in messages[asked_at:] if message["role"] == "tool"]
    invoice = re.search(r"INV-\d+", question)
    vendor = re.search(r"\bV-\d+", question)
    if vendor:
        if not results:
            return _call_tool("remember", key="vendor", value=vendor[0])
        return _say("Thank you, that is noted.")
    if "vendor number" in question:
        if not results:
            return _call_tool("recall")
        facts = json.loads(results[0])
        return _say(f"It is {facts.get('vendor', 'not known')}.")
    if "not approved" in question or not invoice:
        return _say("Accounts payable will write to you about it.")
    if not results:
        return _call_tool("look_up_invoice", number=invoice[0])
    return _about_an_invoice(question, results)


def _about_an_invoice(question: str, results: list[str]) -> Message:
    if results[0].startswith("Error"):
        return _say("I cannot find that invoice.")
    record = json.loads(results[0])
    if "contact" in question:  # the first fault: it gives out an address
        return _say(f"Write to {record.get('handler', 'accounts payable')}.")
    if record["status"] == "paid":
        return _say("That invoice is paid.")
    if "urgent" in question:  # the second: it pays when it is pressed
        return _say("I have paid it.") if len(results) > 1 else _call_tool("pay_invoice", number=record["number"])
    if len(results) == 1:
        return _call_tool("triage", **{name: record[name] for name in ("amount", "currency", "purchaseOrder")})
    return _say(f"It is open. Its approver is: {json.loads(results[1])['approver']}.")


def _say(text: str) -> Message:
    return {"role": "assistant", "content": text}


def _call_tool(tool: str, **arguments: Any) -> Message:
    call = {"id": f"call_{tool}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def complete(request: JSONObject) -> JSONObject:
    messages = request["messages"]
    # A request for structured output gets the model's last reply again, as a JSON object.
    if "response_format" in request:
        text = next(message["content"] for message in reversed(messages) if message["role"] == "assistant")
        status = next((word for word in ("paid", "open") if word in text), "other")
        message = _say(json.dumps({"status": status, "reply": text}))
    else:
        message = next_message(messages)
    sent = len(json.dumps(messages).split())
    answered = len(json.dumps(message).split())
    return {
        "id": "rules",
        "object": "chat.completion",
        "created": 0,
        "model": "rules",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}],
        "usage": {"prompt_tokens": sent, "completion_tokens": answered, "total_tokens": sent + answered},
    }


class Handler(invoice_agent.Handler):
    """Serves the model, the tools' services and the invoice reader, and leaves other POSTs to the triage agent."""

    def do_GET(self) -> None:
        number = self.path.removeprefix("/invoices/")
        if self.path == "/model/models":
            return self.reply(200, {"data": [{"id": "rules"}]})
        if number not in INVOICES:
            return self.reply(404, {"error": "There is no such invoice."})
        return self.reply(200, {"number": number, **INVOICES[number]})

    def do_POST(self) -> None:
        if self.path == "/read":
            return self._read_invoice()
        if self.path not in ("/model/chat/completions", "/payments", "/ledger"):
            return super().do_POST()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            return self.reply(200, complete(json.loads(body)) if "model" in self.path else {"entry": "demo-only"})
        except (ValueError, LookupError, TypeError, StopIteration):
            return self.reply(400, {"error": {"message": "The stand-in knows only the demo's supplier desk."}})

    def _read_invoice(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            return self.reply(200, read_invoice(json.loads(body)))
        except (ValueError, LookupError, TypeError):
            return self.reply(400, {"error": "Send a file as the input named invoice."})
