import os
import pty
import select
import subprocess
import sys

import pytest

from ledger.errors import LorelogError
from lorelog.sync.passphrases import ask, from_file, others_can_read

WORDS = "café  walrus #tin orbit"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_file_is_read_however_it_was_saved(tmp_path, encoding):
    for form in ("{}", "{}\n", "{}\r\n", "{}\r", "\n\n  {} \t\n \n", "{}\r\n\x1a"):
        (tmp_path / "file").write_bytes(form.format(WORDS).encode(encoding))
        assert from_file(tmp_path / "file") == WORDS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"first\n\nsecond\n", "has 2 lines"),
        (b"\x01\x07binary", "not plain text"),
        (WORDS.encode("cp1252"), "line 1, is not valid UTF-8"),
        (b"x" * 20_000, "larger than"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_without_one_line_of_text_is_refused(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(LorelogError, match=cause):
        from_file(tmp_path / "file")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(LorelogError, match="gone does not exist"):
        from_file(tmp_path / "gone")


def test_a_pipe_is_read_only_where_waiting_is_allowed(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(LorelogError, match="not a regular file"):
        from_file(tmp_path / "pipe")
    with subprocess.Popen(["sh", "-c", "echo piped words > pipe"], cwd=tmp_path):
        assert from_file(tmp_path / "pipe", allow_pipe=True) == "piped words"


@pytest.mark.parametrize(("mode", "exposed"), [(0o600, False), (0o640, True), (0o604, True)])
def test_a_file_that_others_can_read_is_noticed_and_still_used(tmp_path, mode, exposed):
    file = tmp_path / "file"
    file.write_text(WORDS)
    file.chmod(mode)
    assert (others_can_read(file), from_file(file)) == (exposed, WORDS)


def typing(new, *answers):
    """Answers each prompt on a real terminal. Returns the result and what the terminal showed."""
    terminal, device = pty.openpty()
    script = f"from lorelog.sync.passphrases import ask; print(ask({new}))"
    child = subprocess.Popen(
        [sys.executable, "-X", "utf8", "-c", script],
        stdin=device,
        stdout=subprocess.PIPE,
        stderr=device,
        start_new_session=True,
    )
    screen = b""
    try:
        for number, answer in enumerate(answers):
            while screen.count(b"passphrase: ") + screen.count(b"again: ") <= number:
                assert select.select([terminal], [], [], 20)[0], screen
                screen += os.read(terminal, 4096).lower()
            os.write(terminal, answer.encode() + b"\n")
        result = child.communicate(timeout=20)[0]
        while select.select([terminal], [], [], 0)[0]:
            screen += os.read(terminal, 4096).lower()
    finally:
        child.kill()
        os.close(terminal)
        os.close(device)
    return result.decode().strip(), screen.decode()


def test_a_new_passphrase_is_asked_for_until_it_is_strong_and_confirmed():
    result, screen = typing(True, "password1234", WORDS, "a slip", WORDS, WORDS)
    assert result == WORDS
    assert "too easy to guess" in screen and "differ" in screen
    assert "walrus" not in screen


def test_three_weak_passphrases_end_the_asking():
    result, screen = typing(True, "a", "b", "c")
    assert (result, screen.count("new passphrase: ")) == ("", 3)


def test_an_existing_passphrase_is_asked_for_once_and_not_judged():
    assert typing(False, "weak")[0] == "weak"


def test_without_a_terminal_the_file_is_suggested(monkeypatch):
    with open(os.devnull) as nothing, pytest.raises(LorelogError) as caught:
        monkeypatch.setattr(sys, "stdin", nothing)
        ask(new=True)
    assert "LORELOG_KEY_PASSPHRASE_FILE" in caught.value.hint
