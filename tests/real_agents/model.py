"""A scripted model that speaks the Messages, Responses, Chat Completions and Gemini APIs.

A script maps a piece of a prompt to the steps that answer it, one step for each request:

    {"Run the tests": [{"shell": "make test"}, {"tool": "Read", "input": {...}}, {"text": "Done."}]}

`shell` calls the agent's shell tool. For Codex, a step may have a `namespace`, and its `input`
may be a string. A step may also fail with a `status` and an `error` body, add `headers`, or give
Claude Code a `stop_reason`.
A path in place of a prompt has the JSON that each GET is given.
Whatever is not scripted is answered with DEFAULT_REPLY.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DEFAULT_REPLY = "The scripted model has nothing to add."


class Model(ThreadingHTTPServer):
    def __init__(self, port, script):
        super().__init__(("127.0.0.1", port), Handler)
        self.requests = []
        self._turns = {cue: iter(steps) for cue, steps in script.items()}
        self._lock = threading.Lock()

    def page(self, path):
        return next(self._turns.get(path, iter(())), None)

    def next_step(self, body, headers):
        """The latest prompt with a cue decides. A request without tools is for a title."""
        items = body.get("messages") or body.get("input") or body["contents"]
        has_tools = body.get("tools") or any(item.get("tools") for item in items)
        cues = [cue for text in user_texts(items) for cue in self._turns if cue in text]
        default = {"text": DEFAULT_REPLY}
        cue = cues[-1] if cues and (has_tools or body.get("text", {}).get("format")) else None
        with self._lock:
            self.requests.append({"cue": cue, "body": body, "headers": headers})
            return next(self._turns[cue], default) if cue else default


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if (page := self.server.page(self.path.partition("?")[0])) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        encode = ENCODERS.get(self.path.partition("?")[0].rpartition(":")[2])
        if encode is None:
            self.send_error(404)
            return
        body = json.loads(content)
        step = self.server.next_step(body, {k.lower(): v for k, v in self.headers.items()})
        if "error" in step:
            self.send_response(step["status"])
            self.send_header("Content-Type", "application/json")
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(json.dumps({"error": step["error"]}).encode())
            return
        if "status" in step:
            self.send_error(step["status"])
            return
        stream = "".join(map(framed, encode(step, body)))
        self.send_response(200)
        for name, value in step.get("headers", {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream.encode())

    def log_message(self, *_):
        pass


def framed(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def user_texts(items):
    for item in items:
        if item.get("role") == "user":
            content = item.get("content") or item.get("parts", [])
            parts = [{"text": content}] if isinstance(content, str) else content
            yield from (part["text"] for part in parts if "text" in part)


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def message_events(step, body):
    model = body["model"]
    if "shell" in step:
        step = {"tool": "Bash", "input": {"command": step["shell"], "description": "Run it"}}
    if "tool" in step:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    reason = step.get("stop_reason", "tool_use" if "tool" in step else "end_turn")
    stop = {"stop_reason": reason, "stop_sequence": None}
    return [
        {"type": "message_start", "message": {**message, "usage": usage, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def response_events(step, body):
    model = body["model"]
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


def chat_events(step, body):
    if "shell" in step:
        offered = {tool["function"]["name"] for tool in body["tools"]}
        [shell] = offered & {"bash", "shell", "run_shell_command", "run_commands"}
        one = {"command": step["shell"], "description": "Run it"}
        several = {"commands": [step["shell"]]}
        step = {"tool": shell, "input": several if shell == "run_commands" else one}
    delta = {"role": "assistant", "content": step.get("text")}
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        delta["tool_calls"] = [call]
    choice = {
        "index": 0,
        "delta": delta,
        "finish_reason": "tool_calls" if "tool" in step else "stop",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return [{"id": new_id("chatcmpl"), "model": body["model"], "choices": [choice], "usage": usage}]


def gemini_events(step, body):
    if "shell" in step:
        step = {"tool": "run_shell_command", "input": {"command": step["shell"]}}
    part = (
        {"functionCall": {"name": step["tool"], "args": step["input"]}} if "tool" in step else step
    )
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"promptTokenCount": 100}}]


ENCODERS = {
    "/v1/messages": message_events,
    "/v1/responses": response_events,
    "/v1/chat/completions": chat_events,
    "streamGenerateContent": gemini_events,
}
