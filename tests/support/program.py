"""Plays the agent under the `command` provider: `program.py FOLDER` runs `FOLDER/script.py`.

A script is Python that can use every public name below. Each run leaves a record in `FOLDER/runs`:
a line that says what it was given, then the time, again and again, for as long as it is active.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

_TICK_SECONDS = 0.05
_LONGEST_LIFE_SECONDS = 900  # so that a run that escaped still ends

_began = time.time()
folder = Path(sys.argv[1])
prompt = sys.stdin.buffer.read().decode()
task_id = os.environ["TASKYARD_TASK_ID"]
attempt = int(os.environ["TASKYARD_ATTEMPT"])
resumed = os.environ.get("TASKYARD_SESSION_ID", "")
issue = os.environ.get("TASKYARD_ISSUE", "")
chat = os.environ.get("TASKYARD_CHAT", "")


def say(text):
    print(text, flush=True)


def session(session_id=""):
    """Report the session to resume, or else a new one."""
    session_id = session_id or resumed or f"session-{task_id}-{attempt}"
    say(json.dumps({"type": "session", "session_id": session_id}))


def usage(input_tokens=0, output_tokens=0):
    say(json.dumps({"type": "usage", "input_tokens": input_tokens, "output_tokens": output_tokens}))


def result(text):
    say(json.dumps({"type": "result", "text": text}))


def fail(message="The script failed."):
    sys.exit(message)


def read(path):
    """A file's text, or None if there is no such file."""
    return Path(path).read_text() if Path(path).exists() else None


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def _call(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def git(*args):
    return _call("git", "-c", "user.name=Script", "-c", "user.email=script@example.invalid", *args)


def commit(message):
    git("add", "--all")
    git("commit", "--quiet", "--message", message)


def taskyard(*args):
    return _call("taskyard", *args)


def note(name, value=True):
    """Add a value to this run's record."""
    _append({"note": name, "value": value})


def gate(name="gate"):
    """Wait until the test opens this gate."""
    _append({"gate": name})
    while not (folder / "gates" / name).exists():
        time.sleep(0.02)


def _append(entry):
    os.write(_record, json.dumps(entry).encode() + b"\n")


def _open_record():
    number = sum(1 for _ in os.scandir(folder / "runs"))
    while True:
        number += 1
        try:
            return number, os.open(folder / "runs" / str(number), os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        except FileExistsError:
            continue


def _tick():
    while time.time() < _began + _LONGEST_LIFE_SECONDS:
        time.sleep(_TICK_SECONDS)
        _append({"active": time.time()})
    os._exit(1)


run, _record = _open_record()  # this script's runs count from 1
_append(
    {
        "number": run,
        "task_id": task_id,
        "attempt": attempt,
        "resumed": resumed,
        "prompt": prompt,
        "env": dict(os.environ),
        "cwd": str(Path.cwd()),
        "pid": os.getpid(),
        "began": _began,
    }
)
threading.Thread(target=_tick, daemon=True).start()
exec(compile((folder / "script.py").read_text(), "script.py", "exec"))
_append({"finished": time.time()})
