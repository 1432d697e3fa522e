import pytest

from lorelog.text.retitling import body_after
from lorelog.text.similarity import Text


@pytest.mark.parametrize(
    ("old", "new", "body", "kept"),
    [
        ("Staging: port 5433", "Staging: port 6543", "port 5433", ""),
        (
            "Staging listens on 5433",
            "The staging port is 6543",
            "Connect to 127.0.0.1:5433. It listens behind the VPN.",
            "It listens behind the VPN.",
        ),
        (
            "Use npm",
            "Use pnpm",
            "Run `npm ci` first.\nCommit the lock file.",
            "Commit the lock file.",
        ),
        (
            "Deploy on Tuesdays",
            "Deploy on Fridays",
            "Ask Ana. Tuesday is quiet.\nTag it.",
            "Ask Ana.\nTag it.",
        ),
        (
            "Use npm",
            "Never use npm",
            "Use npm for all installs. CI caches them.",
            "CI caches them.",
        ),
        (
            "Run migrations before the deploy",
            "Run migrations after the deploy",
            "Always run the migrations before a deploy. They take a minute.",
            "They take a minute.",
        ),
        (
            "Retry 2 times",
            "Retry 5 times",
            "1. Wait.\n2. Retry 2 times.\n3. Give up.",
            "1. Wait.\n3. Give up.",
        ),
        ("端口是 5433", "端口是 6543", "连接 5433 端口。需要 VPN。", "需要 VPN。"),
    ],
)
def test_a_body_loses_what_only_the_old_title_said(old, new, body, kept):
    result = body_after(Text(old, body), new, body)
    assert result.text == kept
    assert result.left_out and all(sentence in body for sentence in result.left_out)


@pytest.mark.parametrize(
    ("old", "new", "body"),
    [
        ("Staging listens on 5433", "Staging listens on 6543", "It moved from 5433 to 6543."),
        ("Staging listens on 5433", "Staging listens on 6543", "Ticket 54331 has the reason."),
        ("Staging listens on 5433", "The staging database listens on 5433", "Use port 5433."),
        ("The staging database listens on 5433", "Staging listens on 5433", "The database is old."),
        ("Stagign needs the VPN", "Staging needs the VPN", "Ask Ana for the VPN.\n\n    vpn up"),
        ("Database", "Setting up Postgres", "The database needs 2 GB."),
        ("Use npm", "Use npm.", "Use npm for everything."),
    ],
)
def test_a_title_that_corrects_nothing_in_the_body_leaves_it_whole(old, new, body):
    assert body_after(Text(old, body), new, body) == (body, ())


def test_a_body_that_was_written_with_the_title_is_kept():
    assert body_after(Text("Port 5433", "5433"), "Port 6543", "Not 5433.") == ("Not 5433.", ())
