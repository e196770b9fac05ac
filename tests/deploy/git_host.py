"""A repository that only a deploy key opens, behind a real sshd on loopback."""

import subprocess

from tests.deploy.engine import Container
from tests.support.ports import reserve_port
from tests.support.repository import Repository
from tests.support.waiting import eventually

INSIDE = "/srv/git"  # where the container of sshd has the folder


class GitHost:
    """`ssh_dir` is what a runtime needs. `command` runs sshd, as the account `user`."""

    def __init__(self, folder, tools, user="user"):
        self.folder, self._tools, self._port = folder, tools, reserve_port()
        self.project = Repository(folder / "project")
        self.url = f"ssh://{user}@127.0.0.1:{self._port}{INSIDE}/project"
        self.ssh_dir = folder.with_name('a "deploy" key, 100%')
        self.ssh_dir.mkdir()
        (folder / "authorized_keys").write_text(self.new_key(self.ssh_dir / "key"))
        self.trust(self.new_key(folder / "host_key"))
        options = {
            "ListenAddress": f"127.0.0.1:{self._port}",
            "HostKey": f"{INSIDE}/host_key",
            "AuthorizedKeysFile": f"{INSIDE}/authorized_keys",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PidFile": "none",
        }
        self.command = [str(tools / "bin/sshd"), "-De", "-f/dev/null"]
        self.command += [f"-o{name}={value}" for name, value in options.items()]

    def new_key(self, path):
        """Write a private key there, and give the public one."""
        path.unlink(missing_ok=True)
        subprocess.run([self._tools / "bin/ssh-keygen", "-q", "-ted25519", "-N", "", "-f", path], check=True)
        return path.with_suffix(".pub").read_text()

    def trust(self, host_key):
        (self.ssh_dir / "known_hosts").write_text(f"[127.0.0.1]:{self._port} {host_key}")

    def start(self, engine, address=None):
        """Serve on the loopback of the container that has this address, or else on ours."""
        image = "taskyard-runtime:0.1.0"
        container = Container("sshd", image, [], {}, address, mounts={INSIDE: (self.folder, False)})
        process = engine.lab.spawn("sshd", engine.inside(container, self.command))
        eventually(lambda: process.log, lambda log: "Server listening" in log)
