"""An OpenAI-compatible server on loopback whose requests and replies are files.

The messages of request 7 are written to 007.request, and its schema to 007.schema. Whatever
answers writes the reply's text under another name, and renames it 007.reply.
"""

import argparse
import itertools
import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class FileServer(ThreadingHTTPServer):
    def __init__(self, port, folder):
        super().__init__(("127.0.0.1", port), _Handler)
        folder.mkdir(parents=True, exist_ok=True)
        # A reply from an earlier run must not answer a new request.
        last = max((int(path.stem) for path in folder.glob("[0-9]*.request")), default=0)
        self._folder, self._numbers = folder, itertools.count(last + 1)

    def answer(self, request):
        path = self._folder / f"{next(self._numbers):03}"
        path.with_suffix(".schema").write_text(json.dumps(request.get("response_format")))
        text = "\n\n".join(message["content"] for message in request["messages"])
        path.with_suffix(".partial").write_text(text, "utf-8")
        path.with_suffix(".partial").rename(path.with_suffix(".request"))
        while not path.with_suffix(".reply").exists():
            time.sleep(0.2)
        return path.with_suffix(".reply").read_text("utf-8")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": self.server.answer(request)}
        body = json.dumps({"choices": [{"finish_reason": "stop", "message": message}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("folder", type=Path)
    FileServer(**vars(parser.parse_args())).serve_forever()
