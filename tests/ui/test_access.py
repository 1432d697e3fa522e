import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorelog.ui import app, login_tokens
from tests.support.parts import require
from tests.support.site import Caller, sign_in_link

SECRET = "The vault opens with marmalade"


@pytest.fixture
def memory(machine):
    return machine.save(SECRET)


def routes(method, memory):
    """Every page that there is, so that a new one cannot be forgotten."""
    paths = [r.path for part in app.PARTS for r in part.pages.routes if r.method == method]
    first_choice = (re.sub(r"\{\w+:(\w+)[^}]*\}", r"\1", path) for path in paths)
    return [re.sub(r"\{\w+\}", memory, f"/ui{path}") for path in first_choice]


def age(machine, seconds):
    for file in machine.paths.login_tokens.iterdir():
        os.utime(file, (time.time() - seconds,) * 2)


def test_no_page_answers_without_a_sign_in(memory, caller):
    assert SECRET in caller.get("/ui/memories").text
    for cookie in ("", caller.cookie[:-1], f"{caller.cookie.split('=')[0]}=../ledger.db"):
        caller.cookie = cookie
        replies = [
            *map(caller.get, routes("GET", memory)),
            *map(caller.post, routes("POST", memory)),
        ]
        assert len(replies) > 12
        assert {(r.status, "marmalade" in r.text, "lorelog ui" in r.text) for r in replies} == {
            (401, False, True)
        }


def test_a_link_works_once_however_many_bring_it(machine):
    link = sign_in_link(machine)
    callers = [Caller(link) for _ in range(8)]
    assert callers[0].send("HEAD", callers[0].link, None, {}).headers["Set-Cookie"] is None
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda caller: caller.get(caller.link), callers))
    (cookie,) = filter(None, (reply.headers["Set-Cookie"] for reply in replies))
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and "Path=/ui" in cookie
    assert sorted(reply.status for reply in replies) == [303] + [401] * 7
    for secret in (link.partition("=")[2], re.search("=([^;]+)", cookie)[1]):
        assert machine.files_holding(secret) == []
        assert not any(secret in file.name for file in machine.paths.login_tokens.iterdir())


@pytest.mark.parametrize("direction", [1, -1])
def test_links_and_sign_ins_expire_whichever_way_the_clock_moves(machine, caller, direction):
    late = Caller(sign_in_link(machine))
    age(machine, direction * (login_tokens.SECONDS["link"] + 30))
    assert "has expired" in late.get(late.link).text
    assert caller.get("/ui/memories").status == 200
    age(machine, direction * (login_tokens.SECONDS["cookie"] + 30))
    assert caller.get("/ui/memories").status == 401


def test_a_link_is_no_cookie_and_a_cookie_no_link(machine, caller):
    other = Caller(sign_in_link(machine))
    name, _, cookie = caller.cookie.partition("=")
    assert other.get(f"/ui/sign-in?link={cookie}").status == 401
    other.cookie = f"{name}={other.link.partition('=')[2]}"
    assert other.get("/ui/memories").status == 401


def test_signing_out_ends_one_browser_or_all(machine, caller):
    second, third = (Caller(sign_in_link(machine)).sign_in() for _ in range(2))
    unused = Caller(sign_in_link(machine))
    assert "signed out" in caller.post("/ui/sign-out").text
    assert [each.get("/ui/memories").status for each in (caller, second)] == [401, 200]
    assert machine("ui", "--sign-out") == {"signed_out": 2}
    assert [third.get("/ui/memories").status, unused.get(unused.link).status] == [401, 401]


def test_another_host_or_origin_gets_nothing_even_with_the_cookie(machine, memory, caller):
    port = caller.address.partition(":")[2]
    for headers in (
        {"Host": f"example.com:{port}"},
        {"Host": f"127.0.0.1.example.com:{port}"},
        {"Origin": "http://example.com"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ):
        shown = caller.get("/ui/memories", **headers)
        assert (shown.status, "marmalade" in shown.text) == (403, False), headers
        assert caller.post(f"/ui/memories/{memory}/erase", headers).status == 403
    followed = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert caller.post(f"/ui/memories/{memory}/erase", followed).status == 403
    assert caller.get("/ui/memories", **followed).status == 200
    assert machine.titles() == [SECRET]


def test_every_change_needs_this_browsers_token(machine, memory, caller):
    events, other = machine("status")["events"], Caller(sign_in_link(machine)).sign_in()
    for path in [*routes("POST", memory), "/ui/sign-out"]:
        assert {caller.post(path, token=t).status for t in ("", "é", other.token)} == {403}
    as_text = {"Content-Type": "text/plain"}
    assert caller.post(f"/ui/memories/{memory}/erase", as_text).status == 403
    for path in routes("GET", memory):
        assert caller.get(path).status in (200, 303, 404, 409), path
    assert machine("status")["events"] == events


def test_every_reply_forbids_foreign_content_and_caching(caller):
    for path in ("/ui/memories", "/ui/nothing", "/ui/memories/mem_none", "/ui/sign-in"):
        headers = caller.get(path).headers
        policy = headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none';") and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy and "*" not in policy
        assert headers["Cache-Control"] == "no-store"
    assert caller.get("/ui/static/../passes.py").status in (403, 404)
    assert caller.get("/").headers["Location"] == "/ui/memories"


def test_another_user_of_the_machine_is_refused_even_with_the_cookie(memory, caller):
    if not (sys.platform == "linux" and os.getuid() == 0):
        pytest.skip("Only root can call as another user.")
    require(os.path.exists("/usr/bin/curl"), "Needs curl.")
    command = ["/usr/bin/curl", "-s", "-b", caller.cookie, f"http://{caller.address}/ui/memories"]
    assert SECRET in subprocess.check_output(command, env={}, text=True)
    page = subprocess.check_output(command, env={}, text=True, user=65534, cwd="/")
    assert "another user" in page and SECRET not in page


def test_odd_input_gets_a_page_that_names_the_cause(machine, memory, caller):
    assert "There is no memory" in caller.get("/ui/memories/mem_%00%ff").text
    assert "is not a time" in caller.get("/ui/memories?since=soon").text
    for query in ("from=-1", f"from={'9' * 50}", "from=²", "q=%22", "q=%00%ff*", "q=%3D%3E"):
        for page in ("memories", "activity"):
            assert caller.get(f"/ui/{page}?{query}".replace("²", "%C2%B2")).status == 200
    long = caller.post(
        f"/ui/memories/{memory}/correct", kind="lesson", title="T", body="b" * 200_000
    )
    assert (long.status, "larger than 128 KiB" in long.text) == (422, True)
    assert "failed" not in machine.paths.log.read_text()


def test_broken_settings_are_named_and_stop_changes_but_not_looking(machine, memory, caller):
    machine.paths.config_file.parent.mkdir(exist_ok=True)
    machine.paths.config_file.write_text('{"redaction": {"patterns": ["x"]},}')
    page = caller.get("/ui/memories").text
    assert SECRET in page and "is not valid JSON at line 1" in page
    assert caller.post(f"/ui/memories/{memory}/retract").status == 409
    machine.configure()
    assert machine.titles() == [SECRET]


def test_without_a_display_the_command_prints_a_tunnel(machine):
    address = sign_in_link(machine).split("/")[2]
    machine.environment["SSH_CONNECTION"] = "192.0.2.1 50000 192.0.2.7 2222"
    _, out, err = machine.cli("ui")
    assert re.search(rf"ssh -N -L {address}:{address} -p 2222 \S+@192.0.2.7\n", err)
    assert Caller(out.strip()).sign_in().get("/ui/memories").status == 200


def test_with_a_display_the_command_opens_the_browser(machine):
    sign_in_link(machine)
    browser, opened = machine.home / "browser", machine.home / "opened"
    browser.write_text(f'#!/bin/sh\necho noise; echo "$1" > {opened}\n')
    browser.chmod(0o700)
    machine.environment["BROWSER"] = str(browser)
    assert not machine("ui", "--no-open")["opened"] and not opened.exists()
    result = machine("ui")
    assert (result["opened"], result["ssh"]) == (True, None)
    assert opened.read_text().strip() == result["url"]


def test_if_the_port_is_taken_hooks_work_and_the_command_says_what_to_do(machine, memory):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        machine.configure(local_listen=f"127.0.0.1:{taken.getsockname()[1]}")
        error = machine.error("ui")
        assert "Address already in use" in error["message"] and "local_listen" in error["hint"]
        assert memory in machine.prompt("Does the vault open with marmalade?")
