"""Stands in for Ollama, LM Studio and the model hub, on a port of its own."""

import json
import math
import re
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYNONYMS = {"automobile": "car", "doctor": "physician", "vehicle": "car"}
_SMALL_WORDS = {"a", "the", "is", "on", "of", "in", "which", "where", "query", "document"}


class EmbeddingServer(ThreadingHTTPServer):
    """Its model is a bag of words that knows a few synonyms."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.dimensions, self.weights, self.offset, self.delay = 200, "first", 0.0, 0.0
        self.tamper = lambda vectors: vectors
        self.instead = None
        """A status, headers and a body to answer every request with."""
        self.before_answering = lambda texts: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def use_on(self, machine, kind="ollama", method="hybrid", **settings):
        server = {"kind": kind, "base_url": self.url, "model": "bag"} | settings
        machine.search_with(backend=f"{method}:mock", embeddings={"mock": server})

    @property
    def texts(self):
        return [text for _, _, body in self.requests for text in body["input"]]

    def vector(self, text):
        vector = [0.0] * self.dimensions
        for word in set(re.findall(r"\w+", text.lower())) - _SMALL_WORDS:
            seed = f"{self.weights} {SYNONYMS.get(word, word)}".encode()
            for part in range(8):
                hashed = zlib.crc32(seed * (part + 1))
                vector[hashed % self.dimensions] += 1 if hashed >> 31 else -1
        length = math.hypot(*vector)
        return [part / length + self.offset if length else 1.0 for part in vector]

    def handle_error(self, *_):
        pass  # A client that gave up waiting has closed its end.


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append((self.path, self.headers, request))
        server.before_answering(request["input"])
        time.sleep(server.delay)
        vectors = server.tamper([server.vector(text) for text in request["input"]])
        data = [{"index": number, "embedding": vector} for number, vector in enumerate(vectors)]
        replies = {"/api/embed": {"embeddings": vectors}, "/v1/embeddings": {"data": data[::-1]}}
        self._answer(*(server.instead or (200, {}, json.dumps(replies[self.path]).encode())))

    def do_GET(self):
        self._answer(*self.server.instead)

    def do_HEAD(self):
        self._answer(*self.server.instead)

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command != "HEAD" else b"")

    def log_message(self, *_):
        pass
