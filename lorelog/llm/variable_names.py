"""The variables that give headless agents their home folders, and their requests' destinations."""

from lorelog.agents import homes

HOMES = {agent: homes.HOMES[agent].variable for agent in ("gemini", "qwen", "copilot")}

GEMINI_ADDRESSES = ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT")
COPILOT_ADDRESS = "COPILOT_PROVIDER_BASE_URL"
COPILOT_PROVIDERS_FILE = "COPILOT_PROVIDERS_CONFIG"

DESTINATIONS = {
    "gemini": (*GEMINI_ADDRESSES, "GOOGLE_GENAI_USE_VERTEXAI"),
    "qwen": ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"),
    "copilot": (COPILOT_ADDRESS, COPILOT_PROVIDERS_FILE, "COPILOT_GH_HOST", "GH_HOST"),
}
