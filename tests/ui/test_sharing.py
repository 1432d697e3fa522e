import html
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from identity.codes import encode_token
from tests.support.devices import PASSPHRASE, Device, Household
from tests.support.machine import eventually
from tests.support.relays import Site
from tests.support.secret_service import secret_service  # noqa: F401 - a fixture
from tests.support.site import MARKUP, Caller, Tab, sign_in_link
from tests.support.teams import Office, joining, meet, roles
from tests.sync.conftest import cheap_passphrases  # noqa: F401 - a fixture

NAMES = [f"{number}{MARKUP[19:75]}" for number in range(3)]


@pytest.fixture
def home(quick_folder):
    with Household(quick_folder) as household:
        yield household


@pytest.fixture
def office(quick_folder):
    with Office(quick_folder) as office:
        yield office


def caller_of(machine):
    return Caller(sign_in_link(machine)).sign_in()


def said_after(caller, path, **form):
    """The notices on the page that a button leads to."""
    reply = caller.post(f"/ui{path}", **form)
    assert reply.status == 303, reply.text
    page = caller.get(reply.headers["Location"]).text
    return html.unescape(" ".join(re.findall('role="(?:status|alert)">(.*?)</p>', page)))


def code_in(page):
    return re.search(r"lorelog-(device|member)-[a-z2-7]+", page)[0]


def error_of(field, reply):
    assert reply.status == 422
    return html.unescape(re.search(f'class="error" id="{field}-note".*?</p>', reply.text)[0])


def test_from_nothing_to_a_hosted_relay_and_a_second_device(machine, tab, tmp_path):
    machine.save("Deploy on Tuesdays", "", "--global")
    assert "Everything stays on this device" in tab.open("/sharing").text
    page = tab.press("Set up sync").page
    page.get_by_label("Name of this device").fill("laptop")
    assert "no system keyring" in tab.press("Make the identity").text
    page.get_by_label("In a file").check()
    tab.assert_accessible()
    page.get_by_label("Passphrase", exact=True).fill(PASSPHRASE)
    page.get_by_label("The same again").fill(PASSPHRASE)
    assert "1 memory from this device will be shared" in tab.press("Make the identity").text
    tab.assert_accessible()
    page.get_by_label("Listen on").fill("127.0.0.1:0")
    assert "(hosted here)" in tab.press("Host a relay").text
    assert "https://127.0.0.1:" in (machine.home / "lorelog-recovery-kit.txt").read_text()

    code = code_in(tab.press("Invite a device").text)
    assert code not in page.url and code not in tab.press("Done").text
    desktop = Device(tmp_path / "desktop")
    desktop(*desktop.joining(desktop.new_file(code)))
    eventually(lambda: desktop.sync()["state"] == "synced" and desktop.titles())
    assert desktop.titles() == ["Deploy on Tuesdays"]
    page.locator("h1").click()
    expect(page.locator("#pools")).to_contain_text("desktop", timeout=20_000)
    assert machine.files_holding(code) == machine.files_holding(PASSPHRASE) == []

    assert "Removed desktop" in tab.press("Remove desktop").press("Remove the device").text
    assert desktop.error("sync", "now")["code"] == "removed"


def test_a_team_with_markup_for_names(home, browser):
    pool, teammate, device = NAMES
    ana, ben, phone = home.laptop, home.device("ben"), home.device("phone")
    phone.name = device
    home.pair(phone)
    with closing(Tab(browser, ana)) as tab:
        page = tab.open("/sharing").press("Create a pool").page
        page.get_by_label("Name of the pool").fill(pool)
        page.get_by_label("Your name").fill("Ana")
        tab.press("Create the pool").press("Invite a member").assert_shows_as_text(pool)
        tab.assert_accessible()
        code = ben.new_file(code_in(tab.press("Make a code").text))
        tab.assert_accessible()
        ben("member", "join", "--code-file", code, "--as", teammate, "--yes")
        eventually(lambda: roles(ana) == {"Ana": "admin", teammate: "writer"})
        tab.press("Done").assert_accessible()
        for name in NAMES:
            tab.assert_shows_as_text(name)
        tab.press(f"Remove {device}").assert_shows_as_text(device)

        id = ana.save("Zebra refunds need two approvals")
        tab.open(f"/memories/{id}")
        tab.press(f"Publish to {pool}…").assert_shows_as_text(pool)
        tab.press("Publish").assert_shows_as_text(pool)
        eventually(lambda: ben("sync", "now") and ben.search("zebra"))
        tab.press("Erase…").assert_shows_as_text(pool)
        tab.press("Erase for good").assert_shows_as_text(pool)
        eventually(lambda: ben("sync", "now") and not ben.search("zebra"))
        assert ben.files_holding("zebra") == ana.files_holding("zebra") == []

        theirs = ben.save("Invoices are in UTC", "", "--pool", pool)
        ben("sync", "now")
        eventually(lambda: ana.search("invoices"))
        for path in ("/memories", f"/memories/{theirs}", f"/memories/{theirs}/correct"):
            tab.open(path).assert_shows_as_text(teammate)

        tab.open("/sharing").press(f"Role of {teammate}").assert_shows_as_text(teammate)
        page.get_by_label("Reader").check()
        tab.press("Change the role").assert_shows_as_text(f"{teammate} is a reader")
        assert roles(ana)[teammate] == "reader"
        tab.press(f"Remove {teammate}").assert_shows_as_text(teammate)
        assert teammate in roles(ana)
        assert "The pool has a new key" in tab.press("Remove the member").text
        assert roles(ana) == {"Ana": "admin"}
        assert tab.complaints == []


def test_enrolling_with_a_token_and_unlocking_after_a_restart(machine, caller, tmp_path):
    form = {"name": "laptop", "key_store": "file", "kit": "~/kit.txt"}
    form |= {"passphrase": PASSPHRASE, "again": PASSPHRASE}
    for field, value, message in [
        ("name", " ", "A name has"),
        ("passphrase", "password", "too short"),
        ("again", "another", "differ"),
        ("kit", "kit.txt", "whole path"),
        ("kit", "~/nowhere/kit.txt", "does not exist"),
    ]:
        reply = caller.post("/ui/sharing/identity", **form | {field: value})
        assert message in error_of(field, reply) and PASSPHRASE not in reply.text
    assert not machine.paths.identity.exists()
    assert "Nothing has left it" in said_after(caller, "/sharing/identity", **form)

    with Site(tmp_path) as site:
        url, taken = site.relay.url, f"127.0.0.1:{site.relay.port}"
        for path, field, sent, message in [
            ("enrol", "url", {"url": "ftp://127.0.0.1"}, "https://"),
            ("enrol", "enrolment", {"url": url}, "does not have your pool"),
            ("enrol", "enrolment", {"url": url, "enrolment": "nonsense"}, "token"),
            ("enrol", "certificate", {"url": url, "certificate": "~/none"}, "does not exist"),
            ("host", "listen", {"listen": taken}, "is taken"),
        ]:
            assert message in error_of(field, caller.post(f"/ui/sharing/{path}", **sent))
        assert not machine.paths.hosting.exists()
        token = encode_token(site.relay.issue_token())
        assert url in said_after(caller, "/sharing/enrol", url=url, enrolment=token)

        machine.stop()
        caller = caller_of(machine)
        assert "key is locked" in caller.get("/ui/sharing").text
        assert "lorelog identity unlock" in said_after(caller, "/sharing/sync")
        assert "passphrase" in error_of(
            "passphrase", caller.post("/ui/sharing/unlock", passphrase="no")
        )
        assert "Unlocked" in said_after(caller, "/sharing/unlock", passphrase=PASSPHRASE)
        eventually(lambda: ">synced<" in caller.get("/ui/sharing").text)


def test_a_relay_that_is_down_loses_nothing(office):
    ana, desktop = office.ana, office.pair("desktop")
    caller, team = caller_of(ana), f"/sharing/pools/{office.pool}"
    tablet = office.pair("tablet")("identity", "show")["device"]
    office.site.relay.stop()
    ana.save("Deploy on Tuesdays")
    cause = ana.error("sync", "now")["message"][:20]
    assert "2 pools could not be synced" in said_after(caller, "/sharing/sync")
    assert caller.get("/ui/sharing").text.count(cause) == 2
    for path in ("devices/invite", "devices/revoke", f"devices/{tablet}/remove"):
        assert cause in said_after(caller, f"/sharing/{path}")
    assert "until it syncs: tablet." in caller.get("/ui/sharing").text
    for path in (f"{team}/invite", "/sharing/new-pool"):
        reply = caller.post(f"/ui{path}", name="Kept", member_name="Ana", role="reader")
        assert reply.status == 422 and cause in reply.text and 'value="Kept"' in reply.text
    assert "nothing is lost" in caller.get("/ui/sharing").text
    assert "Sync is failing" in caller.get("/ui/processing").text

    office.site.start()
    assert "could not" not in said_after(caller, "/sharing/sync")
    desktop.sync()
    assert desktop.titles() == ["Deploy on Tuesdays"]
    assert desktop.names() == ["laptop", "desktop"]

    desktop("erase", "--text-file", desktop.new_file("Deploy on Tuesdays"), "--yes")
    eventually(lambda: "erased a text" in caller.get("/ui/processing").text)
    assert "Dismissed 1 notice" in said_after(caller, "/processing/dismiss")
    assert ana("status")["notices"] == []


def test_revoked_codes_let_nobody_in_and_only_admins_manage(office):
    ana, ben, late = office.ana, office.admit("ben"), office.device("late")
    caller, team = caller_of(ana), f"/sharing/pools/{office.pool}"
    for path, joins in (("/sharing/devices", late.joining), (team, lambda c: joining(late, c))):
        page = caller.post(f"/ui{path}/invite", role="reader").headers["Location"]
        code = late.new_file(code_in(caller.get(page).text))
        assert "1 unused code" in caller.get("/ui/sharing").text
        assert "Revoked 1 code" in said_after(caller, f"{path}/revoke")
        assert late.error(*joins(code))["code"] == "code_refused"

    admin = f"{team}/members/{ana('member', 'list')['members'][0]['id']}"
    assert "That is you" in said_after(caller, f"{admin}/remove")
    assert "No role was chosen" in said_after(caller, f"{admin}/role", role="owner")
    assert "admin" in said_after(caller, f"{admin}/role", role="reader")
    writer = caller_of(ben)
    assert "Invite a member" not in writer.get("/ui/sharing").text
    assert "only an admin" in said_after(writer, f"{admin}/remove")
    assert "only an admin" in writer.post(f"/ui{team}/invite", role="admin").text
    meet(ana, ben)
    assert roles(ana) == {"Ana": "admin", "Ben": "writer"}


def test_a_key_in_the_keyring_is_used_without_a_prompt(machine, secret_service):  # noqa: F811
    machine.environment |= secret_service.environment
    form = {"name": "laptop", "key_store": "system", "kit": "~/kit.txt"}
    caller = caller_of(machine)
    assert "Nothing has left it" in said_after(caller, "/sharing/identity", **form)
    assert machine("identity", "check")["key_store"] == "system"
    secret_service.lock()
    reply = caller.post("/ui/sharing/host", listen="127.0.0.1:0")
    assert reply.status == 422 and "keyring is locked" in reply.text
    secret_service.unlock()
    assert "Syncing through" in said_after(caller, "/sharing/host", listen="127.0.0.1:0")


def test_reloading_or_going_back_makes_no_second_code(home, browser):
    with closing(Tab(browser, home.laptop)) as tab:
        page, code = tab.page, code_in(tab.open("/sharing").press("Invite a device").text)
        page.reload()
        assert code_in(tab.text) == code
        tab.press("Sharing")
        page.go_back()
        assert code_in(tab.text) == code
        assert "1 unused code" in tab.press("Done").text
        page.go_back()
        assert code not in tab.text

        tab.open("/sharing").press("Change the relay")
        assert "Choosing another" in tab.press("Enrol").text
        tab.press("Sharing")
        page.go_back()
        assert "Choosing another" in tab.text
        assert tab.complaints == []


def test_a_removed_device_offers_no_actions(office, browser):
    desktop = office.pair("desktop")
    meet(office.ana, desktop)
    office.ana("device", "remove", "desktop", "--yes")
    desktop.error("sync", "now")
    with closing(Tab(browser, desktop)) as tab:
        assert "removed" in tab.open("/sharing").text
        offered = tab.page.locator("main :is(button, .button)").all_inner_texts()
        assert offered == ["Its memories"]


def test_removing_the_device_that_hosts_the_relay_warns(home, browser):
    host, guest = home.laptop, home.device("guest")
    host("sync", "host", "--listen", "127.0.0.1:0", "--yes")
    home.pair(guest)
    with closing(Tab(browser, guest)) as tab:
        assert "may host your relay" in tab.open("/sharing").press("Remove laptop").text
    with closing(Tab(browser, host)) as tab:
        assert "your relay" not in tab.open("/sharing").press("Remove guest").text


def test_a_locked_key_is_not_blamed_on_a_terminal(home):
    home.laptop.configure()
    del home.laptop.environment["LORELOG_KEY_PASSPHRASE_FILE"]
    said = said_after(caller_of(home.laptop), "/sharing/devices/invite")
    assert "is locked" in said and "terminal" not in said
