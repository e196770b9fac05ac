"""A small agent for the `command` provider. It follows a fixed plan where a real one would ask a model.

The prompt comes on standard input, and lines of JSON on standard output are events. It keeps its place
in its files, which travel with the task; TASKYARD_SESSION_ID tells it that it is resuming.
"""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

PACE_SECONDS = 0.7
TESTS = Path("test_prices.py")
NEW_TEST = """
    def test_no_discount(self):
        self.assertEqual(discounted(80, percent=0), 80)
"""


def say(text):
    print(text, flush=True)
    time.sleep(PACE_SECONDS)


def event(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


def tests_pass():
    return subprocess.run([sys.executable, "-B", "-m", "unittest"], capture_output=True).returncode == 0


def begin(prompt):
    event("session", session_id=f"demo-{secrets.token_hex(3)}")
    say(f"I have read the issue ({len(prompt.split())} words). Running the tests.")
    say(
        "They pass already."
        if tests_pass()
        else "test_discount fails: the percentage is taken for an amount."
    )
    source = Path("prices.py")
    source.write_text(source.read_text().replace("price - percent", "price * (100 - percent) / 100"))
    subprocess.run(
        ["git", "commit", "--quiet", "--all", "--message", "Take a discount as a share"], check=True
    )
    say("Fixed prices.py, and committed it.")
    TESTS.write_text(TESTS.read_text() + NEW_TEST)
    say("Added a test, not committed yet. Now for a long think...")
    time.sleep(120)


def resume(session_id):
    event("session", session_id=session_id)
    say("I am back. Let me see what I had done.")
    commit = subprocess.run(
        ["git", "log", "-1", "--format=%s"], capture_output=True, text=True
    ).stdout.strip()
    if NEW_TEST not in TESTS.read_text():
        sys.exit("My uncommitted test is gone.")
    say(f"Found my commit {commit!r}, and my new test.")


def finish():
    Path("CHANGELOG.md").write_text("# Changes\n\n- A discount is now a share of the price.\n")
    say("Wrote the changelog. Running the tests again.")
    if not tests_pass():
        sys.exit("The tests still fail.")
    event("result", text="The discount is fixed and in the changelog. All tests pass.")


if __name__ == "__main__":
    prompt = sys.stdin.read()
    if session := os.environ.get("TASKYARD_SESSION_ID"):
        resume(session)
    else:
        begin(prompt)
    finish()
