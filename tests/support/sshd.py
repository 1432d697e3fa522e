"""A real OpenSSH server on loopback, with keys and settings of its own."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.machine import eventually
from tests.support.parts import require


@contextmanager
def sshd(folder, variables):
    """Commands get these variables. Yields an `ssh` command for which any host is this server."""
    server = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin:/usr/bin")
    require(server and shutil.which("ssh"), "OpenSSH's server and client are not installed.")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Root's sshd does not start without.
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = " ".join(f'"{name}={value}"' for name, value in variables.items())
    (folder / "sshd_config").write_text(
        f"""ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        StrictModes no
        PermitUserRC no
        PidFile none
        SetEnv {settings}
        """
    )
    (folder / "known_hosts").write_text(f"test {(folder / 'host.pub').read_text()}")
    (folder / "ssh_config").write_text(
        f"""Host stranger
        User nobody-of-that-name
        Host *
        HostName 127.0.0.1
        Port {port}
        User {getpass.getuser()}
        IdentityFile {folder}/user
        IdentitiesOnly yes
        IdentityAgent none
        HostKeyAlias test
        KexAlgorithms curve25519-sha256
        UserKnownHostsFile {folder}/known_hosts
        """
    )
    log = folder / "sshd.log"
    log.touch()
    with subprocess.Popen([server, "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        try:
            eventually(lambda: "listening" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield ["ssh", "-F", str(folder / "ssh_config")]
        finally:
            process.terminate()
