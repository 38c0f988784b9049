import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from setpoint.demo import invoice_agent


@pytest.mark.skipif(not shutil.which("curl"), reason="The example uses curl")
def test_the_example_in_the_docs_passes_its_gate(api):
    script = re.search(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs" / "api.md").read_text(), re.DOTALL)[1]
    with invoice_agent.Server(("127.0.0.1", 0), invoice_agent.Handler) as agent:
        threading.Thread(target=agent.serve_forever, daemon=True).start()
        names = {"BASE": api.base, "TOKEN": api.token, "AGENT_URL": f"http://127.0.0.1:{agent.server_port}/v1"}
        subprocess.run(["sh", "-ec", script], env=os.environ | names, check=True)
        assert api.finish(api.all("/evaluations/runs")[0])["gate"]["status"] == "passed"
        agent.shutdown()
