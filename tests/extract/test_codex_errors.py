"""What Codex 0.177 says when a turn fails, and what is made of it."""

import json

import pytest

from tests.support.providers import talk


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (
            "You\u2019ve hit your usage limit. Upgrade to Pro or try again at 5:07 PM.",
            "rate_limited",
        ),
        ("exceeded retry limit, last status: 429 Too Many Requests", "rate_limited"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus.", "logged_out"),
        ("Quota exceeded. Check your plan and billing details.", "logged_out"),
        ("unexpected status 403 Forbidden: this region is not supported", "logged_out"),
        ("Codex ran out of room in the model's context window.", "input_too_large"),
        ("Incomplete response returned, reason: max_output_tokens", "output_truncated"),
        ("The model `x` does not exist or you do not have access to it.", "unsupported"),
        ("Selected model is at capacity. Please try a different model.", "provider_error"),
        ("Connection failed: error sending request", "provider_unreachable"),
    ],
)
def test_a_failed_turn_is_named_by_its_cause(machine, message, code):
    line = json.dumps({"type": "turn.failed", "error": {"message": message}})
    (program := machine.home / "codex").write_text(f"#!/bin/sh\ncat <<'END'\n{line}\nEND\nexit 1")
    program.chmod(0o755)
    machine.configure(provider={"kind": "codexcli", "codexcli": {"binary": str(program)}})
    talk(machine)
    assert machine("sweep")["extraction"]["error"]["code"] == code
