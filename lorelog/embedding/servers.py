"""Asks Ollama (`POST /api/embed`) or LM Studio (`POST /v1/embeddings`) for vectors."""

import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import aiohttp
import msgspec
import numpy as np

from ledger.errors import UNDECODABLE
from lorelog.config.settings import EmbeddingServer
from lorelog.embedding.errors import NO_SUCH_MODEL, NoVectors, wrong_size
from projections.nearest_vectors import Vectors
from relay.http_client import ResponseTooLarge, fetch, open_session

_DOCUMENT_SECONDS = 60.0  # A server may first have to load its model.
_QUERY_SECONDS = 5.0
_HURRIED_SECONDS = 0.3
_ERROR_BYTES = 2048
MOST_BYTES = 16 << 20


class _OllamaReply(msgspec.Struct):
    embeddings: list[list[float]]


class _Datum(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _OpenAiReply(msgspec.Struct):
    data: list[_Datum]

    @property
    def embeddings(self) -> list[list[float]]:
        return [datum.embedding for datum in sorted(self.data, key=lambda datum: datum.index)]


class ServerEmbedder:
    """Gets vectors from an embedding server. Any number of threads may call it."""

    english_only = False

    def __init__(self, server: EmbeddingServer, is_patient: bool) -> None:
        self.name = repr((server.kind, server.model, server.document_prefix))
        self._server, self._is_patient = server, is_patient
        base = server.base_url.rstrip("/")
        self._reply: type[_OllamaReply | _OpenAiReply]
        if server.kind == "ollama":
            self._url, self._reply = f"{base.removesuffix('/api')}/api/embed", _OllamaReply
        else:
            self._url, self._reply = f"{base.removesuffix('/v1')}/v1/embeddings", _OpenAiReply

    def documents(self, texts: Sequence[str], abridged: bool = False) -> Vectors:
        prefixed = [self._server.document_prefix + text for text in texts]
        return self._embed(prefixed, _DOCUMENT_SECONDS if self._is_patient else _QUERY_SECONDS)

    def pausing_documents(self) -> AbstractContextManager[None]:
        return nullcontext()

    def query(self, text: str, hurried: bool) -> Vectors:
        seconds = _HURRIED_SECONDS if hurried else _QUERY_SECONDS
        return self._embed([self._server.query_prefix + text], seconds)

    def _embed(self, texts: list[str], seconds: float) -> Vectors:
        try:
            body = asyncio.run(self._post({"model": self._server.model, "input": texts}, seconds))
            rows = msgspec.json.decode(body, type=self._reply).embeddings
        except TimeoutError:
            raise self._failure("slow", f"did not answer in {seconds:g} seconds") from None
        except aiohttp.ClientError as error:
            raise self._failure("down", f"cannot be reached ({type(error).__name__})") from None
        except ResponseTooLarge:
            raise wrong_size(f"it is longer than {MOST_BYTES >> 20} MiB") from None
        except UNDECODABLE:
            raise self._failure("bad_reply", "answered with something other than vectors") from None
        if len({len(row) for row in rows}) != 1:
            raise wrong_size("its vectors differ in length" if rows else "it holds no vector")
        with np.errstate(over="ignore"):
            return np.array(rows, np.float32)

    async def _post(self, request: object, seconds: float) -> bytes:
        data = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        headers = {"Content-Type": "application/json"} | self._headers()
        async with asyncio.timeout(seconds), open_session() as session:
            reply = await fetch(session, "POST", self._url, MOST_BYTES, data=data, headers=headers)
        # An error may quote the text, so only its meaning is kept.
        if NO_SUCH_MODEL.search(reply.body[:_ERROR_BYTES].decode(errors="replace")):
            raise self._without_the_model()
        if reply.status != 200:
            raise self._failure("refused", f"answered with HTTP {reply.status}")
        return reply.body

    def _without_the_model(self) -> NoVectors:
        model, is_ollama = self._server.model, self._server.kind == "ollama"
        remedy = f"Run `ollama pull {model}`" if is_ollama else "Load it in the server"
        return NoVectors(
            "embedding_server_refused",
            f"The embedding server at {self._url} does not have the model `{model}`.",
            f"{remedy}, or check its name in the settings.",
        )

    def _headers(self) -> dict[str, str]:
        if not (name := self._server.api_key_env):
            return {}
        if not (key := os.environ.get(name, "").strip()) or not key.isprintable():
            hint = "Set it where your agent starts, and run `lorelog serve stop`."
            raise NoVectors("embedding_key_missing", f"The variable {name} holds no key.", hint)
        return {"Authorization": f"Bearer {key}"}

    def _failure(self, kind: str, what: str) -> NoVectors:
        return NoVectors(
            f"embedding_server_{kind}",
            f"The embedding server at {self._url} {what}.",
            f"Check that it is running and has the model `{self._server.model}`.",
        )
