"""What servers that speak `/chat/completions` answer, and what is made of it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from lorelog.config.providers import OpenAi
from lorelog.llm.openai import OpenAiServer
from lorelog.llm.provider import ModelCall, ModelFailure, ModelRequest

PRIVATE = "the merger with Acme"
SCHEMA = {"type": "object", "properties": {"answer": {"type": "string"}}}
REQUEST = ModelRequest("Answer in JSON.", f"Grüße, 日本語: {PRIVATE}", SCHEMA)
REPLY = json.dumps({"answer": "Write ```json {} ``` after </think>"})
PLAIN = '{"answer": "Yes"}'


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received = self.rfile.read(int(self.headers["Content-Length"]))
        status, body = self.server.answer
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    def model(self, **settings):
        url = f"http://127.0.0.1:{self.server_port}/v1"
        return OpenAiServer(OpenAi(base_url=url, model="m", **settings), Path())

    def ask(self, body, status=200, request=REQUEST, **settings):
        self.answer = status, body
        return self.model(**settings).ask(request, ModelCall(threading.Event())).decode()


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def completion(content=REPLY, reason="stop", **fields):
    return {"choices": [{"message": {"content": content, **fields}, "finish_reason": reason}]}


def error(message, **fields):
    return {"error": {"message": f"{message} ({PRIVATE})", **fields}}


@pytest.mark.parametrize(
    "content",
    [
        REPLY,
        f"```json\n{REPLY}\n```",
        f"<think>Perhaps {PLAIN}</think>\n\n```JSON\r\n{REPLY}\r\n```\nAnything else?",
        f"Perhaps {PLAIN}\n</think>\n{REPLY}",
        f"<thought>Perhaps {PLAIN}</thought>{REPLY}",
        f"[THINK]Perhaps {PLAIN}[/THINK]{REPLY}",
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": PLAIN}]},
            {"type": "reasoning", "text": PLAIN},
            {"type": "text", "text": REPLY[:9]},
            {"type": "text", "text": REPLY[9:]},
        ],
    ],
)
def test_the_json_is_taken_from_among_parts_thinking_and_fences(server, content):
    assert server.ask(completion(content) | {"error": None, "usage": None}) == REPLY


def test_prose_is_left_out_and_a_draft_in_unfinished_thinking_is_no_reply(server):
    assert server.ask(completion(f"Here is {{it}}:\n```json\n{PLAIN}\n```")) == PLAIN
    assert server.ask(completion(f"Here it is: {PLAIN}")) == PLAIN
    assert server.ask(completion(draft := f"<think>Perhaps {PLAIN}")) == draft


@pytest.mark.parametrize(
    ("status", "body", "code", "cause"),
    [
        (200, completion(None, refusal=PRIVATE), "refused", "refused"),
        (200, completion([{"type": "refusal", "refusal": PRIVATE}]), "refused", "refused"),
        (200, completion("{", "content_filter"), "refused", "filter"),
        (200, {"choices": [{"finish_reason": "content_filter: OTHER"}]}, "refused", "filter"),
        (400, error("Filtered", code="content_filter"), "refused", "filter"),
        (400, error("Content Exists Risk"), "refused", "filter"),
        (403, error("Moderated", metadata={"flagged_input": PRIVATE}), "refused", "filter"),
        (200, error("Slow down", code=429), "rate_limited", "429"),
        (200, error("Pay", code=402), "logged_out", "credit"),
        (200, error("Upstream failed", code="server_error"), "provider_error", "error"),
        (200, {"choices": [error("Down", code=502)]}, "provider_error", "502"),
        (200, completion("{", "error"), "provider_error", "failed"),
        (200, {"error": "Unexpected endpoint or method."}, "provider_unusable", "base_url"),
        (404, "404 page not found", "provider_unusable", "base_url"),
        (400, [error("API key not valid. Please pass a valid API key.")], "logged_out", "key"),
        (400, {"error": "Incorrect API key provided: xa***"}, "logged_out", "key"),
        (400, [error("The input token count (9) exceeds the maximum")], "input_too_large", "long"),
        (400, error("Too much", type="exceed_context_size_error"), "input_too_large", "long"),
        (400, error("It is longer than the maximum model length"), "input_too_large", "long"),
        (200, error("The maximum context length is 8", code=400), "input_too_large", "long"),
        (200, completion("{", "model_length"), "output_truncated", "cut"),
        (404, error('model "m" not found, try pulling it first'), "model_not_found", "model"),
        (404, error("The model `m` does not exist."), "model_not_found", "model"),
        (404, [error("models/m is not found for API version v1")], "model_not_found", "model"),
        (400, error("m is not a valid model ID"), "model_not_found", "model"),
        (400, error("Model Not Exist"), "model_not_found", "model"),
        (400, {"message": "Invalid model: m", "type": "invalid_model"}, "model_not_found", "model"),
        (400, {"error": "No models loaded. Please load a model."}, "model_not_found", "model"),
        (
            400,
            error("This response_format type is unavailable"),
            "provider_unusable",
            "json_object",
        ),
        (400, error("Something else"), "provider_error", "400"),
        (200, {"choices": []}, "bad_reply", "not a chat completion"),
    ],
)
def test_a_failure_names_its_cause_and_quotes_nothing(server, status, body, code, cause):
    with pytest.raises(ModelFailure) as raised:
        server.ask(body, status)
    failure = raised.value
    assert (failure.code, cause in failure.message, "Acme" in failure.message) == (
        code,
        True,
        False,
    )


def test_a_refusal_is_the_fault_of_the_request_and_a_missing_model_that_of_the_account():
    refused, missing = ModelFailure("refused", ""), ModelFailure("model_not_found", "")
    assert (refused.is_request_fault, refused.is_account_fault) == (True, False)
    assert (missing.is_request_fault, missing.is_account_fault) == (False, True)


def test_the_prompt_holds_the_schema_and_the_size_is_what_is_sent_as_utf_8(server):
    server.ask(completion())
    sent = json.loads(server.received)
    assert json.dumps(SCHEMA, separators=(",", ":")) in sent["messages"][0]["content"]
    assert sent["response_format"]["json_schema"]["schema"] == SCHEMA
    assert REQUEST.text.encode() in server.received
    assert server.model().size_of(REQUEST) == len(server.received)


def test_the_settings_can_choose_another_response_format(server):
    server.ask(completion(), parameters={"response_format": {"type": "json_object"}})
    assert json.loads(server.received)["response_format"] == {"type": "json_object"}


ENGLISH = "The checkout is slow because the cart is fetched twice. " * 400  # 4,400 tokens
CHINESE = "结账很慢是因为购物车被读取了两次。" * 400  # 20 KB, and 4,000 tokens or more


@pytest.mark.parametrize(
    ("text", "usage", "is_cut"),
    [
        (ENGLISH, {"prompt_tokens": 2050}, True),
        (ENGLISH, {"prompt_tokens": 4096}, True),
        (ENGLISH, {"prompt_tokens": 2502}, True),
        (CHINESE, {"prompt_tokens": 2050}, True),
        (ENGLISH, {"prompt_tokens": 4450}, False),
        (CHINESE, {"prompt_tokens": 4000}, False),
        ("चेकआउट धीमा है क्योंकि कार्ट को दो बार पढ़ा जाता है " * 100, {"prompt_tokens": 1500}, False),
        (" " * 20_000 + "-" * 20_000, {"prompt_tokens": 1025}, False),
        (ENGLISH, {"prompt_tokens": 1450, "prompt_tokens_details": {"cached_tokens": 3000}}, False),
        (ENGLISH, {"prompt_tokens": 1}, False),
        (ENGLISH, {}, False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_request_that_ollama_cut_is_noticed_by_its_count(server, text, usage, is_cut):
    body = completion() | {"usage": usage, "system_fingerprint": "fp_ollama"}
    try:
        outcome = server.ask(body, request=ModelRequest("Answer.", text, SCHEMA))
    except ModelFailure as failure:
        outcome = failure.code
    assert outcome == ("input_too_large" if is_cut else REPLY)
