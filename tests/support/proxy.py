"""Stands between devices and a real relay, and can play a faulty or dishonest one."""

import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec

from relay.wire import Page


class Proxy(ThreadingHTTPServer):
    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.target = None
        self.sent = []
        """The method, path and body of each request."""
        self.behave()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def behave(self):
        self.down = False
        self.lose_replies = 0
        """How many of the next appends go through without an answer."""
        self.unanswered = None
        """A path whose requests go through without an answer."""
        self.before_append = None
        self.hide_payloads = self.swallow_polls = self.hurry_polls = False
        self.retry_after, self.refusal = None, 429
        """If set, every request is refused as one too many, for that many seconds."""
        self.on_page = lambda entries: entries

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass  # Devices hang up on long polls.


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if proxy.down:
            return
        proxy.sent.append((self.command, self.path, body))
        if proxy.retry_after:
            self.send_response(proxy.refusal)
            self.send_header("Retry-After", str(proxy.retry_after))
            self.end_headers()
            return
        if proxy.swallow_polls and "wait=" in self.path and "wait=0." not in self.path:
            self.rfile.read(1)
            return
        appending = self.command == "POST" and self.path.endswith("/entries")
        if appending and (interruption := proxy.before_append):
            proxy.before_append = None
            interruption()
        path = self.path.partition("&wait=")[0] if proxy.hurry_polls else self.path
        if proxy.hide_payloads and self.command == "GET" and "/payloads/" in path:
            path = path.rpartition("/")[0] + "/999999"
        relay = http.client.HTTPConnection("127.0.0.1", proxy.target)
        relay.request(self.command, path, body, dict(self.headers))
        response = relay.getresponse()
        reply = response.read()
        relay.close()
        if path == proxy.unanswered:
            return
        if appending and proxy.lose_replies:
            proxy.lose_replies -= 1
            return
        if response.status == 200 and "/entries?" in path:
            page = msgspec.msgpack.decode(reply, type=Page)
            entries = proxy.on_page(page.entries) if page.entries else []
            if proxy.hide_payloads:
                entries = [msgspec.structs.replace(entry, payload=None) for entry in entries]
            reply = msgspec.msgpack.encode(msgspec.structs.replace(page, entries=entries))
        self.send_response(response.status)
        self.send_header("Content-Type", response.getheader("Content-Type", ""))
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def do_POST(self):
        self.do_GET()

    def do_PUT(self):
        self.do_GET()

    def do_DELETE(self):
        self.do_GET()

    def log_message(self, *_):
        pass
