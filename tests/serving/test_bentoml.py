"""The services as BentoML's own tools see them: clients, dependencies, middleware and tracing."""

import json
import pickle
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bentoml
import pytest
from bentoml.exceptions import BentoMLException, InvalidArgument, NotFound
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from shelfwise.services.combined import Shelfwise
from starlette.middleware.gzip import GZipMiddleware

from running import copy_of, eventually, served, site_client, variables
from shelfwise import paths
from stock_clients import BENTOML, CALLS, KEY, assert_stock_clients_work, http_answers

SHOP = """
import bentoml
from shelfwise.services.combined import Shelfwise

@bentoml.service
class Shop:
    shelfwise = bentoml.depends({})

    @bentoml.api
    async def forward(self, name: str, fields: dict) -> dict:
        return await getattr(self.shelfwise.to_async, name)(**fields)
"""


@pytest.fixture
def settings(sample_settings, tmp_path, redis_url):
    keys = {"api_key": KEY, "admin_key": "admin"}
    return copy_of(sample_settings, tmp_path / "home", redis_url=redis_url, **keys)


def bentoml_serve(settings, service, folder, *arguments, **more_variables):
    command = (*BENTOML, "serve", service, "--working-dir", str(folder), "--host", "127.0.0.1")
    bento_home = {"BENTOML_HOME": str(settings.home.with_name("bentoml"))}
    environment = variables(settings) | bento_home | more_variables
    return served(settings, *arguments, command=command, env=environment)


def test_the_stock_clients_call_shelfwise_serve(settings):
    with served(settings) as server:
        assert_stock_clients_work(server)
        url = str(server.client.base_url)
        with bentoml.SyncHTTPClient(url, token=KEY) as client:
            with pytest.raises(NotFound, match="unknown_book"):
                client.similar(book_id="none")
            with pytest.raises(InvalidArgument, match=r"books\.0\.titel"):
                client.predict(books=[{"titel": "Emma"}])
        with bentoml.SyncHTTPClient(url) as client, pytest.raises(BentoMLException, match="key"):
            client.similar(book_id="dune")


@pytest.mark.slow
def test_the_stock_clients_call_bentoml_serve(settings):
    with bentoml_serve(settings, "combined:Shelfwise", paths.ROOT / "services") as server:
        assert_stock_clients_work(server)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["url={url!r}", "Shelfwise, url={url!r}", "Shelfwise"])
def test_another_service_depends_on_ours(settings, tmp_path, target):
    with served(settings) as ours:
        expected = http_answers(ours)
        source = SHOP.format(target.format(url=str(ours.client.base_url)))
        (tmp_path / "shop.py").write_text(source)
        with bentoml_serve(settings, "shop:Shop", tmp_path, BENTO_CLOUD_API_KEY=KEY) as shop:
            for name, (_, fields) in CALLS.items():
                answer = shop.client.post("/forward", json={"name": name, "fields": fields})
                assert answer.json() == expected[name]


def test_a_dependency_refuses_pickle_over_tcp(settings):
    headers = {"content-type": "application/vnd.bentoml+pickle", "authorization": f"Bearer {KEY}"}
    with site_client(settings, is_main=False) as client:
        body = pickle.dumps({"book_id": "dune"})
        assert client.post("/v1/similar", content=body, headers=headers).status_code == 415


def test_added_middleware_is_never_skipped(sample_settings, monkeypatch):
    monkeypatch.setattr(Shelfwise, "middlewares", [(GZipMiddleware, {})])
    with site_client(sample_settings) as client:
        answer = client.post("/v1/similar", json={"book_id": "dune"})
    assert answer.headers["content-encoding"] == "gzip"


@contextmanager
def otlp_collector():
    """Yields its URL, and the growing list of the spans that it has received."""
    spans = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/traces", spans
        server.shutdown()


def test_bentomls_tracing_setting_gives_spans_that_name_no_reader(settings):
    with otlp_collector() as (url, spans):
        otlp = {"protocol": "http", "endpoint": url}
        tracing = {"exporter_type": "otlp", "sample_rate": 1.0, "otlp": otlp}
        environment = variables(settings) | {
            "BENTOML_CONFIG_OVERRIDES": json.dumps({"services": {"tracing": tracing}}),
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "NO_PROXY": "127.0.0.1",
        }
        with served(settings, env=environment, stdout=subprocess.DEVNULL) as server:
            server.client.headers["authorization"] = "Bearer admin"
            answer = server.client.post("/v1/recommendations", json={"reader_id": "sim-1"})
            server.client.get(
                "/v1/search", params={"q": "private", "reader_id": "sim-1"}
            ).raise_for_status()
            server.client.delete("/v1/readers/private").raise_for_status()
            eventually(lambda: any(span.name == "DELETE /v1/readers/{id}" for span in spans))

    [request] = (s for s in spans if s.span_id.hex() == answer.headers["x-bentoml-request-id"])
    names = {span.name for span in spans if span.trace_id == request.trace_id}
    assert names >= {"POST /v1/recommendations", "feature read", "candidates", "ranking"}
    assert not any(secret in str(spans) for secret in ("private", "sim-1"))
