"""Mock HTTP servers, on loopback, for the sites that Shelfwise downloads from."""

import json
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    path: str
    query: dict
    user_agent: str
    time: float


@dataclass(frozen=True)
class Response:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@contextmanager
def local_site(respond):
    """Serve `respond(request)`, and yield the server's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query, agent = dict(parse_qsl(url.query)), self.headers["User-Agent"]
            response = respond(Request(url.path, query, agent, time.monotonic()))
            body = (
                response.body
                if isinstance(response.body, bytes)
                else json.dumps(response.body).encode()
            )
            self.send_response(response.status)
            for name, value in ({"Content-Length": len(body)} | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@dataclass
class OpenLibrary:
    """The search and works endpoints. `faults` maps a request number, from 1, to its response."""

    docs: list = field(default_factory=list)
    records: dict = field(default_factory=dict)
    faults: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)

    def __call__(self, request):
        self.requests.append(request)
        if fault := self.faults.get(len(self.requests)):
            return fault
        if "@" not in request.user_agent:
            return Response(403, b"<html>Forbidden</html>")
        if request.path == "/search.json":
            return Response(200, self._search(request.query))
        if record := self.records.get(request.path.removesuffix(".json")):
            return Response(200, record)
        return Response(404, b"<html>Not found</html>")

    @property
    def searched_isbns(self):
        searches = (request for request in self.requests if request.path == "/search.json")
        return [isbn for request in searches for isbn in self._isbns(request.query)]

    def _isbns(self, query):
        return re.fullmatch(r"isbn:\((.*)\)", query["q"])[1].split(" OR ")

    def _search(self, query):
        isbns = set(self._isbns(query))  # inside a group, only the exact string matches
        fields = query.get("fields", "key,title,author_name").split(",")
        hits = [doc for doc in self.docs if not isbns.isdisjoint(doc["isbn"])]
        start = int(query.get("offset", 0))
        page = hits[start : start + int(query.get("limit", 100))]
        docs = [{name: doc[name] for name in fields if doc.get(name)} for doc in page]
        return {"numFound": len(hits), "start": start, "docs": docs}
