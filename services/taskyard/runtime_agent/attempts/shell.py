"""Set-up commands and checks: a line of shell, guarded and logged like a tool."""

import codecs
from pathlib import Path

from taskyard.core import limits
from taskyard.runtime_agent.attempts.attempt import Attempt
from taskyard.runtime_agent.attempts.tool_host import ToolHost
from taskyard.runtime_agent.providers import Job
from taskyard.v1.log_pb2 import LOG_KIND_STDERR, LogEntry


async def run_shell(command: str, cwd: Path, attempt: Attempt, job: Job, host: ToolHost) -> tuple[int, str]:
    """Run the command, and return its exit code and the end of what it printed on both streams."""
    process = await attempt.processes.spawn(
        ["/bin/sh", "-c", f"exec 2>&1 </dev/null; {command}"], cwd, job.env
    )
    host.note_action(command)
    host.note_activity()
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    tail = line = ""
    # A syntax error comes before the redirection, and so on standard error.
    while chunk := await process.stdout.read(256 * limits.KIB) or await process.stderr.read(limits.KIB):
        host.note_activity()
        text = decoder.decode(chunk).replace("\0", "\ufffd")
        tail = (tail + text)[-4 * limits.CHECK_OUTPUT_BYTES :]
        *whole, line = (line + text).split("\n")
        line = line[: 2 * limits.LOG_ENTRY_BYTES]
        for each in whole:
            await host.log(LogEntry(kind=LOG_KIND_STDERR, text=each))
    if line:
        await host.log(LogEntry(kind=LOG_KIND_STDERR, text=line))
    code = await process.wait()
    await process.stop()  # What it left running must not change the files during the next stage.
    return code, tail
