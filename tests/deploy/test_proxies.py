"""Devices on other hosts sync through nginx and Caddy, which are set up as the manual says."""

import json
import random
import re
import shutil
import string
from pathlib import Path

import pytest
import yaml

from tests.deploy.image import DEPLOY, Image
from tests.deploy.network import SYSTEM_PATH, Network
from tests.manual.pages import ROOT, blocks_of
from tests.support.devices import FILE_STORE, Device
from tests.support.machine import LORELOG, Machine, eventually
from tests.support.parts import require

NAME = "relay.example.com"
MANUAL = ROOT / "docs/relay.md"
PATIENCE = 120

# What surrounds the manual's `server` block. It keeps nginx's files in the test's folder.
NGINX = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    include site.conf;
}
"""
# Its own authority, which it leaves out of this machine's trust store.
CADDY = f"""{{
\tadmin off
\tlocal_certs
\tskip_install_trust
}}

import "{DEPLOY}/Caddyfile"
"""


class Remote(Device):
    """Once it has a network, each of its commands runs on its own host."""

    network = None

    def cli(self, *arguments, cwd=None):
        if not self.network:
            return super().cli(*arguments, cwd=cwd)
        done = self.network.run(
            self.name, LORELOG, *arguments, environment=self.environment, cwd=self.project
        )
        return done.returncode, done.stdout, done.stderr

    def serve(self):
        self.network.start(self.name, LORELOG, "serve", "local", environment=self.environment)

    def health_check(self, *options):
        trust = ("--cacert", self.environment["SSL_CERT_FILE"])
        curl = ("curl", "-s", "-m5", "-w", r"\nstatus %{http_code}\n", *trust, *options)
        output = self.network.run(self.name, *curl, f"https://{NAME}/healthz").stdout
        return re.findall(r"^status (\d+)", output, re.MULTILINE)


class Relay:
    def __init__(self, network, host, command, environment, authority):
        self.network, self.host, self.authority = network, host, authority
        self.program, self.environment = command[0], environment | {"SSL_CERT_FILE": authority}
        network.start(host, *command, environment=self.environment)

    def __call__(self, *arguments):
        done = self.run(self.program, *arguments, "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def run(self, *command):
        return self.network.run(self.host, *command, environment=self.environment)

    def metric(self, name):
        text = self.run("curl", "-s", "http://127.0.0.1:7794/metrics").stdout
        return float(re.search(rf"^{name} (.*)", text, re.MULTILINE)[1])


def behind_nginx(network, folder):
    require(shutil.which("nginx", path=SYSTEM_PATH), "nginx is not installed.")
    subject = ("-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}", "-days", 90)
    key = (
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        "privkey.pem",
    )
    network.run(
        "proxy", "openssl", "req", "-x509", *subject, *key, "-out", "fullchain.pem"
    ).check_returncode()
    [site] = blocks_of(MANUAL, "nginx")
    (folder / "site.conf").write_text(site.replace(f"/etc/letsencrypt/live/{NAME}", str(folder)))
    (folder / "nginx.conf").write_text(NGINX)
    network.start("proxy", "nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf")
    [settings] = [text for text in blocks_of(MANUAL, "json") if "remote_trusted_proxy" in text]
    host = Machine(folder / "host")
    host.configure(**json.loads(settings))
    command = (LORELOG, "serve", "remote", "--metrics", "127.0.0.1:7794")
    return Relay(network, "proxy", command, host.environment, folder / "fullchain.pem")


def behind_caddy(network, folder):
    require(shutil.which("caddy", path=SYSTEM_PATH), "Caddy is not installed.")
    text = re.sub(r"\$\{RELAY_HOST.*?\}", NAME, (DEPLOY / "compose.yaml").read_text())
    services = yaml.safe_load(text)["services"]
    (folder / "Caddyfile").write_text(CADDY)
    own = {"PATH": SYSTEM_PATH, "HOME": folder, "XDG_DATA_HOME": folder}
    network.start("proxy", "caddy", "run", environment=own | services["caddy"]["environment"])
    image = Image(folder / "image")
    environment = image.environment | services["relay"]["environment"]
    authority = folder / "caddy/pki/authorities/local/root.crt"
    relay = Relay(network, "relay", image.command, environment, authority)
    eventually(lambda: relay.run(*services["relay"]["healthcheck"]["test"][1:]).returncode == 0)
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        assert (
            f"No module named '{module}'" in relay.run("python3", "-c", f"import {module}").stderr
        )
    return relay


def converge(*devices, count):
    def agree():
        first, *others = (device.view() for device in devices)
        return len(first) == count and all(view == first for view in others)

    eventually(agree, PATIENCE)


@pytest.mark.long
@pytest.mark.parametrize("set_up", [behind_nginx, behind_caddy])
def test_devices_converge_through_a_proxy_after_loss_and_a_partition(tmp_path, set_up):
    laptop, desktop = devices = [Remote(tmp_path / name) for name in ("laptop", "desktop")]
    letters = random.Random(1).choices(string.ascii_lowercase + " " * 6, k=3_000_000)
    for start in range(0, len(letters), 120_000):
        laptop.save(f"Large, from {start}", "".join(letters[start : start + 120_000]))
    count = len(laptop.view())

    with Network(tmp_path, "laptop", "desktop", "proxy", "relay") as network:
        network.name("proxy", NAME)
        relay = set_up(network, tmp_path)
        for device in devices:
            device.network, device.environment["SSL_CERT_FILE"] = network, relay.authority
        eventually(lambda: laptop.health_check() == ["200"], PATIENCE)

        token = relay("relay", "token", "--out", tmp_path / "token.txt")["file"]
        laptop("identity", "init", *FILE_STORE, "--kit", laptop.new_file())
        laptop("sync", "enrol", f"https://{NAME}", "--token-file", token, "--yes")
        assert laptop.sync()["state"] == "synced"
        assert relay.metric("lorelog_stored_bytes") > 1.5e6  # More than nginx takes by default.
        desktop(*desktop.joining(laptop.invite()))
        laptop.serve(), desktop.serve()
        converge(*devices, count=count)
        eventually(lambda: relay.metric("lorelog_long_polls") == 2, PATIENCE)

        network.lose_one_packet_in(7)
        lossy = [
            device.save(f"{device.name} {n}, with loss") for n in range(3) for device in devices
        ]
        converge(*devices, count=(count := count + len(lossy)))
        assert network.heal() > 0

        network.cut_off("desktop")
        apart = [device.save(f"{device.name}, apart") for device in devices]
        laptop("recall", "pin", lossy[0]), desktop("recall", "retract", lossy[1], "--yes")
        assert desktop.health_check() == ["000"] and laptop.sync()["state"] == "synced"
        assert apart[0] not in desktop.view() and apart[1] not in laptop.view()
        assert network.heal() > 0
        converge(*devices, count=count + len(apart))
        assert desktop.view()[lossy[0]][2] and laptop.view()[lossy[1]][1] == "retracted"

        assert relay("relay", "status")["certificate_expires"]
        checks = relay("doctor")["checks"]
        assert "its public origin answers" in [check["summary"] for check in checks]
        assert relay("status")["relay"]["usage"]["accounts"] == 1

        # The limit follows the caller's real address, and not the proxy's or one that it claims.
        settings = Path(relay("config")["config_file"])
        settings.parent.mkdir(exist_ok=True)
        before = json.loads(settings.read_text()) if settings.exists() else {}
        settings.write_text(json.dumps(before | {"relay_quota": {"requests_per_minute": 20}}))
        claims = (("-H", f"X-Forwarded-For: 10.77.9.{n % 250}") for n in range(10_000))
        eventually(lambda: laptop.health_check(*next(claims)) == ["429"])
        assert desktop.health_check() == ["200"]
