"""Any server that speaks OpenAI's `/chat/completions` as a provider."""

import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ledger.errors import LorelogError
from lorelog import textfile
from lorelog.config.providers import OpenAi, seconds_in
from lorelog.extract.providers.contract import Call, Failure, Model, Request, by_status
from lorelog.extract.providers.endpoint import Endpoint, Response

_TOO_LONG = re.compile(rb"context.{0,12}(length|size|window)|exceed_context|too many tokens", re.I)
LARGEST_KEY_FILE = 16 << 10

_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_FENCE = re.compile(r"```(?:json)?[ \t\r]*\n(.*)```", re.DOTALL)


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class OpenAiServer(Model):
    kind = "openai"

    def __init__(self, settings: OpenAi, folder: Path) -> None:
        """Files that the settings name are in `folder`, unless their paths are absolute."""
        if not (settings.base_url and settings.model):
            raise Failure(
                "provider_unusable", "`provider.openai` needs a `base_url` and a `model`."
            )
        if refusal := settings.refusal():
            raise Failure("transport_refused", refusal)
        socket = folder / os.path.expanduser(settings.socket_path) if settings.socket_path else None
        self._settings, self._key = settings, _key_of(settings, folder)
        self._endpoint = Endpoint(f"{settings.base_url.rstrip('/')}/chat/completions", socket)
        self.label, self.most_bytes = f"openai/{settings.model}", settings.context_bytes
        self.account = (
            f"the server at {socket.name if socket else urlsplit(settings.base_url).netloc}"
        )

    def size_of(self, request: Request) -> int:
        return len(self._encoded(request))

    def ask(self, request: Request, call: Call) -> bytes:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        seconds = min(call.seconds, seconds_in(self._settings.timeout))
        most = self._settings.max_output_bytes
        response = self._endpoint.post(
            self._encoded(request), headers, seconds, most, call.stopping
        )
        if response.status != 200:
            raise _refusal(response)
        try:
            choice = msgspec.json.decode(response.body, type=_Completion).choices[0]
        except (msgspec.DecodeError, UnicodeError, IndexError, RecursionError):
            raise Failure("bad_reply", "The server's answer is not a chat completion.") from None
        if choice.finish_reason == "length":
            raise Failure("output_truncated", "The reply was cut off.")
        text = _THOUGHTS.sub("", choice.message.content or "")
        return (fenced[1] if (fenced := _FENCE.fullmatch(text.strip())) else text).encode()

    def _encoded(self, request: Request) -> bytes:
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        body: dict[str, object] = {
            "model": self._settings.model,
            "messages": [
                {"role": "system", "content": request.instructions},
                {"role": "user", "content": request.text},
            ],
            "response_format": {"type": "json_schema", "json_schema": schema},
            "stream": False,
        }
        return msgspec.json.encode(self._settings.parameters | body)


def _key_of(settings: OpenAi, folder: Path) -> str:
    """No message quotes the reference, since a key may have been pasted in its place."""
    if settings.api_key_env:
        source = "The variable that `api_key_env` names"
        key = os.environ.get(settings.api_key_env)
    elif settings.api_key_file:
        source = "The file that `api_key_file` names"
        file = folder / os.path.expanduser(settings.api_key_file)
        try:
            key = textfile.read_text(file, LARGEST_KEY_FILE)
        except OSError as error:
            message = f"{source} cannot be read: {error.strerror}."
            raise Failure("provider_unusable", message) from None
        except LorelogError:
            raise Failure("provider_unusable", f"{source} is too large for a key.") from None
    else:
        return ""
    if not re.fullmatch(r"[!-~]+", key := (key or "").strip()):
        raise Failure("provider_unusable", f"{source} must hold an API key, and nothing else.")
    return key


def _refusal(response: Response) -> Failure:
    if 300 <= response.status < 400:
        return Failure("provider_unusable", "The server redirects, and that is never followed.")
    if response.status in (400, 422, 500) and _TOO_LONG.search(response.body):
        return Failure("input_too_large", "The request is too long for the model.")
    if response.status == 429 and b"request too large" in response.body.lower():
        return Failure("input_too_large", "The request is more than the account may send at once.")
    if response.status == 429 and b"insufficient_quota" in response.body:
        return Failure("logged_out", "The account has no credit left.")
    retry_at = _time_in(response.retry_after)
    status = 429 if response.status == 503 and retry_at else response.status
    return by_status(status, "The request", retry_at)


def _time_in(retry_after: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after.strip()):
        return time.time() + float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp()
    return None
