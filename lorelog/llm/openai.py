"""Calls a language model on any server that speaks OpenAI's `/chat/completions`."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ledger.errors import LorelogError
from lorelog.config.providers import OpenAi, seconds_in
from lorelog.llm.completions import reply_in
from lorelog.llm.provider import LanguageModel, ModelCall, ModelFailure, ModelRequest
from lorelog.llm.server_errors import failure_of
from lorelog.text import textfile

LARGEST_KEY_FILE = 16 << 10


class OpenAiServer(LanguageModel):
    kind = "openai"

    def __init__(self, settings: OpenAi, folder: Path) -> None:
        """Check the settings and read the key. Relative paths in the settings start at `folder`."""
        if not (settings.base_url and settings.model):
            raise ModelFailure(
                "provider_unusable", "`provider.openai` needs a `base_url` and a `model`."
            )
        if refusal := settings.refusal():
            raise ModelFailure("transport_refused", refusal)
        socket = folder / os.path.expanduser(settings.socket_path) if settings.socket_path else None
        self._settings, self._key = settings, _key_of(settings, folder)
        self._url, self._socket = f"{settings.base_url.rstrip('/')}/chat/completions", socket
        self.label, self.most_bytes = f"openai/{settings.model}", settings.context_bytes
        self.account = (
            f"the server at {socket.name if socket else urlsplit(settings.base_url).netloc}"
        )

    def size_of(self, request: ModelRequest) -> int:
        return len(self._encoded(request))

    def ask(self, request: ModelRequest, call: ModelCall) -> bytes:
        from lorelog.llm.endpoint import post  # `status` builds a model, and need not load aiohttp.

        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        seconds = min(call.seconds, seconds_in(self._settings.timeout))
        body, most = self._encoded(request), self._settings.max_output_bytes
        response = post(self._url, self._socket, body, headers, seconds, most, call.stopping)
        if response.status != 200:
            raise failure_of(
                response.status, response.body, response.headers.get("Retry-After", "")
            )
        return reply_in(response.body, request)

    def _encoded(self, request: ModelRequest) -> bytes:
        # Some servers ignore `response_format`, and others enforce it without telling the model.
        shown = msgspec.json.encode(request.schema).decode()
        instructions = f"{request.instructions}\n\nThe reply's JSON schema: {shown}"
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        usual = {"response_format": {"type": "json_schema", "json_schema": schema}}
        body: dict[str, object] = {
            "model": self._settings.model,
            "messages": [
                {"role": "system", "content": instructions},
                {"role": "user", "content": request.text},
            ],
            "stream": False,
        }
        return msgspec.json.encode(usual | self._settings.parameters | body)


def _key_of(settings: OpenAi, folder: Path) -> str:
    """Read the API key. No error quotes the key's variable or file, which may be a pasted key."""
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
            raise ModelFailure("provider_unusable", message) from None
        except LorelogError:
            raise ModelFailure("provider_unusable", f"{source} is too large for a key.") from None
    else:
        return ""
    if not re.fullmatch(r"[!-~]+", key := (key or "").strip()):
        raise ModelFailure("provider_unusable", f"{source} must hold an API key, and nothing else.")
    return key
