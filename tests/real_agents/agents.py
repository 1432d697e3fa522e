"""How each real agent is started, and pointed at the scripted model and at nothing else."""

import json
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".cache" / "agents"
PROGRAMS = INSTALLED / "node_modules" / ".bin"
EARLIER = INSTALLED / "earlier" / "node_modules" / ".bin"
PORT = 18080  # Always free: each machine has a network namespace of its own.
URL = f"http://127.0.0.1:{PORT}"
VENDORS = ("claude", "codex")
"""The two that most tests run, since they have the most settings."""

HEADLESS = {
    "claude": [PROGRAMS / "claude", "-p"],
    "codex": [PROGRAMS / "codex", "exec"],
    "pi": [PROGRAMS / "pi", "--provider", "scripted", "--model", "scripted", "-p"],
    "pi-0": [EARLIER / "pi", "--provider", "scripted", "--model", "scripted", "-p"],
    "opencode": [PROGRAMS / "opencode", "run"],
    "opencode-1": [EARLIER / "opencode", "run"],
    "gemini": [PROGRAMS / "gemini", "--model", "gemini-2.5-flash", "-p"],
    "copilot": [PROGRAMS / "copilot", "-p"],
    "qwen": [PROGRAMS / "qwen", "-p"],
    "cline": [PROGRAMS / "cline", "--act"],
}
VARIABLES = {
    **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), URL),
    **dict.fromkeys(("ANTHROPIC_API_KEY", "SCRIPTED_API_KEY", "GEMINI_API_KEY"), "scripted"),
    **dict.fromkeys(("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"), "1"),
    **dict.fromkeys(("PI_OFFLINE", "OPENCODE_DISABLE_AUTOUPDATE"), "1"),
    **dict.fromkeys(("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD"), "1"),
    **dict.fromkeys(("GEMINI_CLI_TRUST_WORKSPACE", "npm_config_offline"), "true"),
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "PI_TELEMETRY": "0",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_MODEL": "scripted",
    "COPILOT_OFFLINE": "true",
    "COPILOT_AUTO_UPDATE": "false",
    "CLINE_NO_AUTO_UPDATE": "1",
}
CODEX_CONFIG = f"""\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[analytics]
enabled = false

[features]
apps = false
plugins = false
daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
"""
GEMINI_SETTINGS = """\
{
  // Gemini CLI allows comments here.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false} // And here.
}
"""
PI_MODEL = {
    "baseUrl": f"{URL}/v1",
    "api": "openai-completions",
    "apiKey": "scripted",
    "models": [{"id": "scripted"}],
}
OPENCODE_MODEL = {
    "npm": "@ai-sdk/openai-compatible",
    "models": {"scripted": {}},
    "options": {"baseURL": f"{URL}/v1", "apiKey": "scripted"},
}
QWEN_SETTINGS = {
    "security": {"auth": {"selectedType": "openai", "apiKey": "scripted", "baseUrl": f"{URL}/v1"}},
    "model": {"name": "scripted"},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
SETTINGS = {
    ".qwen/settings.json": json.dumps(QWEN_SETTINGS),
    ".cline/data/settings/global-settings.json": '{"telemetryOptOut": true}',
    ".codex/config.toml": CODEX_CONFIG,
    ".gemini/settings.json": GEMINI_SETTINGS,
    ".pi/agent/models.json": json.dumps({"providers": {"scripted": PI_MODEL}}),
    ".config/opencode/opencode.json": json.dumps(
        {
            "model": "scripted/scripted",
            "share": "disabled",
            "provider": {"scripted": OPENCODE_MODEL},
        }
    ),
}
