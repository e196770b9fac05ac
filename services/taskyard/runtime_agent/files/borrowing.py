"""Borrowing a git credential from the connector, when a forge turns away the runtime's own.

The credential stays in memory for one attempt. Only git in the runtime's bare clone gets it, where tools can
change nothing and no hook or filter runs.
"""

import contextlib
import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from google.protobuf.duration_pb2 import Duration

from taskyard.core.errors import TaskyardError
from taskyard.runtime_agent.files.errors import ProgramFailed
from taskyard.runtime_agent.files.programs import Git, Runner, Sink
from taskyard.runtime_agent.files.store import Store
from taskyard.v1.credential_pb2 import BorrowCredentialRequest, GitCredential
from taskyard.v1.runtime_stream_pb2 import Assignment

_PATIENCE_MINUTES = 5  # A connector may be restarting.
_WAIT = Duration(seconds=20)
_RENEW_SECONDS = 600  # A credential is replaced this long before it expires, so that a transfer can finish.

# What git, Git LFS and SSH say when they have no credential, or one without the rights.
_TURNED_AWAY = re.compile(
    r"could not read (Username|Password)|Authentication failed|returned error: 40[134]"
    r"|repository .*not found|credentials for .* not found|Authorization error"
    r"|Permission denied \(|Permission to .* denied|Host key verification failed"
    r"|cannot run ssh|ssh: (command )?not found",
    re.IGNORECASE,
)
# Git runs this to learn the credential. It is in variables, since every user can read a command line.
_HELPER = r"""!f() { printf 'username=%s\npassword=%s\n' "$LENT_USERNAME" "$LENT_PASSWORD"; }; f"""

_current: ContextVar["Borrower | None"] = ContextVar("borrower", default=None)


class Borrower:
    """Borrows for the repositories of one attempt."""

    def __init__(self, store: Store, runtime_id: str, assignment: Assignment) -> None:
        self._store, self._runtime_id, self._attempt = store, runtime_id, assignment.attempt
        self.names_by_url = {each.url: each.name for each in assignment.files.repositories if each.forge}
        self._borrowed: dict[str, tuple[str, GitCredential]] = {}

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        """Let git borrow for this attempt within the block. Attempts share clones, so a clone cannot know."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    async def credential(self, url: str) -> tuple[str, GitCredential]:
        """The repository's web address, and a credential for it. Raises ProgramFailed if there is none."""
        known = self._borrowed.get(url)
        if not known or 0 < known[1].expire_time.seconds < time.time() + _RENEW_SECONDS:
            known = self._borrowed[url] = await self._borrow(self.names_by_url[url])
        return known

    async def _borrow(self, repository: str) -> tuple[str, GitCredential]:
        # The library for this is large, and most runtimes never borrow.
        from taskyard.core.forges.sealing import Recipient

        recipient, until = Recipient(), time.monotonic() + _PATIENCE_MINUTES * 60
        request = BorrowCredentialRequest(
            runtime_id=self._runtime_id,
            attempt=self._attempt,
            repository=repository,
            public_key=recipient.public_key,
            wait=_WAIT,
        )
        lacking = "this runtime has no credential that the forge accepts"
        try:
            while time.monotonic() < until:
                if (answer := await self._store.borrow(request)).sealed:
                    return answer.url, recipient.open(answer.sealed)
        except TaskyardError as error:
            raise ProgramFailed(f"{lacking}, and was lent none. {error.message.rstrip('.')}") from error
        raise ProgramFailed(
            f"{lacking}, and no connector lent it one in {_PATIENCE_MINUTES} minutes; see `taskyard doctor`"
        )


class BorrowingGit(Git):
    """Git that runs a command again with a borrowed credential, if the repository at `url` turns it away."""

    def __init__(self, url: str, runner: Runner, *options: str | Path) -> None:
        super().__init__(runner, *options)
        self._url = url

    async def run(
        self,
        *args: str | Path,
        stdin: bytes | IO[bytes] = b"",
        sink: Sink | None = None,
        warnings: Sink | None = None,
    ) -> bytes:
        """Run a git command, as `Git.run` does."""
        borrower = _current.get()
        try:
            return await super().run(*args, stdin=stdin, sink=sink, warnings=warnings)
        except ProgramFailed as error:
            can_repeat = isinstance(stdin, bytes) and not sink
            is_on_forge = borrower and self._url in borrower.names_by_url
            if not (borrower and is_on_forge and can_repeat and _TURNED_AWAY.search(str(error))):
                raise
        address, credential = await borrower.credential(self._url)
        lent = self.with_environment(**self._variables(address, credential))
        try:
            return await Git.run(lent, *args, stdin=stdin, warnings=warnings)
        except ProgramFailed as error:  # A server may repeat what it was sent.
            raise type(error)(str(error).replace(credential.password, "***")) from None

    def _variables(self, address: str, credential: GitCredential) -> dict[str, str]:
        """What makes git fetch from and push to `address`, and give the credential to that host alone."""
        site = urlsplit(address)._replace(path="").geturl()
        settings = [
            ("credential.helper", ""),  # The machine's own helpers would save the credential.
            (f"credential.{site}.helper", _HELPER),
            (f"url.{address}.insteadOf", self._url),
        ]
        environment = self.runner.environment
        first = int(environment.get("GIT_CONFIG_COUNT") or 0)
        # Traces would show the credential, in a file or in the words of a failure.
        variables = {name: "0" for name in environment if name.startswith("GIT_TRACE")}
        variables |= {"GIT_TRACE2": "0", "GIT_TRACE2_EVENT": "0", "GIT_TRACE2_PERF": "0"}
        variables |= {"GIT_TRACE_REDACT": "1", "GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {"LENT_USERNAME": credential.username, "LENT_PASSWORD": credential.password}
