"""Real devices, while their relay catches up, refuses their account or has lost its database."""

import pytest

from identity.codes import encode_token
from tests.support.teams import Office, meet
from tests.sync.conftest import cheap_passphrases  # noqa: F401 - a fixture


@pytest.fixture
def office(tmp_path):
    with Office(tmp_path) as office:
        yield office


def refusal(device):
    return device("sync", "now", status=1)["error"]["code"]


@pytest.mark.parametrize("has_backup", [True, False], ids=["restored", "emptied"])
def test_a_device_that_is_out_of_date_cannot_fork_a_relay_that_is_catching_up(office, has_backup):
    ana, ben = office.ana, office.admit("ben", enrolling=True)
    backup = office.snapshot_relay() if has_backup else None
    office.share(ana, "After the backup")
    ana.save("Her own")
    heads = [pool["head"] for pool in ana("sync", "now")["pools"]]
    office.restore_relay(backup)
    office.site.restart_on(office.site.database, catch_up=True)
    if not has_backup:
        for device in (ben, ana):
            office.enrol(device)
        stranger = office.device("stranger")
        stranger("identity", "init", "--key-store", "file")
        token = stranger.new_file(encode_token(office.site.relay.issue_token()))
        enrolling = ("sync", "enrol", office.proxy.url, "--token-file", token, "--yes")
        assert stranger.error(*enrolling)["code"] == "catching_up"

    office.share(ben, "From someone who missed it")
    assert refusal(ben) == "catching_up"
    assert [pool["head"] for pool in ana("sync", "now")["pools"]] == heads
    assert refusal(ben) == "catching_up"
    assert "After the backup" in ben.titles()

    office.device("server")("relay", "catch-up", "off", "--database", office.site.database)
    meet(ben, ana)
    assert sorted(ana.titles()) == ["After the backup", "From someone who missed it", "Her own"]


def test_what_is_saved_during_a_suspension_or_an_outage_goes_out_afterwards(tmp_path, postgres):
    with Office(tmp_path, database=(database := postgres.new_database())) as office:
        ana, ben, server = office.ana, office.admit("ben"), office.device("server")
        account = (office.pool, "--database", database.secret)
        server("relay", "accounts", "suspend", *account)
        office.share(ben, "While suspended")
        assert refusal(ben) == "account_suspended"
        server("relay", "accounts", "resume", *account)
        postgres.crash()
        try:
            office.share(ben, "While down")
            assert refusal(ben) == "database_down"
        finally:
            postgres.start()
        meet(ben, ana)
        assert sorted(ana.titles()) == ["While down", "While suspended"]
