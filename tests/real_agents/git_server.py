"""Runs a command while the repositories in a folder are served at `URL`, by Git's own backend."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 18081
URL = f"http://127.0.0.1:{PORT}"


class Backend(BaseHTTPRequestHandler):
    def do_POST(self):
        path, _, query = self.path.partition("?")
        request = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        request["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        request |= {"GIT_PROJECT_ROOT": sys.argv[1], "GIT_HTTP_EXPORT_ALL": "yes"}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = subprocess.check_output(
            ["git", "http-backend"], input=body, env=os.environ | request
        )
        self.send_response_only(200)
        self.flush_headers()
        self.wfile.write(reply)

    def do_GET(self):
        self.do_POST()


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Backend)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:]))
