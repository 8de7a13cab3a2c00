"""The services against their own OpenAPI document, with generated requests."""

import subprocess
import sys

from running import copy_of, served


def test_no_request_gives_a_server_error_or_an_answer_outside_the_schema(sample_settings, tmp_path):
    settings = copy_of(sample_settings, tmp_path / "home", admin_key="admin")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    with served(settings) as server:
        run = subprocess.run(
            [
                *(sys.executable, "-c", "from schemathesis.cli import schemathesis as run; run()"),
                *("run", f"{server.client.base_url}/openapi.json", "--seed", "1", "--no-color"),
                *("--checks", f"{checks},response_schema_conformance", "--max-examples", "40"),
                *("--phases", "examples,fuzzing", "--header", "Authorization: Bearer admin"),
                *("--suppress-health-check", "all"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-8000:]
    assert " passed" in run.stdout
