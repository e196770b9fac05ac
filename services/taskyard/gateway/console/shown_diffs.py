"""The diff that a page shows, which stays the same until its reader asks for a newer one.

An open page is read again at every event. It then says, in a header, what it shows. The answer keeps to that
version, holds no diff, and tells of newer work. So nothing changes under a reviewer's eyes.
"""

import asyncio
import zlib
from dataclasses import dataclass, replace
from itertools import accumulate
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request

from taskyard.core import branches
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.gateway.console import diff_versions, diffs
from taskyard.gateway.console.diffs import Diff, File, Version
from taskyard.gateway.console.formats import has_changes
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.v1.work_pb2 import Work

FILES_PER_PAGE = 1000
_PLACE_PARAMETERS = ("task", "since", "from", "asked")  # Those of an address that choose what a page shows.
# The page comes with the files that begin on its first screens, up to a limit. It fetches the others.
_LINES_IN_SIGHT, _LINES_AT_ONCE = 100, 400
_OPEN_LINES = 30_000  # Files past this many are folded, so that a browser stays quick.


@dataclass(frozen=True)
class Shown:
    """The version of some work that a page shows, and how the page's address narrows it."""

    version: Version
    commit: str
    content: str  # It differs whenever the files do, also if only uncommitted ones do.
    since: str = ""  # If set, only what differs from this task's work is shown.

    @classmethod
    def of(cls, work: Work, *, total: bool, since: str = "") -> "Shown":
        """The work as it is now."""
        content = _digest(" ".join(map(branches.tip, work.repositories)))
        return cls(Version(work.task_id, work.checkpoint_id, total), work.commit, content, since)

    @property
    def lines_address(self) -> str:
        """Where its files' lines are fetched."""
        query = {"checkpoint": self.version.checkpoint_id, "total": "1" * self.version.total}
        return f"/tasks/{self.version.task}/changes/lines?{urlencode({**query, 'since': self.since})}"


@dataclass(frozen=True)
class Changes:
    """What a Changes page needs. Without `diff`, the browser has it already, or `absence` says why not."""

    shown: Shown
    key: str  # It names the elements that hold the diff, which are kept for as long as it stays the same.
    pin: str = ""  # What the page sends back when it is read again.
    newer_commit: str = ""
    diff: Diff | None = None
    absence: str = ""
    first: int = 0

    @property
    def entries(self) -> list[tuple[int, File]]:
        """This page's files, each with its place in the diff."""
        return list(enumerate(self.diff.files if self.diff else ()))[self.first : self.first + FILES_PER_PAGE]

    @property
    def states(self) -> list[str]:
        """For each entry, whether it is `drawn` with the page, `open` but fetched later, or `folded`."""
        files = [file for _, file in self.entries]
        ends = accumulate(0 if file.is_large else file.size for file in files)
        return list(map(_state, files, ends))


def _state(file: File, end: int) -> str:
    if file.is_large or end > _OPEN_LINES:
        return "folded"
    return "drawn" if end - file.size < _LINES_IN_SIGHT and end <= _LINES_AT_ONCE else "open"


def pin_of(request: Request) -> str:
    """What the browser says that it shows; empty when a page is first opened."""
    return request.headers.get("taskyard-shown", "")


def file_number(text: str) -> int:
    """Read a file's place in a diff from an address."""
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise InvalidArgument("The address names files by something that is not their number.")
    return int(text)


def absent(work: Work, why: str, name: str = "") -> Changes:
    """No diff yet. There is nothing to read or to judge, so the first changes will appear by themselves."""
    return Changes(Shown.of(work, total=True), _digest(name + why), absence=why)


async def load(api: Api, version: Version, since: str) -> Diff:
    """A version's diff; with `since`, only what differs from that task's work."""
    if not since:
        return await diffs.load(api, version)
    earlier, later = await together(diffs.load(api, Version(since)), diffs.load(api, version))
    return await asyncio.to_thread(diff_versions.between, earlier, later)


async def read(
    request: Request, work: Work, *, total: bool, pin: str, awaits_verdict: bool = False, name: str = ""
) -> Changes:
    """This work's diff, unless `pin` says that the browser has one. `name` tells a page's diffs apart."""
    query = request.query_params
    latest = Shown.of(work, total=total, since=query.get("since", "") if total else "")
    place = _digest(str([request.url.path, name, *map(query.get, _PLACE_PARAMETERS)]))
    pinned = QueryParams(pin)
    is_drawn = pinned.get("place") == place
    shown = latest
    if is_drawn and pinned.get("content") != latest.content:
        version = Version(pinned.get("task", ""), pinned.get("checkpoint_id", ""), total)
        shown = Shown(version, pinned.get("commit", ""), pinned.get("content", ""), latest.since)
    pin = urlencode({"place": place, **vars(shown.version), "commit": shown.commit, "content": shown.content})
    changes = Changes(shown, f"{place}-{shown.content}", pin)
    if is_drawn:
        return changes if shown is latest else replace(changes, newer_commit=work.commit or "none")
    if not work.task_id:
        return absent(work, "No files have been saved for it yet.", name)
    if not (awaits_verdict or has_changes(work)):
        return absent(work, "The agent has changed no file.", name)
    try:
        diff = await load(Api(request), shown.version, shown.since)
    except FailedPrecondition as error:
        return (
            replace(changes, absence=error.message) if awaits_verdict else absent(work, error.message, name)
        )
    return replace(changes, diff=diff, first=file_number(query.get("from", "0")))


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}"
