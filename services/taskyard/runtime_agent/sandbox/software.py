"""Finds the software that a sandbox shows, read-only: the system, and what the runtime's PATH leads to.

Compilers and version managers often live in the home folder, beside keys. So this takes whole installations,
and never the folders that merely hold one.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import taskyard

# /var, /run, /srv and /mnt are left out: they hold services' data and their Unix sockets.
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew"),
    *("/System", "/Library", "/Applications", "/private/var/db/timezone", "/private/var/select"),
)
# A tool that runs as root could read these, since it owns them.
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"),
    *("/etc/kubernetes", "/etc/letsencrypt", "/etc/wireguard", "/etc/NetworkManager", "/etc/krb5.keytab"),
)
# What version managers keep under the home folder. Their shims look for it there by name.
IN_HOME = (
    *(".asdf", ".tool-versions", ".local/share/mise", ".volta", ".nvm", ".nodenv", ".local/share/fnm"),
    *(".pyenv", ".local/share/uv/python", ".rbenv", ".rvm", ".rustup", ".cargo/bin", ".sdkman", ".jenv"),
    *(".goenv", ".ghcup", ".bun/bin", ".deno/bin"),
)
# Variables of the runtime that name such a folder in another place, or certificates to trust.
_NAMING_VARIABLES = (
    *("ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "VOLTA_HOME", "NVM_DIR", "FNM_DIR", "PYENV_ROOT"),
    *("RBENV_ROOT", "NODENV_ROOT", "RUSTUP_HOME", "SDKMAN_DIR", "JAVA_HOME", "GOROOT"),
    *("GOENV_ROOT", "JENV_ROOT", "PROTO_HOME", "AQUA_ROOT_DIR", "DOTNET_ROOT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_WHOLE_IF_IT_HAS = ("pyvenv.cfg", "conda-meta", "pkg/tool")  # a Python or conda environment, or Go
_BESIDE_BIN = ("bin", "lib", "lib64", "libexec", "include")


def installed(env: Mapping[str, str], home: Path) -> list[Path]:
    """The paths outside the system that programs on the PATH of `env`, and Taskyard's own command, need."""
    found = [Path(path) for path in (sys.prefix, *taskyard.__path__)]
    found += [*_installation(Path(sys.executable).resolve()), *(home / name for name in IN_HOME)]
    found += [Path(env[name]) for name in _NAMING_VARIABLES if name in env]
    for folder in map(Path, dict.fromkeys(os.get_exec_path(env))):
        if folder.is_absolute() and not home.is_relative_to(folder):
            found += [folder, *_installation(folder / "program")]
            for link in _links_in(folder):
                found += [link, *_installation(link.resolve())]
    real_home = home.resolve()
    return [
        path
        for path in dict.fromkeys(found)
        if path.is_absolute() and os.path.exists(path) and not real_home.is_relative_to(path.resolve())  # noqa: PTH110
    ]


def _links_in(folder: Path) -> Iterator[Path]:
    """The links to programs that lie outside the system."""
    system = tuple(f"{path}/" for path in SYSTEM)
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_symlink() and entry.is_file() and not os.path.realpath(entry).startswith(system):
                    yield Path(entry)


def _installation(program: Path) -> list[Path]:
    """The folders that belong with a program, as far as its place tells."""
    folder, prefix = program.parent, program.parent.parent
    if "node_modules" in program.parts:
        return [Path(*program.parts[: program.parts.index("node_modules") + 1])]
    if prefix.name == "versions":  # as in ~/.local/share/cursor-agent/versions/1.2/cursor-agent
        return [folder]
    if folder.name == "shims":
        return [prefix]
    if folder.name != "bin":
        return []
    if any(os.path.exists(prefix / mark) for mark in _WHOLE_IF_IT_HAS):  # noqa: PTH110
        return [prefix]
    return [prefix / name for name in _BESIDE_BIN]
