"""A scripted server that speaks OpenAI's `/chat/completions`, and sessions to give it."""

import json
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lorelog.extract import model_reply, model_request
from tests.support.transcripts import Claude

ONE_TURN = {
    "context_bytes": len(model_request.instructions() + 2 * json.dumps(model_reply.SCHEMA)) + 3_200
}
"""A server's settings under which a request holds one `long_prompt`, and not two."""


def long_prompt(label):
    return f"{label} " + " ".join(f"This is what the {n}th step should do." for n in range(48))


def memory(line, *turns, kind="lesson", **fields):
    return {"kind": kind, "line": line, "turns": turns or [1], **fields}


def mention(note, *turns, **fields):
    return {"note": note, "turns": turns or [1], **fields}


def reply(*notes, summary="", outcome="", **fields):
    return {"notes": notes, "summary": {"purpose": summary, "outcome": outcome}, **fields}


def names_in(document):
    """The IDs that a request gives its notes, by their lines."""
    return {line: name for name, _, _, line in document.get("notes", [])}


def completion(content, finish_reason="stop"):
    content = content if isinstance(content, str) else json.dumps(content)
    return {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


class Http:
    def __init__(self, status, body=b"{}", **headers):
        self.status, self.headers = status, headers
        self.body = body if isinstance(body, bytes) else json.dumps(body).encode()


CUT_OFF = Http(200, completion('{"notes": [', "length"))


class Scripted:
    """`script` is taken from the front, and then `usual` answers.

    A step is a reply, an `Http`, or a function from the request's document to one of those.
    """

    daemon_threads = True

    def start(self):
        self.script, self.usual = [], reply()
        self.requests, self.headers = [], []
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    @property
    def documents(self):
        return [json.loads(json.loads(body)["messages"][1]["content"]) for body in self.requests]

    @property
    def texts(self):
        return [turn[2] for document in self.documents for turn in document["session"]]

    def hang(self, _):
        self.released.wait(60)
        return reply()

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def choose_on(self, machine, openai=None, **settings):
        chosen = {"base_url": self.url, "model": "Scripted-1"} | (openai or {})
        machine.configure(provider={"kind": "openai", "openai": chosen}, **settings)


class ModelServer(Scripted, ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


class SocketModelServer(Scripted, socketserver.ThreadingUnixStreamServer):
    def __init__(self, path):
        super().__init__(str(path), _Handler)
        self.url = "http://model.invalid/v1"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        assert self.path == "/v1/chat/completions"
        server.requests.append(body)
        server.headers.append(self.headers)
        step = server.script.pop(0) if server.script else server.usual
        if callable(step):
            step = step(json.loads(json.loads(body)["messages"][1]["content"]))
        answer = step if isinstance(step, Http) else Http(200, completion(step))
        with suppress(OSError):
            self.send_response(answer.status)
            for name, value in {"Content_Length": len(answer.body), **answer.headers}.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


def talk(machine, *prompts, cwd=None):
    """A session of prompts alone, read into the ledger."""
    transcript = Claude(machine, cwd)
    for prompt in prompts or ["Why is checkout slow?"]:
        transcript.prompt(prompt)
    machine.read(transcript)
    return transcript


def waiting(machine):
    return [job for job in machine("extract", "jobs")["jobs"] if job["status"] != "done"]


def verdict(machine):
    """What `doctor` says of the provider."""
    checks = json.loads(machine.cli("doctor", "--json")[1])["checks"]
    return next(check for check in checks if check["name"] == "provider")
