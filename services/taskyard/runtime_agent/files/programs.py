"""Running git and its helpers: as the right user, without prompts, under the guard and with a deadline."""

import asyncio
import copy
import os
import pwd
import re
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from taskyard.core import limits
from taskyard.core.text import shorten
from taskyard.rpc.concurrency import together
from taskyard.runtime_agent.files.errors import DISK_ERRORS, ProgramFailed, ProgramTimedOut
from taskyard.runtime_agent.sandbox import Offline, SharedSandbox
from taskyard.runtime_agent.system.account import Account
from taskyard.runtime_agent.system.process import Overdue
from taskyard.runtime_agent.system.processes import Processes

User = pwd.struct_passwd | None  # None is the runtime's own
Sink = Callable[[bytes], object]

PATIENCE_SECONDS = 30 * 60
LARGE_FILE_BYTES = 8 * limits.MIB
INIT = ("init", "--quiet", "--template=")

_QUIET = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "GIT_EDITOR": "true",
}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "log.showSignature=false",
    "merge.verifySignatures=false",
    "submodule.recurse=false",
    "fetch.recurseSubmodules=no",
    # Lines borrow a clone's objects, so it may drop none; and nothing may outlive its command.
    "gc.pruneExpire=never",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
    # Large files are streamed, and a stalled transfer is given up.
    f"core.bigFileThreshold={LARGE_FILE_BYTES}",
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
    "pack.windowMemory=16m",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
)
# These would point git at the repository that the runtime happened to be started in.
_REDIRECTING = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|\w*OBJECT_DIRECTOR\w+)")


def missing_programs(finds: Callable[[str], object]) -> str:
    """The sentence that names the programs which every work folder needs and `finds` lacks, if any."""
    if not finds("git"):
        return "Git is not installed, or not on the runtime's PATH."
    missing = ", ".join(name for name in ("sh", "find", "cp", "rm", "cat") if not finds(name))
    return (
        missing and f"The runtime's PATH lacks {missing}; install what is missing, or add /usr/bin and /bin."
    )


def without_password(text: str) -> str:
    """Drop what stands before `@` in web addresses, where even the user's name is often a token."""
    return re.sub(r"(https?://)[^/\s]+@", r"\1", text)


def plain_environment(user: User) -> dict[str, str]:
    """For programs that read what a tool can write, and so must see none of the runtime's secrets."""
    names = ("PATH",) if user else ("PATH", "HOME", "XDG_CONFIG_HOME")
    return {name: os.environ[name] for name in names if name in os.environ} | (
        {"HOME": user.pw_dir} if user else {}
    )


def own_environment(tool_user: User) -> dict[str, str]:
    """The runtime's environment, with its credentials, but no settings or programs of the tools' user."""
    environment = {name: value for name, value in os.environ.items() if not _REDIRECTING.fullmatch(name)}
    for name in ("HOME", "XDG_CONFIG_HOME"):
        if name in environment and _lies_with(tool_user, environment[name]):
            del environment[name]
    folders = [folder for folder in os.get_exec_path() if not _lies_with(tool_user, folder)]
    return environment | {"PATH": os.pathsep.join(folders) or os.defpath}


def _lies_with(user: User, folder: str) -> bool:
    """Whether that other user owns the folder or one above it, and so decides what is found there."""
    for path in (Path(folder), Path(os.path.realpath(folder))):
        for each in (path, *path.parents):
            with suppress(OSError):
                if user and each.stat().st_uid == user.pw_uid:
                    return True
    return False


class Runner:
    """Runs programs as one user, in the caller's `Processes.current()`.

    So a program is frozen while its attempt has no lease, and once the attempt is stopped, any call may
    raise Interrupted. Whatever a program leaves running is ended with it.
    """

    def __init__(self, user: User, environment: Mapping[str, str]) -> None:
        self.user = user
        self.environment = {**environment, **_QUIET}
        self._sandbox: Callable[[], Offline | None] = lambda: None

    def confined_by(self, sandbox: Callable[[], Offline | None]) -> "Runner":
        """A runner that asks `sandbox`, before each program, whether and how to confine it."""
        runner = copy.copy(self)
        runner._sandbox = sandbox
        return runner

    def finds(self, program: str) -> bool:
        """Whether the program is on this runner's PATH."""
        return bool(shutil.which(program, path=self.environment.get("PATH")))

    async def run(
        self,
        *argv: str | Path,
        stdin: bytes | IO[bytes] = b"",
        sink: Sink | None = None,
        warnings: Sink | None = None,
        cwd: Path = Path("/"),
    ) -> bytes:
        """Return what the program prints, or hand that to `sink`, which may raise to stop it.

        `warnings` gets its standard error, whether it succeeds or fails.
        """
        words, sandbox, shared = [os.fspath(word) for word in argv], self._sandbox(), SharedSandbox.current()
        try:
            if sandbox and shared and isinstance(stdin, bytes) and not sink:  # A shared one cannot stream.
                request = words, str(cwd), self.environment, stdin
                status, output, complaints = await shared.run(
                    sandbox, Account(self.user), PATIENCE_SECONDS, request
                )
            else:
                prefix = sandbox.command(cwd) if sandbox else []
                status, output, complaints = await self._run_alone([*prefix, *words], cwd, stdin, sink)
        except Overdue as error:  # It names the program that was started, which may be bubblewrap.
            raise ProgramTimedOut(f"{words[0]} in {error}" if sandbox else str(error)) from None
        if warnings:
            warnings(complaints)
        if status:
            raise _failure(complaints.decode(errors="replace") or f"{argv[0]} ended with status {status}")
        return output

    async def _run_alone(
        self, argv: list[str], cwd: Path, stdin: bytes | IO[bytes], sink: Sink | None
    ) -> tuple[int, bytes, bytes]:
        output = bytearray()
        async with Processes.current().helper(
            argv,
            cwd,
            self.environment,
            account=Account(self.user),
            seconds=PATIENCE_SECONDS,
            stdin=None if isinstance(stdin, bytes) else stdin,
        ) as process:
            if isinstance(stdin, bytes):
                process.stdin.write(stdin)
                process.stdin.close()
            _, complaints = await together(
                _pour(process.stdout, sink or output.extend), process.stderr.read()
            )
            return await process.wait(), bytes(output), complaints


async def _pour(source: asyncio.StreamReader, sink: Sink) -> None:
    while chunk := await source.read(limits.CHUNK_BYTES):
        sink(chunk)


def _failure(said: str) -> Exception:
    for code in DISK_ERRORS:
        if re.search(f"^(?!remote:).*{re.escape(os.strerror(code))}", said, re.M):
            return OSError(code, os.strerror(code))
    # Git's first paragraph says what is wrong; the rest is general advice.
    said = said.replace("\0", "")
    lines = [line for line in said.strip().partition("\n\n")[0].splitlines() if not line.startswith("hint:")]
    words = "; ".join(re.sub(r"^(fatal|error): ", "", line).strip(" .") for line in lines)
    return ProgramFailed(shorten(without_password(words), limits.KIB))


class Git:
    """Git in one repository, with its hooks off."""

    def __init__(self, runner: Runner, *options: str | Path) -> None:
        self.runner = runner
        self._options = options

    def with_environment(self, **variables: str) -> "Git":
        """The same repository and user, with these variables added."""
        git = copy.copy(self)
        git.runner = copy.copy(self.runner)
        git.runner.environment = {**self.runner.environment, **variables}
        return git

    def with_index(self, index: Path) -> "Git":
        """The same repository, with another index file."""
        return self.with_environment(GIT_INDEX_FILE=str(index))

    async def run(
        self,
        *args: str | Path,
        stdin: bytes | IO[bytes] = b"",
        sink: Sink | None = None,
        warnings: Sink | None = None,
    ) -> bytes:
        """Run a git command, as `Runner.run` does."""
        flags = [word for setting in _SETTINGS for word in ("-c", setting)]
        argv = ("git", *flags, *self._options, *args)
        return await self.runner.run(*argv, stdin=stdin, sink=sink, warnings=warnings)

    async def text(self, *args: str | Path, stdin: bytes = b"") -> str:
        """What the command prints, without the white space around it."""
        return (await self.run(*args, stdin=stdin)).decode(errors="replace").strip()

    async def paths(self, *args: str) -> list[str]:
        """The answer of a command that was given `-z`."""
        return os.fsdecode(await self.run(*args)).split("\0")[:-1]

    async def ask(self, *args: str | Path) -> str:
        """The answer of a command that says no by failing; empty for no."""
        try:
            return await self.text(*args)
        except ProgramTimedOut:
            raise
        except ProgramFailed:
            return ""

    async def resolve(self, name: str) -> str:
        """The commit of that name; empty if the repository has none."""
        question = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")
        # A partial clone would otherwise ask its remote for a commit that it lacks.
        return await self.with_environment(GIT_NO_LAZY_FETCH="1").ask(*question)

    async def contains(self, tip: str, commit: str) -> bool:
        """Whether `commit` is `tip` or one of its ancestors."""
        offline = self.with_environment(GIT_NO_LAZY_FETCH="1")
        return tip == commit or await offline.ask("merge-base", "--end-of-options", tip, commit) == commit
