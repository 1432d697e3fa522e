"""Reads a chat completion: the reply's JSON, or the reason why there is none."""

import json
import re

import msgspec

from ledger.errors import UNDECODABLE
from lorelog.llm.provider import ModelFailure, ModelRequest
from lorelog.llm.server_errors import FILTERED, failure_of

_START_OF_THINKING = re.compile(r"<(think|thinking|thought)>|\[THINK\]")
_END_OF_THINKING = re.compile(r"</(think|thinking|thought)>|\[/THINK\]")
_FENCE = re.compile(r"```(?:json)?[ \t\r]*\n[ \t]*(?=\{)", re.IGNORECASE)
_CJK, _PUNCTUATION = r"\u2e80-\ud7ff", r"!-/:-@\[-`{-~"
# Tokenizers split text into about these pieces first, and make at least one token of each.
_PIECE = re.compile(
    rf"[{_CJK}]{{1,2}}|[{_PUNCTUATION}]?[^\s\d{_PUNCTUATION}{_CJK}]+|\d{{1,3}}|[{_PUNCTUATION}]+"
)
_CONTEXT_SIZES = [2**power for power in range(10, 21)]


class _Part(msgspec.Struct):
    type: str = "text"
    text: str | None = None


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Error(msgspec.Struct):
    code: int | str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: msgspec.Raw = msgspec.Raw(b"null")


class _Details(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    error: msgspec.Raw = msgspec.Raw(b"null")
    usage: _Usage | None = None
    system_fingerprint: str | None = None


def reply_in(body: bytes, request: ModelRequest) -> bytes:
    """Extract the model's JSON from the body of an HTTP 200, or raise `ModelFailure`."""
    try:
        completion = msgspec.json.decode(body, type=_Completion)
    except UNDECODABLE:
        completion = _Completion()
    choice = (completion.choices or [_Choice()])[0]
    for error in map(bytes, (completion.error, choice.error)):
        if error != b"null":
            raise _failure_in(error)
    if _was_cut(completion, request):
        raise ModelFailure(
            "input_too_large", "The server cut the request to fit the model's context."
        )
    if FILTERED.search(reason := choice.finish_reason or ""):
        raise ModelFailure(
            "refused", "The server's content filter blocked the request or the reply."
        )
    if reason in ("length", "model_length"):
        raise ModelFailure("output_truncated", "The reply was cut off.")
    if reason in ("error", "insufficient_system_resource"):
        raise ModelFailure("provider_error", "The server failed while the model was answering.")
    if choice.message is None:
        raise ModelFailure("bad_reply", "The server's answer is not a chat completion.")
    content = choice.message.content or ""
    parts = [_Part(text=content)] if isinstance(content, str) else content
    if choice.message.refusal or reason == "refusal" or any(p.type == "refusal" for p in parts):
        raise ModelFailure("refused", "The model refused the request.")
    return json_in("".join(part.text or "" for part in parts if part.type == "text")).encode()


def json_in(text: str) -> str:
    """The JSON object without the thinking, prose or fence around it, or else the whole text."""
    answer = text.strip()
    if not answer.startswith(("{", "```")):
        # The opening tag may be missing, since some chat templates put it in the prompt.
        if end := _END_OF_THINKING.search(answer):
            answer = answer[end.end() :]
        elif _START_OF_THINKING.match(answer):
            return text
    start = fence.end() if (fence := _FENCE.search(answer)) else max(0, answer.find("{"))
    try:
        return answer[start : json.JSONDecoder().raw_decode(answer, start)[1]]
    except (ValueError, RecursionError):
        return text


def _failure_in(error: bytes) -> ModelFailure:
    """The failure for an error inside a 200. OpenRouter gives the real status as its code."""
    try:
        code = str(msgspec.json.decode(error, type=_Error).code)
    except UNDECODABLE:
        code = ""
    if re.fullmatch(r"[45]\d\d", code, re.ASCII):
        return failure_of(int(code), error)
    if (failure := failure_of(400, error)).code != "provider_error":
        return failure
    return ModelFailure("provider_error", "The server answered with an error in place of a reply.")


def _was_cut(completion: _Completion, request: ModelRequest) -> bool:
    """Whether the server counted too few tokens to have read the whole request.

    Ollama cuts a request to its context's size, or to half of that, and does not say so. Some
    servers leave cached tokens out of the count, so the instructions may be missing from it, and
    a count below any context's size proves nothing.
    """
    usage = completion.usage or _Usage()
    if (counted := usage.prompt_tokens or 0) < _CONTEXT_SIZES[0]:
        return False
    cached = (usage.prompt_tokens_details or _Details()).cached_tokens or 0
    in_text = len(_PIECE.findall(request.text))
    if counted + cached < 0.7 * in_text:
        return True
    is_full = any(-1 <= counted - size <= 3 for size in _CONTEXT_SIZES)
    could_be_more = 1.5 * (in_text + len(_PIECE.findall(request.instructions))) > counted
    return completion.system_fingerprint == "fp_ollama" and is_full and could_be_more
