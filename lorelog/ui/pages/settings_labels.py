"""What the Settings page calls each setting, and what it says about changing one."""

from typing import NamedTuple

from lorelog.config.settings_editor import SettingChange


class SettingLabel(NamedTuple):
    title: str
    help: str = ""
    unit: str = ""


class SettingGroup(NamedTuple):
    title: str
    lead: str
    labels: dict[str, SettingLabel]


GROUPS = (
    SettingGroup(
        "Making memories",
        "The rules are free and literal. A model also catches what is only implied.",
        {
            "provider.kind": SettingLabel("Provider", "What distils your sessions into memories."),
            "provider.claudecli.model": SettingLabel(
                "Claude Code model", "As `claude --model` takes it."
            ),
            "provider.codexcli.model": SettingLabel("Codex model", "One that your login can use."),
            "provider.openai.base_url": SettingLabel(
                "Server address", "On this machine, such as `http://127.0.0.1:11434/v1`."
            ),
            "provider.openai.model": SettingLabel("Server model", "As that server names it."),
        },
    ),
    SettingGroup(
        "With each prompt",
        "A short digest of the memories that bear on what you asked.",
        {
            "prompt_context.enabled": SettingLabel("Recall with prompts"),
            "prompt_context.max_items": SettingLabel("Memories for a prompt", unit="at most"),
            "prompt_context.max_bytes": SettingLabel("Size of a prompt's digest", unit="bytes"),
            "prompt_context.min_relevance": SettingLabel(
                "Least relevance", "The share of a prompt that a memory must match.", "from 0 to 1"
            ),
            "prompt_context.planner": SettingLabel(
                "Planner", "Who plans a session's first search."
            ),
            "prompt_context.deadline": SettingLabel(
                "Time to plan", "How long that prompt waits for a model, such as `8s`.", "at most"
            ),
        },
    ),
    SettingGroup(
        "Before a code search",
        "What is known about an identifier, just as the agent looks for it.",
        {
            "search_context.enabled": SettingLabel("Recall with searches"),
            "search_context.max_items": SettingLabel("Memories for a search", unit="at most"),
            "search_context.max_bytes": SettingLabel("Size of a search's digest", unit="bytes"),
            "search_context.max_turn_attempts": SettingLabel(
                "Searches in a turn", "How many are looked up between two prompts.", "at most"
            ),
            "search_context.max_turn_bytes": SettingLabel(
                "Size in a turn", "What those may add together.", "bytes"
            ),
            "search_context.deadline": SettingLabel(
                "Time to look up", "How long a search waits for it, such as `500ms`.", "at most"
            ),
        },
    ),
    SettingGroup(
        "Checking recall",
        "Ways to learn whether the right memories are found.",
        {
            "agent_feedback.enabled": SettingLabel(
                "Feedback from agents", "They may rate a memory as useful, irrelevant or wrong."
            ),
            "recall_comparison.enabled": SettingLabel(
                "Allow comparisons", "They replay past prompts through each backend."
            ),
            "recall_comparison.embeddings": SettingLabel(
                "Compare vectors too", "Past prompts then go to your embedding servers."
            ),
            "recall_comparison.judge.enabled": SettingLabel(
                "Judge comparisons", "A model rates each backend's results."
            ),
            "recall_comparison.judge.provider": SettingLabel("Who judges"),
            "recall_comparison.judge.daily_budget": SettingLabel(
                "Prompts to judge", "0 is no limit.", "a day"
            ),
        },
    ),
)
LABELS = {name: label for group in GROUPS for name, label in group.labels.items()}
LATER = {"agent_feedback.enabled": "Feedback changes with each agent's next session."}

CHOICES = {
    "provider.kind": {
        "agent": "The agent that held the session",
        "rules": "Built-in rules",
        "none": "None for now",
        "claudecli": "Claude Code",
        "codexcli": "Codex",
        "geminicli": "Gemini CLI",
        "qwencli": "Qwen Code",
        "copilotcli": "Copilot CLI",
        "openai": "OpenAI-compatible server",
    },
    "recall_comparison.judge.provider": {
        "provider": "The provider",
        "none": "Nobody",
        "claudecli": "Claude Code",
        "codexcli": "Codex",
        "openai": "OpenAI-compatible server",
    },
    "prompt_context.planner": {
        "rules": "Built-in rules",
        "auto": "The session's own agent",
        "claude": "Claude Code",
        "codex": "Codex",
        "provider": "The provider",
    },
}


def spoken(name: str, value: str) -> str:
    return CHOICES.get(name, {}).get(value, value) or "empty"


def caution(change: SettingChange) -> str:
    """The warning shown before a change is saved, such as what a model will be sent, or ""."""
    if change.after == change.entry.value:
        return ""
    match change.entry.name, change.after:
        case "provider.kind", "none":
            return "No memories are made from sessions until you choose a provider."
        case "provider.kind", "agent":
            return (
                "Claude Code and Codex each read a redacted digest of their own sessions, "
                "as does any agent that you agreed to in `lorelog init`. "
                "It counts against that login's quota."
            )
        case "provider.kind", kind if kind != "rules":
            payer = "" if kind == "openai" else " It counts against that login's quota."
            return f"New sessions, and those that wait, are sent there, redacted.{payer}"
        case "prompt_context.planner", planner if planner != "rules":
            return "A session's first prompt is sent to a model, redacted, and waits for it."
        case "recall_comparison.judge.enabled", "on":
            return "A comparison sends past prompts and memories to the judge."
        case "recall_comparison.judge.provider", kind if kind != "none":
            return "A judged comparison sends past prompts and memories there."
    return ""
