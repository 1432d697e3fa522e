"""Builds the language model that the settings choose."""

from ledger.errors import LorelogError
from lorelog.config.paths import Paths
from lorelog.config.providers import GENERAL_KINDS, Provider
from lorelog.llm.provider import LanguageModel


def model_of(provider: Provider, paths: Paths) -> LanguageModel:
    """Build the chosen provider's model, or raise `LorelogError`. No other model stands in."""
    from lorelog.llm import claude, codex, copilot, gemini, headless, openai, qwen

    match provider.kind:
        case "claudecli":
            return claude.Claude(provider.claudecli)
        case "codexcli":
            return codex.Codex(provider.codexcli)
        case "geminicli":
            return headless.Headless(provider.kind, gemini.Gemini, provider.geminicli)
        case "qwencli":
            return headless.Headless(provider.kind, qwen.Qwen, provider.qwencli)
        case "copilotcli":
            return headless.Headless(provider.kind, copilot.Copilot, provider.copilotcli)
        case "openai":
            return openai.OpenAiServer(provider.openai, paths.config_file.parent)
    message = f"This needs a model, and the provider is `{provider.kind}`."
    kinds = ", ".join(GENERAL_KINDS)
    hint = f"Set `provider.kind`, or with `agent` `provider.other_agents`, to one of {kinds}."
    raise LorelogError("no_model", message, hint)


def cannot_start(provider: Provider, paths: Paths) -> str:
    """Say why the chosen model cannot be built, or return "". No file is named, no model called."""
    if provider.kind == "agent":  # A program that is not installed has held no session.
        return cannot_start(provider.for_agent(), paths)
    if provider.kind == "openai" and not (provider.openai.base_url and provider.openai.model):
        return "The provider cannot start without the server's address and model."
    try:
        if provider.is_model:
            model_of(provider, paths)
    except LorelogError:
        wanting = "address or key" if provider.kind == "openai" else "program"
        return f"The provider cannot start: its {wanting} is unusable. `lorelog doctor` says why."
    return ""
