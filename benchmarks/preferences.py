"""How quickly a judge's preference starts and is worked through, and the pages that show it."""

import time

import typer

from benchmarks.installation import Setpoint, fresh_setpoint, model_server
from benchmarks.model_server import MODEL
from benchmarks.timing import report
from orchestrator.text.jsontext import JSONObject

PATH = "/evaluations/preferences"


def submit(setpoint: Setpoint, dataset: JSONObject, cases: int, answer: str) -> JSONObject:
    outputs = [{"name": f"case-{n}", "output": f"{answer} {n}"} for n in range(cases)]
    body = {"datasetVersion": 1, "outputs": outputs, "concurrency": 10}
    return setpoint.wait_for(setpoint.call("POST", f"{dataset['path']}/submissions", body))


def main(cases: int = 50_000, seconds_of_judging: float = 15) -> None:
    with model_server(0) as url, fresh_setpoint() as setpoint:
        setpoint.connect(url)
        items = [{"name": f"case-{n}", "input": {"n": n}} for n in range(cases)]
        dataset = setpoint.dataset(setpoint.agent("writer"), items, evaluators=[{"type": "contains", "value": " "}])
        baseline = submit(setpoint, dataset, cases, "The invoice is")
        candidate = submit(setpoint, dataset, cases, "We approved invoice")
        connection = setpoint.call("GET", "/connections")["items"][0]["name"]
        body = {"baselineRunId": baseline["id"], "candidateRunId": candidate["id"], "model": f"{connection}:{MODEL}"}
        report("estimate", lambda: setpoint.call("POST", f"{PATH}/estimate", body), rounds=3)
        report("start", lambda: setpoint.call("POST", PATH, body), rounds=1)
        (preference,) = setpoint.call("GET", PATH)["items"]
        time.sleep(seconds_of_judging)
        report("preference, while judging", setpoint.opening(preference["url"]), rounds=20)
        path = f"{PATH}/{preference['id']}"
        report("cancel", lambda: setpoint.call("POST", f"{path}/cancel"), rounds=1)
        pages = {
            "compare": f"{candidate['url']}/compare",
            "preference": preference["url"],
            "preference, last page": f"{preference['url']}?page=last",
            "preference, ties": f"{preference['url']}?outcome=tie",
            "preference, no verdict, last page, a case": f"{preference['url']}?outcome=none&page=last&case={cases}",
        }
        for label, page in pages.items():
            report(label, setpoint.opening(page), rounds=20)
        print(f"Judged before the cancel: {setpoint.call('GET', path)['ties']:,} cases, in two calls each")


if __name__ == "__main__":
    typer.run(main)
