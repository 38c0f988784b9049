"""An example agent that reads an invoice's fields from its file. It is a few patterns: there is no model behind it.

It has three faults for the checks to find. It misses negative amounts, misreads decimal commas, and cannot read a scan.
"""

import re
from base64 import b64decode

from orchestrator.files.accepted import PDF
from orchestrator.files.formats import text_of_first_page
from orchestrator.text.jsontext import JSONObject


def read_invoice(inputs: JSONObject) -> JSONObject:
    """Setpoint sends a file as an object with its `name`, its `mediaType`, and its bytes in base64 as `data`."""
    file = inputs["invoice"]
    text = text_of_first_page(b64decode(file["data"])) if file["mediaType"] == PDF else ""
    lines = re.findall(r"(?m)^([A-Z]-\d+) .* (\d+) ([\d,.]+)\s*$", text)
    total = _first(r"Total ([\d,.]+)", text)
    return {
        "vendor": _first(r"(.+)", text),
        "number": _first(r"Invoice (\S+)", text),
        "due": _first(r"Due (.+)", text),
        "total": _amount(total) if total else None,
        "lines": [{"sku": sku, "quantity": int(count), "amount": _amount(amount)} for sku, count, amount in lines],
    }


def _first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text)
    return match[1].strip() if match else None


def _amount(text: str) -> float:
    return float(text.replace(",", ""))
