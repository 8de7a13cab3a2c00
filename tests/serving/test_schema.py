"""The services against their own OpenAPI document: its text, its examples, generated requests."""

import subprocess
import sys

import pytest
from shelfwise.services.combined import Shelfwise

from running import copy_of, served, site_client, with_serving
from shelfwise.serving.subprocesses import WriterProcess

DOCUMENT = Shelfwise.openapi_spec
SCHEMAS = DOCUMENT["components"]["schemas"]
OPERATIONS = [
    (method, path, operation)
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
]


def resolved(content):
    return SCHEMAS[content["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]]


def send_example(client, method, path, operation):
    if method == "post":
        [body] = resolved(operation["requestBody"])["examples"]
        return client.post(path, json=body)
    given = {p["name"]: p["example"] for p in operation["parameters"] if "example" in p}
    query = {name: value for name, value in given.items() if f"{{{name}}}" not in path}
    return client.request(method, path.format(**given), params=query)


def test_every_field_has_a_description():
    fields = {
        f"{name}.{field}": details
        for name, schema in SCHEMAS.items()
        for field, details in schema.get("properties", {}).items()
    }
    assert len(fields) > 150
    assert [name for name, details in fields.items() if not details.get("description")] == []


def test_every_text_and_list_of_a_request_has_a_limit():
    def unlimited(schema):
        if "$ref" in schema:
            return unlimited(SCHEMAS[schema["$ref"].rpartition("/")[2]])
        parts = [*schema.get("anyOf", ()), *schema.get("properties", {}).values()]
        parts += [schema["items"]] if "items" in schema else []
        is_sized = schema.get("type") in ("string", "array")
        is_limited = schema.keys() & {"maxLength", "maxItems", "enum", "format"}
        return [schema] * (is_sized and not is_limited) + [s for p in parts for s in unlimited(p)]

    for method, path, operation in OPERATIONS:
        schemas = [p["schema"] for p in operation.get("parameters", ())]
        schemas += [resolved(operation["requestBody"])] if method == "post" else []
        assert [found for schema in schemas for found in unlimited(schema)] == [], path


def test_a_route_lists_only_its_own_errors():
    statuses = {path: set(map(int, operation["responses"])) for _, path, operation in OPERATIONS}
    common = {200, 400, 401, 403, 429, 503}
    assert statuses["/v1/readers/{id}"] == common
    assert statuses["/v1/feedback"] == common | {408, 413, 415}
    assert statuses["/v1/similar"] == common | {404, 408, 409, 413, 415}


def test_every_example_works_and_both_dispatches_answer_alike(
    sample_settings, tmp_path, monkeypatch
):
    # The example of feedback must not change the features between the two runs.
    monkeypatch.setattr(WriterProcess, "keep_running", lambda *_: None)
    settings, answers = copy_of(sample_settings, tmp_path / "home", admin_key="admin"), []
    for direct in (True, False):
        with site_client(with_serving(settings, direct_dispatch=direct)) as client:
            client.headers["authorization"] = "Bearer admin"
            sent = {path: send_example(client, m, path, o) for m, path, o in OPERATIONS}
        assert {path: a.text for path, a in sent.items() if a.status_code != 200} == {}
        answers.append({path: answer.json() for path, answer in sent.items()})
    assert answers[0] == answers[1]
    assert answers[0]["/v1/rerank"]["items"][-1]["flag"] is None
    assert answers[0]["/v1/console/export"]["history"]


@pytest.mark.slow
@pytest.mark.parametrize("direct", [True, False])
def test_schemathesis_finds_no_mismatch(sample_settings, tmp_path, direct):
    settings = copy_of(sample_settings, tmp_path / "home", api_key="caller", admin_key="admin")
    # A schema cannot say that a rating is on the catalogue's scale, or that a text is an export.
    # And "5" is taken for 5, and 5 for an id, although the schema gives one type for each.
    skipped = "positive_data_acceptance,negative_data_rejection"
    with served(with_serving(settings, direct_dispatch=direct, access_log=False)) as server:
        run = subprocess.run(
            [
                *(sys.executable, "-c", "from schemathesis.cli import schemathesis as run; run()"),
                *("run", f"{server.client.base_url}/openapi.json", "--seed", "1", "--no-color"),
                *("--checks", "all", "--exclude-checks", skipped, "--max-examples", "40"),
                *("--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"),
                *("--header", "Authorization: Bearer admin"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout[-8000:]
    assert " passed" in run.stdout
