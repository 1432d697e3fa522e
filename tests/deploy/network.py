"""Hosts in network namespaces, joined by a router that can lose packets. There is no way out."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

from tests.real_agents.machine import SYSTEM_PATH, UNSHARE
from tests.support.parts import require

_SYSTEM = {"PATH": SYSTEM_PATH}
_SET_UP = """
mount -t tmpfs tmpfs /run
mount --bind "$0" /etc/hosts
ip link set lo up
echo 1 > /proc/sys/net/ipv4/ip_forward
echo ready
read -r _
"""
_ADD_HOST = """
ip netns add {host}
ip link add name {host} type veth peer name uplink netns {host}
ip address add {subnet}.1/24 dev {host}
ip link set dev {host} up
ip -n {host} address add {subnet}.2/24 dev uplink
ip -n {host} link set dev uplink up
ip -n {host} link set dev lo up
ip -n {host} route add default via {subnet}.1
ip netns exec {host} sh -c 'echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start'
"""


class Network(ExitStack):
    """The router is the outer namespace. Leaving the block ends every process in it."""

    def __init__(self, folder, *hosts):
        super().__init__()
        for program in ("unshare", "nsenter", "ip", "nft", "curl"):
            require(shutil.which(program, path=SYSTEM_PATH), f"{program} is not installed.")
        self.folder = folder
        self._subnets = {host: f"10.77.{number}" for number, host in enumerate(hosts)}
        self._hosts_file = folder / "hosts"
        self._hosts_file.write_text("127.0.0.1 localhost\n")
        self._processes = self.enter_context(ExitStack())
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*UNSHARE, "sh", "-ec", _SET_UP, self._hosts_file]
        self._router = self.enter_context(
            subprocess.Popen(command, env=_SYSTEM, text=True, **pipes)
        )
        if not self._router.stdout.readline():
            require(False, f"Namespaces are not available: {self._router.stderr.read()}")
        assert [link["ifname"] for link in json.loads(self._route("ip -json link"))] == ["lo"]
        for host, subnet in self._subnets.items():
            self._route(_ADD_HOST.format(host=host, subnet=subnet))
            self.name(host, host)

    def name(self, host, name):
        with self._hosts_file.open("a") as file:
            file.write(f"{self._subnets[host]}.2 {name}\n")

    def run(self, host, *command, environment=_SYSTEM, cwd=None):
        words = self._on(host, command, environment, cwd)
        return subprocess.run(
            words, env=_SYSTEM, input="", capture_output=True, text=True, timeout=120
        )

    def start(self, host, *command, environment=_SYSTEM, cwd=None):
        """Its output goes to the test's own, where a failure shows it."""
        words = self._on(host, command, environment, cwd)
        self._processes.enter_context(
            subprocess.Popen(words, env=_SYSTEM, stdin=subprocess.DEVNULL)
        )

    def lose_one_packet_in(self, count):
        self._drop(f"numgen inc mod {count} == 0")

    def cut_off(self, host):
        self._drop(f"iifname {host}", f"oifname {host}")

    def heal(self):
        """Returns how many packets were dropped."""
        listed = json.loads(self._route("nft --json list counter ip faults dropped"))
        self._route("nft delete table ip faults")
        return listed["nftables"][-1]["counter"]["packets"]

    def _drop(self, *matches):
        rules = "".join(f"{match} counter name dropped drop; " for match in matches)
        chain = f"chain passing {{ type filter hook forward priority 0; {rules}}}"
        self._route(f"nft 'table ip faults {{ counter dropped {{}}; {chain}; }}'")

    def _route(self, script):
        return subprocess.check_output(
            [*self._enter(), "sh", "-ec", script], env=_SYSTEM, text=True
        )

    def _on(self, host, command, environment, cwd):
        variables = [f"{name}={value}" for name, value in environment.items()]
        clean = ["env", "-i", "-C", cwd or self.folder, *variables]
        if user := os.geteuid():  # As the namespace's root, lorelog would use root's socket folder.
            clean[:0] = ["unshare", f"--map-user={user}", f"--map-group={os.getegid()}"]
        return [*self._enter(), "ip", "netns", "exec", host, *clean, *map(str, command)]

    def _enter(self):
        pid = self._router.pid
        assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")
        user = ["--user", "--preserve-credentials"] * (os.geteuid() != 0)
        processes = f"--pid=/proc/{pid}/ns/pid_for_children"
        return ["nsenter", f"--target={pid}", *user, "--net", "--mount", processes]
