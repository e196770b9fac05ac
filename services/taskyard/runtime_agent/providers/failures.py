"""Works out the cause of a failure from what the tool says about it.

`tests/unit/providers/test_messages.py` lists the real messages that these patterns are written for.
"""

import re
import signal
from datetime import UTC, datetime

from taskyard.core.limits import FAILURE_MESSAGE_BYTES
from taskyard.core.text import shorten
from taskyard.runtime_agent.providers.base import Cause, Failure
from taskyard.runtime_agent.providers.resets import stated_reset
from taskyard.v1 import task_pb2 as task

UNKNOWN = task.FAILURE_CAUSE_UNSPECIFIED


def _status(codes: str) -> str:
    """A pattern for an HTTP status that stands alone, unlike a port, a line number or part of an ID."""
    return rf"(?<![\w./-])(?<!\w:)(?:{codes})(?![\w/-]|[.:]\d)"


# The first cause with a matching pattern wins. The order matters because APIs report a full context as a
# 400, and some report a spent quota or a closed account as a 400 or a 403.
_PATTERNS = {
    task.FAILURE_CAUSE_CONTEXT: (
        r"context[ _](?:window|length|overflow|limit|size)|maximum (?:context|prompt length)",
        r"(?:prompt|input|conversation)(?: is)?[ _]too[ _]long|request_too_large|too large for the API",
        r"token count.{0,40}exceeds|exceeded model token limit|reduce the length of the messages",
    ),
    task.FAILURE_CAUSE_QUOTA: (
        r"(?:rate|usage|spend|weekly|monthly)[ _-]?limit|(?:hit|reached) your.{0,20} limit|(?<!disk )quota",
        r"too many requests|resource[ _]exhausted|throttl|limiting requests|spend cap|usage exceeded",
        r"credits? balance|usage credits|out of (?:credits|funds|extra usage)",
        r"insufficient (?:credits|balance)|payment required|upgrade to plus",
        _status("402|429"),
    ),
    task.FAILURE_CAUSE_AUTH: (
        r"authenticat|unauthori[sz]ed|api[ _-]?key|auth (?:method|token)|(?:default|oauth) credentials",
        r"not (?:logged|signed) in|/login|(?:please|and) (?:log|sign) ?in",
        r"(?:token|login).{0,20}(?:expired|revoked)|refresh token",
        r"organization has (?:been )?disabled|account is on hold",
        _status("401|403"),
    ),
    task.FAILURE_CAUSE_INVALID_REQUEST: (
        r"invalid[ _]request|bad request|image (?:was too large|poisoning)",
        r"start a new session|usage policy|safeguards flagged",
        _status("400|404|413|422"),
    ),
    task.FAILURE_CAUSE_PROVIDER: (
        r"overloaded|high (?:demand|traffic)|at capacity|server error|service unavailable",
        r"connection (?:error|refused|reset|failed|lost|closed|dropped)|(?:unable to|couldn't) connect",
        r"can't reach|no internet|network issue|fetch failed|socket is closed|ssl certificate",
        r"stream (?:disconnected|ended)|mid-response|response (?:stalled|stopped)|malformed response",
        r"no response from|request timed out|econnre|enotfound|etimedout",
        _status("408|50[0-4]|529"),
    ),
}

# A tool that fails to shorten a long conversation says that it is too long, and then why it could not.
_FAILED_COMPACTION = re.compile(r"(?:compaction failed|error during compaction): (.+)", re.I | re.S)
_NOT_THE_SESSIONS_FAULT = (task.FAILURE_CAUSE_QUOTA, task.FAILURE_CAUSE_AUTH, task.FAILURE_CAUSE_PROVIDER)


def failure(message: str, otherwise: Cause = UNKNOWN, *, labelled: Cause = UNKNOWN) -> Failure:
    """Turn an error message into a failure with a cause.

    `labelled` is the cause that the tool gave in a field of its own, which counts before the words.
    `otherwise` is the cause if the words point to none.
    """
    message = shorten(message.strip(), FAILURE_MESSAGE_BYTES) or "The tool failed without saying why."
    cause = labelled or _cause_in(message) or otherwise
    reset = stated_reset(message, datetime.now(UTC)) if cause == task.FAILURE_CAUSE_QUOTA else None
    return Failure(cause, message, reset)


def _cause_in(message: str) -> Cause:
    if compaction := _FAILED_COMPACTION.search(message):
        underlying = _first_matching_cause(compaction[1])
        return underlying if underlying in _NOT_THE_SESSIONS_FAULT else task.FAILURE_CAUSE_CONTEXT
    return _first_matching_cause(message)


def _first_matching_cause(text: str) -> Cause:
    matching = (cause for cause, patterns in _PATTERNS.items() if re.search("|".join(patterns), text, re.I))
    return next(matching, UNKNOWN)


def with_status(message: str, status: int) -> str:
    """Add an HTTP status that a tool reported beside its message, for readers and for `failure`."""
    is_missing = 400 <= status < 600 and not re.search(_status(str(status)), message)
    return f"{message} (HTTP {status})" if is_missing else message


def ending(program: str, exit_code: int, stderr_tail: str) -> Failure:
    """The failure of a program that ended without a result."""
    if exit_code < 0:
        how = f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    else:
        how = f"exited with code {exit_code}" if exit_code else "ended without a result"
    cause = task.FAILURE_CAUSE_CRASH if exit_code else task.FAILURE_CAUSE_NO_RESULT
    return Failure(cause, f"{program} {how}" + (f": {stderr_tail}" if stderr_tail else "."))
