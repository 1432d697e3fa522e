"""From nothing to syncing: an identity, then a relay. Also unlocking the identity's key."""

import os
from pathlib import Path

from identity.codes import decode_token
from identity.passphrase import require_strong
from ledger.errors import LorelogError, blaming
from lorelog.sync import enrolment, founding, hosting, passphrases, record, status
from lorelog.sync.enrolment import Enrolment
from lorelog.sync.founding import NewDevice
from lorelog.sync.pool_link import pin_if_shown
from lorelog.sync.vault import Vault
from lorelog.textfile import require_regular_file
from lorelog.ui.pages import links
from lorelog.ui.visit import Pages, Redirect, View, Visit, caught
from relay.address import listen_address, relay_url

_NO_KEYRING = "Keep it in a file, or run `lorelog identity init` in your desktop session."

pages = Pages()


@pages.get("/sharing/identity")
def identity_form(visit: Visit) -> View | Redirect:
    return Redirect("/sharing/relay") if record.load(visit.paths) else _identity_form(visit, [])


@pages.post("/sharing/identity")
def make_identity(visit: Visit) -> View | Redirect:
    with caught() as errors:
        with blaming("name"):
            name = record.checked_name(visit["name"])
        device = NewDevice(name, "file" if visit["key_store"] == "file" else "system")
        kit, typed = _path(visit, "kit"), None
        if device.key_store == "file" and not visit.settings.key_passphrase_file:
            with blaming("passphrase"):
                require_strong(typed := visit["passphrase"].strip(), [name])
            with blaming("again"):
                passphrases.require_same(typed, visit["again"].strip())
        vault = _vault(visit, typed)
        identity = founding.found(visit.store, vault, device, kit, None)
        if typed:
            visit.premises.listener.syncer.unlock(vault.seed_of(identity))
        return Redirect("/sharing/relay", f"This device is now {name}. Nothing has left it.")
    if (error := errors[0]).code == "no_keyring":
        errors = [LorelogError(error.code, error.message, _NO_KEYRING, field="key_store")]
    return _identity_form(visit, errors)


@pages.get("/sharing/relay")
def relay_form(visit: Visit) -> View | Redirect:
    if record.load(visit.paths) is None:
        return Redirect("/sharing/identity")
    return _relay_form(visit, [])


@pages.post("/sharing/enrol")
def enrol(visit: Visit) -> View | Redirect:
    with caught() as errors:
        with blaming("url"):
            relay = relay_url(visit["url"])
        with blaming("enrolment"):
            given = decode_token(visit["enrolment"]) if visit["enrolment"].strip() else None
        pin, link = _pin(visit), links.personal(visit)
        pin = pin or pin_if_shown(relay, link.identity.pin, link.keys)
        token = enrolment.token_or_refusal(given, "paste it here")
        return _enrolled(link.identity, enrolment.enrol(link, relay, pin, token))
    return _relay_form(visit, errors)


@pages.post("/sharing/host")
def host(visit: Visit) -> View | Redirect:
    with caught() as errors:
        with blaming("listen"):
            interface, port = listen_address(visit["listen"])
        with blaming("address"):
            name = visit["address"].strip() or hosting.usual_name(visit.paths, interface)
            hosting.checked_name(name)
        link = links.personal(visit)
        result = enrolment.host(link, interface, port, name, start_service=lambda: None)
        advice = "To have the relay back after a restart, run `lorelog serve install local`."
        return _enrolled(link.identity, result, advice)
    return _relay_form(visit, errors)


@pages.get("/sharing/unlock")
def unlocking_form(visit: Visit) -> View:
    return View("sharing/unlock.html", {"errors": []})


@pages.post("/sharing/unlock")
def unlock(visit: Visit) -> View | Redirect:
    identity = record.require(visit.paths)
    with caught() as errors, blaming("passphrase"):
        seed = _vault(visit, visit["passphrase"].strip()).seed_of(identity)
        visit.premises.listener.syncer.unlock(seed)
        return Redirect("/sharing", "Unlocked, until the service stops or this machine restarts.")
    return View("sharing/unlock.html", {"errors": errors}, 422)


def _identity_form(visit: Visit, errors: list[LorelogError]) -> View:
    kit = f"~/{founding.usual_kit().name}"
    values = {"errors": errors, "name": founding.usual_name(), "kit": kit}
    return View("sharing/identity.html", values, 422 if errors else 200)


def _relay_form(visit: Visit, errors: list[LorelogError]) -> View:
    interface, port = hosting.usual_listen(visit.paths)
    values = {
        "errors": errors,
        "identity": record.require(visit.paths),
        "what_leaves": status.what_leaves(visit.store),
        "listen": f"[{interface}]:{port}" if ":" in interface else f"{interface}:{port}",
        "address": hosting.usual_name(visit.paths, interface),
    }
    return View("sharing/relay.html", values, 422 if errors else 200)


def _enrolled(identity: record.Identity, result: Enrolment, *advice: str) -> Redirect:
    notes = [f"Syncing through {result.relay}."]
    if result.kit_updated:
        notes.append(f"Your recovery kit, `{identity.kit}`, now names it. {founding.KEEP_THE_KIT}")
    else:
        notes.append("Write that address on your recovery kit.")
    if result.others_told is False:
        notes.append(f"On each of your other devices, run `lorelog sync enrol {result.relay}`.")
    return Redirect("/sharing", " ".join([*notes, *advice]))


def _vault(visit: Visit, typed: str | None) -> Vault:
    return Vault(visit.paths, visit.settings, attended=False, can_ask=False, typed=typed)


def _path(visit: Visit, field: str) -> Path:
    """The service's own directory means nothing to the user, so a relative path is refused."""
    text = visit[field].strip()
    if "\0" in text or not os.path.isabs(path := os.path.expanduser(text)):
        message, hint = "That is not a file's whole path.", "Start it with `/` or `~/`."
        raise LorelogError("invalid_path", message, hint, field=field)
    return Path(path)


def _pin(visit: Visit) -> bytes | None:
    if not visit["certificate"].strip():
        return None
    from relay.server.certificates import pin_of

    with blaming("certificate"):
        require_regular_file(file := _path(visit, "certificate"))
        return pin_of(file)
