import random

import pytest

from tests.support.devices import settle


class Life:
    """Devices do things at random. A command may fail, as it does when a reply is lost."""

    def __init__(self, house, seed):
        self.house, self.random = house, random.Random(seed)
        self.corrects = {}
        self.devices = [house.laptop, house.pair("second"), house.pair("third")]
        self.backups, self.erased, self.at_relay, self.count = {}, set(), set(), 0

    def attempt(self, device, *arguments):
        status, output, _ = device.cli(*arguments, "--json")
        assert '"internal"' not in output
        assert '"usage"' not in output
        return status == 0

    def save(self, device):
        self.count += 1
        device.save(f"fact{self.count}x", kind=self.random.choice(("lesson", "todo")))

    def change(self, device):
        view = device.view()
        if ids := sorted(view, key=view.get):
            self.count += 1
            verb, *options = self.random.choice(
                [
                    ["edit", "--title", f"fact{self.count}x"],
                    ["retract"],
                    ["restore"],
                    ["pin"],
                    ["unpin"],
                    ["done"],
                ]
            )
            id = self.random.choice(ids)
            if self.attempt(device, "recall", verb, id, *options) and verb == "edit":
                self.corrects[options[1]] = view[id][0]

    def erase(self, device):
        if titles := sorted((title, id) for id, (title, *_) in device.view().items()):
            title, id = self.random.choice(titles)
            device("erase", id, "--yes", "--offline")
            while title:  # Its earlier versions go too.
                self.erased.add(title)
                title = self.corrects.get(title)

    def sync(self, device):
        self.house.proxy.lose_replies = self.random.random() < 0.3
        if self.attempt(device, "sync", "now"):
            self.at_relay |= {title for title, *_ in device.view().values()}
        self.house.proxy.behave()

    def back_up_or_restore(self, device):
        if device in self.backups:
            device("ledger", "restore", self.backups.pop(device), "--yes")
        else:
            self.backups[device] = device("ledger", "backup", device.new_file())["path"]

    def join(self, device):
        if len(self.devices) < 5:
            self.count += 1
            self.devices.append(self.house.pair(f"device{self.count}", inviter=device))

    def remove(self, device):
        if len(self.devices) > 3:
            leaver = self.random.choice([other for other in self.devices if other is not device])
            leaver.sync()
            device("device", "remove", leaver("identity", "show")["device"], "--yes")
            self.devices.remove(leaver)

    def is_erased(self, title):
        """Whether it or an earlier version of it was erased."""
        return title in self.erased or (
            title in self.corrects and self.is_erased(self.corrects[title])
        )

    def step(self):
        often = [self.save, self.change, self.change, self.sync, self.sync]
        seldom = [
            self.erase,
            self.erase,
            self.back_up_or_restore,
            self.back_up_or_restore,
            self.join,
            self.remove,
        ]
        self.random.choice(often * 3 + seldom)(self.random.choice(self.devices))


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_all_devices_agree_and_each_equals_its_rebuild(house, seed):
    life = Life(house, seed)
    for _ in range(70):
        life.step()
    settle(*life.devices)
    view = life.devices[0].view()
    titles = {title for title, *_ in view.values()}
    assert titles == {title for title in titles | life.at_relay if not life.is_erased(title)}
    for device in life.devices:
        assert (device.view(), device.set_aside()) == (view, {})
        device.assert_sound()
