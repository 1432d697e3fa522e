"""The example alerts, judged by Prometheus's own tool on what a real relay serves."""

import shutil
import socket
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from ledger.database import Database
from relay.server.options import Quota
from tests.deploy.image import DEPLOY
from tests.support.certificates import FILES, certify
from tests.support.chains import Person
from tests.support.machine import eventually
from tests.support.parts import require
from tests.support.relays import Site, fails, scrape

owner = Person("owner")
MINUTES = 25 * 60


@pytest.fixture
def site(tmp_path):
    require(shutil.which("promtool"), "Prometheus is not installed.")
    certify(60 * 24)
    with Site(tmp_path, tls=FILES, metrics=("127.0.0.1", 0)) as site:
        site.upload(owner.pool(), owner.laptop)
        yield site


def assert_firing(samples, *alerts):
    """Holds each gauge for a day, and has each counter grow by its value every minute."""
    series = []
    for name, value in samples.items():
        level = value - time.time() if "timestamp" in name else value  # promtool starts in 1970.
        values = f"{level:f}+{value if '_total' in name else 0:f}x{MINUTES}"
        series.append({"series": name, "values": values})
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    check = {"expr": firing, "eval_time": f"{MINUTES}m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    plan = {"rule_files": [str(DEPLOY / "alerts.yaml")], "tests": [test]}
    Path("plan.yaml").write_text(yaml.safe_dump(plan))
    done = subprocess.run(
        ["promtool", "test", "rules", "plan.yaml"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_healthy_relay_raises_no_alert_and_an_absent_one_does(site):
    assert_firing(scrape(site.relay.metrics_url) | {'up{job="lorelog"}': 1})
    assert_firing({'up{job="lorelog"}': 0}, "RelayDown")


def test_a_neglected_relay_raises_its_warnings(site):
    certify(10 * 24)
    site.restart_on(site.database, catch_up=True, quota=Quota(account_bytes=100, connections=1))
    address, metrics = ("127.0.0.1", site.relay.port), site.relay.metrics_url
    with socket.create_connection(address), socket.create_connection(address):
        eventually(lambda: scrape(metrics)["lorelog_refused_connections_total"])
    warnings = (
        "CertificateExpiring",
        "AccountNearlyFull",
        "StillCatchingUp",
        "RefusingConnections",
    )
    assert_firing(scrape(metrics), *(f"Relay{warning}" for warning in warnings))


def test_a_broken_database_raises_its_alerts(site):
    with closing(Database(site.database)) as database:
        database.execute("DROP TABLE modes")
    with fails("relay_unavailable"):
        site.client(owner.laptop).hello()
    assert_firing(scrape(site.relay.metrics_url), "RelayDatabaseDown", "RelayFailingRequests")
