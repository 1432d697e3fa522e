"""An OTLP receiver on a port of its own."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.machine import eventually


class Collector(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {"enabled": True, "endpoint": self.url}
        self.received = b""
        """Every byte: paths, headers and bodies."""
        self.spans = []
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def awaited(self, name, **facts):
        def fits(span):
            return span.name == name and facts.items() <= facts_of(span).items()

        return eventually(lambda: [*filter(fits, self.spans)])[0]

    def handle_error(self, *_):
        pass  # A sender that gave up waiting has closed its end.


def facts_of(span):
    return {
        pair.key.removeprefix("lorelog."): getattr(pair.value, pair.value.WhichOneof("value"))
        for pair in span.attributes
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received += f"{self.path}{self.headers}".encode() + body
        is_otlp = (self.path, self.headers["Content-Type"]) == (
            "/v1/traces",
            "application/x-protobuf",
        )
        for resource in (
            ExportTraceServiceRequest.FromString(body).resource_spans if is_otlp else ()
        ):
            self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self.server.may_answer.wait()
        self.send_response(200 if is_otlp else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
