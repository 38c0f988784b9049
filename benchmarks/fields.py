"""A large run that is scored by field: its speed, and the time to open its accuracy by field."""

import typer

from benchmarks.installation import fresh_setpoint, model_server
from benchmarks.model_server import RECORD
from benchmarks.timing import report
from evals.evaluators.fields.accuracy import MOST_FIELDS
from orchestrator.text.jsontext import JSONObject

CASES_IN_A_REQUEST = 10_000
CHECK = {"type": "json_fields", "fields": {"decision": "ignore_case", "lines": "key item", "lines.amount": "number"}}


def case(number: int) -> JSONObject:
    """Each expects one more field, so that the run has as many names as it keeps count of."""
    expected = RECORD | {f"extra-{number % MOST_FIELDS}": number}
    return {"input": {"question": f"Invoice {number}"}, "expectedOutput": expected}


def main(cases: int = 50_000) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)
        agent = setpoint.agent("invoices", outputSchema={"type": "object"})
        items = [case(number) for number in range(cases)]
        dataset = setpoint.dataset(agent, items[:CASES_IN_A_REQUEST], evaluators=[CHECK])
        for start in range(CASES_IN_A_REQUEST, cases, CASES_IN_A_REQUEST):
            setpoint.call("POST", f"{dataset['path']}/items", {"items": items[start : start + CASES_IN_A_REQUEST]})
        if cases > CASES_IN_A_REQUEST:
            setpoint.call("POST", f"{dataset['path']}/versions")
        run = setpoint.wait_for(setpoint.start(dataset))
        fields = len(run["fieldAccuracy"]["fields"])
        print(f"{cases:,} cases of 20 lines in {run['durationSeconds']:.1f} s: {run['errors']} errors, {fields} fields")
        report("The run's page", setpoint.opening(run["url"]), rounds=20)
        report("A field's cases", setpoint.opening(f"{run['url']}?wrongField=extra-1"), rounds=20)
        report("API: the run", setpoint.asking(f"/evaluations/runs/{run['id']}"), rounds=20)


if __name__ == "__main__":
    typer.run(main)
