"""Linux: the command line with which bubblewrap confines a program, and why it may fail to."""

from contextlib import suppress
from pathlib import Path

from taskyard.runtime_agent.sandbox.view import Access, View

PROGRAM = "bwrap"
INSTALL = "Install bubblewrap, for example with `sudo apt install bubblewrap`."

_NAMESPACES = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL"),  # root would otherwise keep the power to undo the mounts
    "--die-with-parent",
)
# Each setting, the value with which it forbids user namespaces, and the remedy.
_FORBIDDING = (
    (
        "user/max_user_namespaces",
        "0",
        "This system forbids user namespaces; allow them with `sudo sysctl user.max_user_namespaces=15000`.",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "This system forbids user namespaces to ordinary users; allow them with "
        "`sudo sysctl kernel.unprivileged_userns_clone=1`.",
    ),
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor forbids user namespaces to programs without a profile; give bwrap a profile that has "
        "the rule `userns,`.",
    ),
)


def arguments(view: View, cwd: Path, tmp: Path | None) -> list[str]:
    """What comes between `bwrap` and the program. `tmp` is an empty folder to show as /tmp, if not memory."""
    words = [*_NAMESPACES, *(("--bind", str(tmp)) if tmp else ("--tmpfs",)), "/tmp"]
    emptied = ["/"]
    for path, access in view.changes():
        if access:
            words += ["--bind-try" if access == Access.WRITE else "--ro-bind-try", path, path]
        elif Path(path).is_dir():
            words += ["--tmpfs", path]
            emptied.append(path)
        else:
            words += ["--ro-bind", "/dev/null", path]
    for link, target in view.links.items():
        if not view.access(link):
            words += ["--symlink", target, link]
    words += ["--dev", "/dev", "--proc", "/proc"]
    # A write to one of these would seem to succeed, and be lost.
    words += [word for path in emptied for word in ("--remount-ro", path)]
    return [*words, "--chdir", str(cwd), "--"]


def remedy(complaint: str, settings: Path = Path("/proc/sys")) -> str:
    """What the machine's owner can do about a bubblewrap that failed with this complaint."""
    for name, forbidding, sentence in _FORBIDDING:
        with suppress(OSError):
            if (settings / name).read_text().strip() == forbidding:
                return sentence
    return (
        f"Bubblewrap failed ({complaint}). It needs user namespaces and a /proc of its own, which most "
        "containers forbid; run the runtime outside the container, or allow both."
    )
