"""The pages that set up sync: they create an identity, choose a relay and unlock the key."""

import os
from pathlib import Path

from identity.codes import decode_token
from identity.passphrase import require_strong
from ledger.errors import LorelogError, blaming
from lorelog.store import identity_file
from lorelog.sync import create_identity, enrolment, hosted_relay, passphrases, status
from lorelog.sync.create_identity import NewDevice
from lorelog.sync.device_seed import SeedStore
from lorelog.sync.enrolment import Enrolment
from lorelog.sync.pool_link import pin_if_shown
from lorelog.text.textfile import require_regular_file
from lorelog.ui.page_request import PageRequest, Pages, Redirect, View, caught
from lorelog.ui.pages import pool_connections
from relay.address import listen_address, relay_url
from relay.server.certificates import pin_of

_NO_KEYRING = "Keep it in a file, or run `lorelog identity init` in your desktop session."

pages = Pages()


@pages.get("/sharing/identity")
def identity_form(request: PageRequest) -> View | Redirect:
    if identity_file.load(request.paths):
        return Redirect("/sharing/relay")
    return _identity_form(request, [])


@pages.post("/sharing/identity")
def make_identity(request: PageRequest) -> View | Redirect:
    with caught() as errors:
        with blaming("name"):
            name = identity_file.checked_name(request["name"])
        device = NewDevice(name, "file" if request["key_store"] == "file" else "system")
        kit, typed = _path(request, "kit"), None
        if device.key_store == "file" and not request.settings.key_passphrase_file:
            with blaming("passphrase"):
                require_strong(typed := request["passphrase"].strip(), [name])
            with blaming("again"):
                passphrases.require_same(typed, request["again"].strip())
        seed_store = _seed_store(request, typed)
        identity = create_identity.create(request.store, seed_store, device, kit, None)
        if typed:
            request.service.syncer.unlock(seed_store.seed_of(identity))
        return Redirect("/sharing/relay", f"This device is now {name}. Nothing has left it.")
    if (error := errors[0]).code == "no_keyring":
        errors = [LorelogError(error.code, error.message, _NO_KEYRING, field="key_store")]
    return _identity_form(request, errors)


@pages.get("/sharing/relay")
@pages.get("/sharing/enrol")
@pages.get("/sharing/host")
def relay_form(request: PageRequest) -> View | Redirect:
    if identity_file.load(request.paths) is None:
        return Redirect("/sharing/identity")
    return _relay_form(request)


def _relay_form(request: PageRequest) -> View:
    interface, port = hosted_relay.default_listen(request.paths)
    values = {
        "identity": identity_file.require(request.paths),
        "what_leaves": status.describe_what_syncs(request.store),
        "listen": f"[{interface}]:{port}" if ":" in interface else f"{interface}:{port}",
        "address": hosted_relay.default_name(request.paths, interface),
    }
    return View("sharing/relay.html", values)


@pages.post("/sharing/enrol", errors_to=_relay_form)
def enrol(request: PageRequest) -> Redirect:
    with blaming("url"):
        relay = relay_url(request["url"])
    with blaming("enrolment"):
        given = decode_token(request["enrolment"]) if request["enrolment"].strip() else None
    pin, link = _pin(request), pool_connections.personal(request)
    pin = pin or pin_if_shown(relay, link.identity.pin, link.keys)
    token = enrolment.token_or_refusal(given, "paste it here")
    return _enrolled(link.identity, enrolment.enrol(link, relay, pin, token))


@pages.post("/sharing/host", errors_to=_relay_form)
def host(request: PageRequest) -> Redirect:
    with blaming("listen"):
        interface, port = listen_address(request["listen"])
    with blaming("address"):
        name = request["address"].strip() or hosted_relay.default_name(request.paths, interface)
        hosted_relay.checked_name(name)
    link = pool_connections.personal(request)
    result = enrolment.host(link, interface, port, name, start_service=lambda: None)
    advice = "To have the relay back after a restart, run `lorelog serve install local`."
    return _enrolled(link.identity, result, advice)


@pages.get("/sharing/unlock")
def unlocking_form(request: PageRequest) -> View:
    return View("sharing/unlock.html")


@pages.post("/sharing/unlock")
def unlock(request: PageRequest) -> View | Redirect:
    identity = identity_file.require(request.paths)
    with caught() as errors, blaming("passphrase"):
        seed = _seed_store(request, request["passphrase"].strip()).seed_of(identity)
        request.service.syncer.unlock(seed)
        return Redirect("/sharing", "Unlocked, until the service stops or this machine restarts.")
    return View("sharing/unlock.html", {"errors": errors}, 422)


def _identity_form(request: PageRequest, errors: list[LorelogError]) -> View:
    kit = f"~/{create_identity.default_kit_path().name}"
    values = {"errors": errors, "name": create_identity.default_name(), "kit": kit}
    return View("sharing/identity.html", values, 422 if errors else 200)


def _enrolled(identity: identity_file.Identity, result: Enrolment, *advice: str) -> Redirect:
    notes = [f"Syncing through {result.relay}."]
    if result.kit_updated:
        notes.append(
            f"Your recovery kit, `{identity.kit}`, now names it. {create_identity.KEEP_THE_KIT}"
        )
    else:
        notes.append("Write that address on your recovery kit.")
    if result.others_told is False:
        notes.append(f"On each of your other devices, run `lorelog sync enrol {result.relay}`.")
    return Redirect("/sharing", " ".join([*notes, *advice]))


def _seed_store(request: PageRequest, typed: str | None) -> SeedStore:
    return SeedStore(request.paths, request.settings, attended=False, can_ask=False, typed=typed)


def _path(request: PageRequest, field: str) -> Path:
    """A field as an absolute path. The user does not know the service's working directory."""
    text = request[field].strip()
    if "\0" in text or not os.path.isabs(path := os.path.expanduser(text)):
        message, hint = "That is not a file's whole path.", "Start it with `/` or `~/`."
        raise LorelogError("invalid_path", message, hint, field=field)
    return Path(path)


def _pin(request: PageRequest) -> bytes | None:
    if not request["certificate"].strip():
        return None
    with blaming("certificate"):
        require_regular_file(file := _path(request, "certificate"))
        return pin_of(file)
