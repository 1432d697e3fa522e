"""Codex as a provider: `codex exec`, on the person's own login."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ledger.errors import UNDECODABLE
from lorelog import __version__
from lorelog.agents.homes import HOMES
from lorelog.config.providers import CodexCli, CodexPlanner
from lorelog.embedding.errors import NO_SUCH_MODEL
from lorelog.llm import codex_config
from lorelog.llm.agent_process import Program, ProgramResult, decode_lines, empty_folder
from lorelog.llm.codex_config import CodexConfig, toml
from lorelog.llm.completions import json_in
from lorelog.llm.provider import (
    LanguageModel,
    ModelCall,
    ModelFailure,
    ModelRequest,
    QuotaWindow,
    failure_for_status,
)
from lorelog.llm.server_errors import FILTERED

_ISOLATION_FLAGS = (
    "exec", "--ignore-user-config", "--ignore-rules", "--ephemeral", "--skip-git-repo-check",
    "--sandbox", "read-only", "--json",
)  # fmt: skip
_ALWAYS_OFF = ("hooks", "shell_tool")
# An unknown name is an error, so these are switched off only where `features list` has them.
_OFF_IF_KNOWN = (
    "apps", "plugins", "goals", "view_image", "sleep_tool", "image_generation", "multi_agent",
    "memories", "unbounded_connection_retries",
)  # fmt: skip
_OVERRIDES = (
    "approval_policy=never",
    "web_search=disabled",
    "agents.enabled=false",
    "skills.include_instructions=false",
    "include_environment_context=false",
    "include_permissions_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
)
# No flag takes a model's last tools away. Its entry in the catalogue does.
_TOOL_LESS: dict[str, object] = {
    **dict.fromkeys(("tool_mode", "apply_patch_tool_type", "multi_agent_version")),
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_LOGIN = "Codex's login"
_STREAM_OVERHEAD = 4
_QUOTA_SECONDS = 10.0


class _Item(msgspec.Struct):
    type: str = ""
    text: str = ""
    message: str = ""


class _Line(msgspec.Struct):
    type: str
    item: _Item = msgspec.field(default_factory=_Item)
    error: _Item = msgspec.field(default_factory=_Item)


class _Catalogue(msgspec.Struct):
    models: list[dict[str, Any]]


class _Usage(msgspec.Struct, rename="camel"):
    used_percent: float
    resets_at: float | None = None


class _Cap(msgspec.Struct, rename="camel"):
    remaining_percent: float
    resets_at: float | None = None


class _Limits(msgspec.Struct, rename="camel"):
    primary: _Usage | None = None
    secondary: _Usage | None = None
    individual_limit: _Cap | None = None

    def windows(self) -> Iterator[QuotaWindow]:
        for name, usage in (("primary", self.primary), ("secondary", self.secondary)):
            if usage:
                yield QuotaWindow(name, usage.used_percent, usage.resets_at)
        if cap := self.individual_limit:
            yield QuotaWindow("spending", 100 - cap.remaining_percent, cap.resets_at)


class _Reading(msgspec.Struct, rename="camel"):
    rate_limits: _Limits | None = None


class _Response(msgspec.Struct):
    id: int
    result: _Reading | None = None


class Codex(LanguageModel):
    kind = "codexcli"
    most_bytes = 1 << 20
    has_quota = True

    def __init__(self, settings: CodexCli) -> None:
        self._settings = settings
        self._program = Program("Codex", settings)
        self._abilities: tuple[list[str], list[dict[str, Any]]] | None = None
        self.label, self.account = f"codexcli/{settings.model}", _LOGIN
        with suppress(ModelFailure):  # `ask` reports it, so that it is stored for `doctor`.
            self._resolve_destination()

    def _resolve_destination(self) -> CodexConfig:
        """Return the config that sends a call where the user's sessions go.

        It sets the label and the account to match.
        """
        settings, environment = self._settings, self._program.environment
        self._program.require_one_home(HOMES["codex"].variable, self.kind)
        own = codex_config.read(environment, settings.config)
        model, effort = settings.model, settings.reasoning_effort
        # Another party may not have our default model, nor its levels of effort.
        is_default = model in (CodexCli().model, CodexPlanner().model)
        if own.custom_provider and is_default and own.model is not None:
            model = own.model
            effort = own.effort if effort == CodexCli().reasoning_effort else effort
        self.label = f"codexcli/{model or 'default'}" + (effort and f"@{effort}")
        if own.custom_provider not in ("", "openai"):
            self.account = f"Codex, with the provider {own.custom_provider}"
        else:
            has_key = environment.get("CODEX_API_KEY")
            self.account = "Codex, with CODEX_API_KEY" if has_key else _LOGIN
        return msgspec.structs.replace(own, model=model, effort=effort)

    def parties(self) -> set[str]:
        return {self._resolve_destination().custom_provider or "openai"}

    def ask(self, request: ModelRequest, call: ModelCall) -> bytes:
        most_bytes = _STREAM_OVERHEAD * self._settings.max_output_bytes + 65_536
        config = self._resolve_destination()
        with empty_folder() as folder:
            arguments = self._arguments(request, config, folder, call)
            ended = self._program.run(
                arguments,
                folder,
                call,
                request.text,
                variables=config.secrets,
                most_bytes=most_bytes,
            )
        lines = decode_lines(ended.output, _Line)
        # An item of the type `error` may be a mere warning, so only the turn's fate counts.
        if failed := [line.error.message for line in lines if line.type == "turn.failed"]:
            raise _failure(failed[-1])
        items = [line.item for line in lines if line.type == "item.completed"]
        replies = [item.text.encode() for item in items if item.type == "agent_message"]
        if ended.status or not replies:
            raise _without_reply(ended)
        reply = self._program.within_limit(replies[-1]).decode()
        return json_in(reply).encode()  # A custom provider may ignore the schema.

    def read_quota(self, call: ModelCall) -> Sequence[QuotaWindow]:
        if self.account != _LOGIN:  # Only the login's can be read.
            return ()
        client = {"clientInfo": {"name": "lorelog", "version": __version__}}
        messages = (
            {"id": 1, "method": "initialize", "params": client},
            {"method": "initialized"},
            {"id": 2, "method": "account/rateLimits/read"},
        )

        def answers(output: bytes) -> list[_Response]:
            return [response for response in decode_lines(output, _Response) if response.id == 2]

        text = "".join(f"{json.dumps(message)}\n" for message in messages)
        brief = msgspec.structs.replace(call, seconds=_QUOTA_SECONDS)
        with empty_folder() as folder, suppress(ModelFailure):
            ended = self._program.run(
                ["app-server"],
                folder,
                brief,
                text,
                until=lambda so_far: bool(answers(so_far)),
                keep_open=True,
            )
            for response in answers(ended.output):
                if response.result and (limits := response.result.rate_limits):
                    return list(limits.windows())
        return ()

    def _arguments(
        self, request: ModelRequest, config: CodexConfig, folder: Path, call: ModelCall
    ) -> list[str]:
        def file(name: str, content: bytes) -> str:
            (folder / name).write_bytes(content)
            return str(folder / name)

        features, models = self._abilities = self._abilities or self._query_abilities(folder, call)
        instructions = file("instructions.txt", request.instructions.encode())
        overrides = [*_OVERRIDES, f"model_instructions_file={toml(instructions)}"]
        if entries := [m | _TOOL_LESS for m in models if config.model in ("", m.get("slug"))]:
            catalogue = file("models.json", msgspec.json.encode(_Catalogue(entries)))
            overrides.append(f"model_catalog_json={toml(catalogue)}")
        if config.effort:
            overrides.append(f"model_reasoning_effort={toml(config.effort)}")
        overrides += [*config.overrides, *self._settings.config]
        return [
            *_ISOLATION_FLAGS,
            *([f"--model={config.model}"] if config.model else []),
            "--output-schema", file("schema.json", msgspec.json.encode(request.schema)),
            *(word for feature in (*_ALWAYS_OFF, *features) for word in ("--disable", feature)),
            *(word for override in overrides for word in ("-c", override)),
            "-",
        ]  # fmt: skip

    def _query_abilities(
        self, folder: Path, call: ModelCall
    ) -> tuple[list[str], list[dict[str, Any]]]:
        """Ask Codex for the features that must be switched off, and for its catalogue of models."""
        listed = self._program.run(["features", "list"], folder, call).output
        known = set(re.findall(r"^\w+", listed.decode(errors="replace"), re.MULTILINE))
        models = []
        with suppress(*UNDECODABLE):
            output = self._program.run(["debug", "models"], folder, call).output
            models = msgspec.json.decode(output, type=_Catalogue).models
        return [feature for feature in _OFF_IF_KNOWN if feature in known], models


def _without_reply(ended: ProgramResult) -> ModelFailure:
    unknown = r"(?:unexpected argument '|[Uu]nknown feature flag:? )([\w-]{1,40})"
    if name := re.search(unknown, ended.errors):
        return ModelFailure("unsupported", f"This Codex does not know {name[1]}.")
    if re.search(r"Model provider .* not found|Error loading config", ended.errors):
        return ModelFailure("provider_unusable", "Codex does not accept its provider's config.")
    if ended.status == 0:
        return ModelFailure("bad_reply", "Codex ended without a reply.")
    return ModelFailure("provider_error", f"Codex ended with status {ended.status}, and no reply.")


def _failure(message: str) -> ModelFailure:
    """Classify Codex's error message. It may quote the request, so none of its text is kept."""
    said = message.lower()
    if FILTERED.search(said):
        return ModelFailure(
            "refused", "The content filter of Codex's provider blocked the request."
        )
    if NO_SUCH_MODEL.search(said) or "model is not supported" in said:
        return ModelFailure(
            "model_not_found", "Codex's account or provider does not have the model."
        )
    if "missing environment variable" in said:
        return ModelFailure(
            "logged_out", "The variable with the key of Codex's provider is not set."
        )
    status = re.search(r"status\W{1,3}([45]\d\d)\b", said)
    refusal = failure_for_status(int(status[1]), "Codex") if status else None
    if refusal and refusal.code != "provider_error":
        return refusal
    if re.search(r"usage limit|rate.?limit", said):
        return ModelFailure("rate_limited", "Codex has reached a usage limit.")
    if "max_output_tokens" in said:
        return ModelFailure("output_truncated", "The reply was cut off.")
    if re.search(r"context.(window|length)", said):
        return ModelFailure("input_too_large", "The request is too long for the model.")
    if re.search(r"unsupported.value|not supported", said):
        which = "reasoning effort" if "effort" in said else "model"
        return ModelFailure(
            "unsupported", f"Codex's account does not support the {which} that is set."
        )
    if refusal:
        return refusal
    cannot_pay = r"quota exceeded|upgrade to"
    if re.search(rf"log ?in|sign in|unauthorized|{cannot_pay}", said):
        return ModelFailure("logged_out", "Codex is not logged in, or its account cannot pay.")
    if re.search(r"error sending request|connection (failed|refused)", said):
        return ModelFailure("provider_unreachable", "Codex could not reach its model.")
    return ModelFailure("provider_error", "Codex's turn failed.")
