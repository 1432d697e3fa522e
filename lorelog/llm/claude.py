"""Claude Code as a provider: `claude -p`, on the person's own login."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from lorelog.agents.homes import HOMES
from lorelog.config.providers import ClaudeCli, ClaudePlanner
from lorelog.embedding.errors import NO_SUCH_MODEL
from lorelog.llm import claude_settings
from lorelog.llm.agent_process import Program, ProgramResult, decode_lines, empty_folder
from lorelog.llm.provider import (
    LanguageModel,
    ModelCall,
    ModelFailure,
    ModelRequest,
    QuotaWindow,
    failure_for_status,
)
from lorelog.llm.server_errors import TOO_LONG

# `--bare` would be shorter, but it ignores the login and takes only an API key.
_ISOLATION_FLAGS = (
    "-p", "--tools", "", "--strict-mcp-config", "--safe-mode", "--disable-slash-commands",
    "--permission-mode", "dontAsk", "--no-session-persistence",
    "--output-format", "stream-json", "--verbose",
)  # fmt: skip
# Left alone, it retries a failing request ten times, and a reply that does not fit five times.
_FEW_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "1", "MAX_STRUCTURED_OUTPUT_RETRIES": "2"}
_NO_TOOL_SEARCH = {"ENABLE_TOOL_SEARCH": "false"}
_KEY_VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_STREAM_OVERHEAD = 8


class _Usage(msgspec.Struct, rename="camel"):
    utilization: float | None = None
    resets_at: float | None = None


class _Limits(_Usage, rename="camel"):
    status: str = ""
    rate_limit_type: str = "usage"
    unified_windows: dict[str, _Usage] = {}

    def windows(self) -> Iterator[QuotaWindow]:
        used = 1.0 if self.status == "rejected" else self.utilization
        claimed = {} if used is None else {self.rate_limit_type: _Usage(used, self.resets_at)}
        for name, usage in (self.unified_windows | claimed).items():
            if usage.utilization is not None:
                yield QuotaWindow(name[:40], round(100 * usage.utilization, 1), usage.resets_at)


class _Line(msgspec.Struct):
    type: str
    subtype: str = ""
    error: object = None
    is_error: bool = False
    api_error_status: int | None = None
    terminal_reason: str | None = None
    stop_reason: str | None = None
    result: str | None = None
    structured_output: msgspec.Raw = msgspec.Raw(b"null")
    rate_limit_info: _Limits | None = None


class Claude(LanguageModel):
    kind = "claudecli"
    most_bytes = 4 << 20
    has_quota = True

    def __init__(self, settings: ClaudeCli) -> None:
        self._settings = settings
        self._program = Program("Claude Code", settings, **_FEW_RETRIES, **_NO_TOOL_SEARCH)
        self.label, self.account = f"claudecli/{settings.model}", "Claude Code's login"
        with suppress(ModelFailure):  # `ask` reports it, so that it is stored for `doctor`.
            self._resolve_destination()

    def _resolve_destination(self) -> tuple[str, dict[str, str]]:
        """Return the model and the variables that send a call where the user's sessions go.

        It sets the label and the account to match. The variables are given to the program
        because `claude -p` drops a whole settings file for one value that it does not accept.
        """
        program, settings = self._program, self._settings
        program.require_one_home(HOMES["claude"].variable, self.kind)
        own = claude_settings.read(program.environment)
        place = "`env` in Claude Code's settings.json"
        program.require_destinations(claude_settings.DESTINATIONS, own.variables, place)
        variables, model = program.environment | own.variables, settings.model
        destinations = claude_settings.destinations_in(variables)
        # Another party may not have our default model, unless the user says what stands for it.
        is_default = model in (ClaudeCli().model, ClaudePlanner().model)
        is_mapped = f"ANTHROPIC_DEFAULT_{model.upper()}_MODEL" in variables
        if destinations and is_default and not is_mapped:
            model = variables.get("ANTHROPIC_MODEL") or own.model or model
        self.label = f"claudecli/{model}" + (settings.effort and f"@{settings.effort}")
        payers = [name for name in destinations if name.startswith("CLAUDE_CODE_USE_")]
        payers += filter(variables.get, _KEY_VARIABLES)
        payers += ["its apiKeyHelper"] if own.has_key_helper else []
        self.account = f"Claude Code, with {payers[0]}" if payers else "Claude Code's login"
        return model, own.variables

    def parties(self) -> set[str]:
        self._resolve_destination()
        own = claude_settings.read(environment := self._program.environment)
        return claude_settings.parties_reached(environment | own.variables, own.model)

    def ask(self, request: ModelRequest, call: ModelCall) -> bytes:
        settings, schema = self._settings, msgspec.json.encode(request.schema).decode()
        model, variables = self._resolve_destination()
        arguments = [*_ISOLATION_FLAGS, f"--model={model}"]
        arguments += [f"--effort={settings.effort}"] if settings.effort else []
        arguments += ["--system-prompt", request.instructions, "--json-schema", schema]
        most_bytes = _STREAM_OVERHEAD * settings.max_output_bytes + 65_536
        with empty_folder() as folder:
            ended = self._program.run(
                arguments, folder, call, request.text, variables=variables, most_bytes=most_bytes
            )
        lines = decode_lines(ended.output, _Line)
        limits = next((line.rate_limit_info for line in lines[::-1] if line.rate_limit_info), None)
        if limits and (windows := list(limits.windows())):
            call.on_quota(windows)
        result = next((line for line in reversed(lines) if line.type == "result"), None)
        if result is None:
            raise _without_result(ended)
        # Its subtype is `success` after an API error too.
        if result.is_error or (reply := bytes(result.structured_output)) == b"null":
            raise _failure(result, {str(line.error) for line in lines}, limits)
        return self._program.within_limit(reply)


def _without_result(ended: ProgramResult) -> ModelFailure:
    if option := re.search(r"unknown option '(--[\w-]{1,40})", ended.errors):
        return ModelFailure("unsupported", f"This Claude Code does not know {option[1]}.")
    return ModelFailure(
        "provider_error", f"Claude Code ended with status {ended.status}, and no result."
    )


def _failure(result: _Line, errors: set[str], limits: _Limits | None) -> ModelFailure:
    said = (result.result or "").lower() if result.is_error else ""
    if result.stop_reason == "refusal" or "content filtering" in said:
        return ModelFailure("refused", "Claude refused the request.")
    if "model_not_found" in errors or "selected model" in said or NO_SUCH_MODEL.search(said):
        return ModelFailure("model_not_found", "Claude Code's account does not have the model.")
    if errors & {"authentication_failed", "billing_error"} or "/login" in said:
        return ModelFailure(
            "logged_out", "Claude Code is not logged in, or its account cannot pay."
        )
    if "rate_limit" in errors or result.api_error_status == 429:
        retry_at = limits.resets_at if limits and limits.status == "rejected" else None
        return ModelFailure("rate_limited", "Claude Code has reached a usage limit.", retry_at)
    if "max_output_tokens" in errors or result.stop_reason == "max_tokens":
        return ModelFailure("output_truncated", "The reply was cut off.")
    if result.terminal_reason == "prompt_too_long" or TOO_LONG.search(said):
        return ModelFailure("input_too_large", "The request is too long for the model.")
    if result.api_error_status:
        return failure_for_status(result.api_error_status, "Claude Code")
    if result.terminal_reason == "api_error":
        return ModelFailure("provider_unreachable", "Claude Code could not reach its model.")
    subtype = re.sub(r"\W", "", result.subtype)[:60]
    return ModelFailure("bad_reply", f"Claude Code gave no reply that fits the schema ({subtype}).")
