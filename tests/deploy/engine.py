"""Runs what a container would run, as a process with a network address and a read-only root of its own."""

import ipaddress
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import psutil

_SUBNET = ipaddress.ip_network("10.88.0.0/16")
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives")


def _run(*argv):
    subprocess.run([*map(str, argv)], check=True)


class Network:
    """A bridge, and a hosts file in place of DNS. Make one only inside private namespaces."""

    def __init__(self, folder):
        assert list(psutil.net_if_addrs()) == ["lo"], "this is not the private network of tests/deploy/run"
        self._folder = folder
        self._addresses = _SUBNET.hosts()
        self.hosts = folder / "hosts"
        self.publish([])
        _run("mount", "--bind", self.hosts, "/etc/hosts")
        _run("ip", "link", "set", "lo", "up")
        _run("ip", "link", "add", "name", "pods", "up", "type", "bridge")
        _run("ip", "address", "add", f"{next(self._addresses)}/{_SUBNET.prefixlen}", "dev", "pods")

    def publish(self, names):
        """Make these pairs of a name and an address all that resolves."""
        text = "".join(f"{address} {name}\n" for name, address in [("localhost", "127.0.0.1"), *names])
        self.hosts.touch()
        with self.hosts.open("r+") as file:  # in place, for it is mounted, and never empty on the way
            file.write(text)
            file.truncate()

    def new_address(self):
        address = str(next(self._addresses))
        namespace = self._folder / address
        namespace.touch()
        _run("unshare", f"--net={namespace}", "ip", "link", "set", "lo", "up")
        _run("ip", "link", "add", "name", address, "up", "master", "pods", "type", "veth",
             "peer", "name", "eth0", "netns", namespace)  # fmt: skip
        _run(*self.enter(address), "ip", "address", "add", f"{address}/{_SUBNET.prefixlen}", "dev", "eth0")
        _run(*self.enter(address), "ip", "link", "set", "eth0", "up")
        return address

    def enter(self, address):
        return ["nsenter", f"--net={self._folder / address}"] if address else []


@dataclass
class Container:
    name: str
    image: str
    args: list
    env: dict
    address: str | None  # None shares the network of the tests
    user: int | None = None
    mounts: dict = field(default_factory=dict)  # by path inside: a folder, and whether it is read-only


class Engine:
    def __init__(self, lab, network, images):
        self.lab, self.network, self._images = lab, network, images

    def volume(self, name, files=None):
        folder = self.lab.folder / "volumes" / name
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in (files or {}).items():
            (folder / path).write_bytes(content)
            (folder / path).chmod(0o600)
        return folder

    def start(self, container):
        command = [*self._images[container.image].entrypoint, *container.args]
        return self.lab.spawn(container.name, self.inside(container, command))

    def stop(self, container, process):
        """Signal its first process, which is the wrapper's one child."""
        for child in psutil.Process(process.pid).children():
            child.send_signal(signal.Signals[self._images[container.image].stop_signal])

    def inside(self, container, command):
        """The command line that runs `command` with the container's user, files, network and variables."""
        image = self._images[container.image]
        user = container.user or image.user
        argv = [*self.network.enter(container.address), "bwrap", "--die-with-parent", "--as-pid-1"]
        argv += ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"]
        argv += [
            "--uid",
            user,
            "--gid",
            user,
            "--hostname",
            container.name,
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]
        for target, (source, read_only) in sorted(container.mounts.items()):
            argv += ["--ro-bind" if read_only else "--bind", source, target]
        for path in (*_SYSTEM, *image.folders):
            argv += ["--ro-bind-try", path, path]
        for path in (self.network.hosts, *self._accounts(user, image)):
            argv += ["--ro-bind", path, Path("/etc", path.name)]
        argv += ["--remount-ro", "/", "--chdir", "/", "--clearenv"]
        for name, value in (image.env | container.env).items():
            argv += ["--setenv", name, value]
        return [*map(str, argv), *command]

    def _accounts(self, user, image):
        folder = self.volume(f"accounts-{user}")
        if not any(folder.iterdir()):
            (folder / "passwd").write_text(f"user:x:{user}:{user}::{image.env.get('HOME', '/')}:/bin/sh\n")
            (folder / "group").write_text(f"user:x:{user}:\n")
        return folder.iterdir()
