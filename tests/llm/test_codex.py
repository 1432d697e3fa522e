"""What Codex says of a failed turn or of its quota, and what is made of it."""

import json

import pytest

from tests.support.providers import talk


def choose_one_that_says(machine, line, **settings):
    (program := machine.home / "codex").write_text(f"#!/bin/sh\ncat <<'.'\n{json.dumps(line)}\n.")
    program.chmod(0o755)
    codex = {"binary": str(program)} | settings
    machine.configure(provider={"kind": "codexcli", "codexcli": codex})
    talk(machine)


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
        ("The model `x` does not exist or you do not have access to it.", "model_not_found"),
        ("The 'x' model is not supported when using Codex with an account.", "model_not_found"),
        ("Incomplete response returned, reason: content_filter", "refused"),
        ("Selected model is at capacity. Please try a different model.", "provider_error"),
        ("Connection failed: error sending request", "provider_unreachable"),
    ],
)
def test_a_failed_turn_is_named_by_its_cause(machine, message, code):
    choose_one_that_says(machine, {"type": "turn.failed", "error": {"message": message}})
    assert machine("sweep")["extraction"]["error"]["code"] == code


@pytest.mark.parametrize(
    ("settings", "account", "quota"),
    [
        ({}, "Codex's login", [12, 85]),
        ({"config": ['model_provider="azure"']}, "Codex, with the provider azure", []),
        ({"env": {"CODEX_API_KEY": "scripted"}}, "Codex, with CODEX_API_KEY", []),
    ],
)
def test_the_logins_quota_counts_only_if_the_login_pays(machine, settings, account, quota):
    limits = {"primary": {"usedPercent": 12}, "secondary": {"usedPercent": 85, "resetsAt": None}}
    choose_one_that_says(machine, {"id": 2, "result": {"rateLimits": limits}}, **settings)
    machine("sweep")
    (shown,) = machine("status")["admission"]["accounts"]
    assert (shown["account"], [w["used_percent"] for w in shown["quota"]]) == (account, quota)


def test_a_variable_that_no_program_could_be_given_is_refused(machine):
    machine.configure(provider={"codexcli": {"env": {"HTTPS_PROXY=x": ""}}})
    assert "`env`" in machine.error("config", "validate")["message"]
