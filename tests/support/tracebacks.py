"""Finding, in a log, the errors that a service did not expect."""

import re

# A log line that merely quotes a tool's traceback has it in mid-line, and does not count.
_CRASH = re.compile(
    r"""
      ^[ +]*(Exception\ Group\ )?Traceback\ \(most\ recent\ call\ last\)
    | ^\{.*"exception":\ "
    | ^.*(exception\ was\ never\ retrieved|Task\ was\ destroyed\ but|'\ was\ never\ awaited)
    """,
    re.MULTILINE | re.VERBOSE,
)
_SHOWN_BEFORE, _SHOWN_AFTER = 300, 6000


def find_traceback(log):
    """The first traceback or abandoned asyncio task in a text or JSON log, with its surroundings, or ""."""
    found = _CRASH.search(log)
    return log[max(found.start() - _SHOWN_BEFORE, 0) : found.start() + _SHOWN_AFTER] if found else ""
