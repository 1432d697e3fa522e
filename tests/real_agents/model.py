"""A scripted model for Claude Code (Messages API) and Codex (Responses API).

A script maps a piece of a prompt to the steps that answer it, one step for each request:

    {"Run the tests": [{"shell": "make test"}, {"tool": "Read", "input": {...}}, {"text": "Done."}]}

`shell` calls the agent's shell tool. For Codex, a step may have a `namespace`, and its `input`
may be a string. A step may also fail with a `status` and an `error`, end with the
event `ending`, or add `headers`. A path in place of a prompt has the `json` that a GET is given.
Whatever is not scripted is answered with DEFAULT_REPLY.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DEFAULT_REPLY = "The scripted model has nothing to add."
PLAIN_JSON = {"Content-Type": "application/json", "Connection": "close"}


class Model(ThreadingHTTPServer):
    def __init__(self, port, script):
        super().__init__(("127.0.0.1", port), Handler)
        self.requests = []
        self._turns = {cue: iter(steps) for cue, steps in script.items()}
        self._lock = threading.Lock()

    def page(self, path):
        return next(self._turns.get(path, iter(())), None)

    def next_step(self, body):
        """The latest prompt with a cue decides. A request without tools is for a title."""
        items = body.get("messages") or body["input"]
        has_tools = body.get("tools") or any(item.get("tools") for item in items)
        cues = [cue for text in user_texts(items) for cue in self._turns if cue in text]
        default = {"text": DEFAULT_REPLY}
        cue = cues[-1] if cues and (has_tools or body.get("text", {}).get("format")) else None
        with self._lock:
            self.requests.append({"cue": cue, "body": body})
            return next(self._turns[cue], default) if cue else default


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        step = self.server.page(self.path.partition("?")[0])
        self.send(200 if step else 404, json.dumps(step["json"] if step else {}))

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        encode = ENCODERS.get(self.path.partition("?")[0])
        if encode is None:
            self.send_error(404)
            return
        body = json.loads(content)
        if "status" in (step := self.server.next_step(body)):
            self.send(step["status"], json.dumps({"error": step.get("error", {})}))
            return
        events = [step["ending"]] if "ending" in step else encode(step, body["model"])
        stream = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        self.send(200, stream, {"Content-Type": "text/event-stream"} | step.get("headers", {}))

    def send(self, status, text, headers=None):
        self.send_response(status)
        for name, value in (headers or PLAIN_JSON).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def user_texts(items):
    for item in items:
        if item.get("role") == "user":
            content = item["content"]
            parts = [{"text": content}] if isinstance(content, str) else content
            yield from (part["text"] for part in parts if "text" in part)


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def message_events(step, model):
    if "shell" in step:
        step = {"tool": "Bash", "input": {"command": step["shell"], "description": "Run it"}}
    if "tool" in step:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    stop = {"stop_reason": "tool_use" if "tool" in step else "end_turn", "stop_sequence": None}
    return [
        {"type": "message_start", "message": {**message, "usage": usage, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def response_events(step, model):
    item = {**response_item(step), "status": "completed"}
    response = {"id": new_id("resp"), "object": "response", "model": model}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    whole = {**response, "status": "completed", "output": [item], "usage": usage}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def response_item(step):
    if "text" in step:
        content = [{"type": "output_text", "text": step["text"], "annotations": []}]
        message = {"type": "message", "id": new_id("msg"), "role": "assistant"}
        return {**message, "phase": "final_answer", "content": content}
    if "shell" in step:
        step = {"tool": "exec_command", "input": {"cmd": step["shell"]}}
    call = {"call_id": new_id("call"), "name": step["tool"]}
    if "namespace" in step:
        call["namespace"] = step["namespace"]
    if isinstance(step["input"], str):
        return {**call, "type": "custom_tool_call", "id": new_id("ctc"), "input": step["input"]}
    arguments = json.dumps(step["input"])
    return {**call, "type": "function_call", "id": new_id("fc"), "arguments": arguments}


ENCODERS = {"/v1/messages": message_events, "/v1/responses": response_events}
