"""Tells which vendor's model wrote a reply in Claude Code's transcript."""

import re

ANTHROPIC, BEDROCK, VERTEX = "anthropic", "bedrock", "vertex"

# Local servers may take a Claude model's name, but their IDs are hexadecimal.
_ANTHROPICS_ID = re.compile(r"msg_01(?=.*[A-Z])[0-9A-Za-z]{22,}")
_LONGEST_NAME = 200


def party_of(message_id: str, model: str) -> str:
    if message_id.startswith("msg_bdrk_"):
        return BEDROCK
    if message_id.startswith("msg_vrtx_"):
        return VERTEX
    if model.startswith("claude-") and _ANTHROPICS_ID.fullmatch(message_id):
        return ANTHROPIC
    return server_of(model)


def server_of(model: str) -> str:
    """Name an unknown vendor by its model, less a suffix such as `[1m]`. No address is logged."""
    return f"model:{model.partition('[')[0][:_LONGEST_NAME].lower()}"
