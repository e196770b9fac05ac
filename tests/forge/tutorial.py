"""A newcomer who follows `docs/tutorial.md`. `test_tutorial.py` runs this in a network of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

from tests.forge.gitea import Gitea
from tests.forge.team import give_git_login
from tests.support.lab import Lab, open_labs, prepare_to_run_alone
from tests.support.manual import run_shell, shell_blocks
from tests.support.waiting import eventually

FIRST, SECOND = "10.77.0.1", "10.77.0.2"
FILES = {"Makefile": "test:\n\tgrep -q finished cart.txt\n"}

# It stops half-way through its first turn. Each later turn needs the conversation and the files so far.
CLAUDE = """
import json, re, signal, sys, uuid
from pathlib import Path

def say(**event):
    print(json.dumps(event), flush=True)

if "--version" in sys.argv:
    sys.exit(print("2.1.358 (Claude Code)"))
prompt = sys.stdin.readline()
is_new = "--resume" not in sys.argv
session = str(uuid.uuid4()) if is_new else sys.argv[sys.argv.index("--resume") + 1]
folder = Path.home() / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(Path.cwd()))
folder.mkdir(parents=True, exist_ok=True)
conversation, cart = folder / f"{session}.jsonl", Path("cart.txt")
conversation.write_text(("" if is_new else conversation.read_text()) + prompt)
step = "begun" if is_new else "expiry" if "has expired" in prompt else "finished"
cart.write_text(("" if is_new else cart.read_text()) + step + "\\n")
say(type="system", subtype="init", session_id=session)
words = [{"type": "text", "text": f"The cart is now: {step}."}]
say(type="assistant", message={"id": step, "role": "assistant", "content": words})
if is_new:
    signal.pause()
say(type="result", subtype="success", result="The cart takes a discount code.")
"""


class Machine:
    """A terminal on a machine that has the tool. `words` replace the page's examples and placeholders."""

    def __init__(self, lab, words, enter=()):
        self.lab, self.words, self.enter, self.cwd = lab, words, enter, lab.folder
        (lab.programs / "claude").write_text(f"#!{sys.executable}\n{CLAUDE}")
        (lab.programs / "claude").chmod(0o755)

    def _typed(self, block):
        for example, real in self.words.items():
            block = block.replace(example, real)
        return block

    def start(self, name, block, ready):
        return self.lab.spawn(name, [*self.enter, "sh", "-c", f"exec {self._typed(block)}"], ready=ready)

    def run(self, block, pasted=""):
        output = run_shell(self._typed(block), env=self.lab.env, cwd=self.cwd, input=pasted)
        print(block, output, sep="", flush=True)
        return output


def step(heading):
    return shell_blocks("tutorial.md", heading)


def wire_up(lab):
    """Make a second network namespace, join it to this one, and return the words that enter it."""
    idle = ["/usr/bin/unshare", "--net", "sh", "-c", "echo made; exec sleep 600"]
    pid = lab.spawn("namespace", idle, ready="made").pid
    enter = ["/usr/bin/nsenter", "--target", str(pid), "--net"]
    subprocess.run(f"ip link add wire type veth peer name wire netns {pid}".split(), check=True)
    for prefix, address in (([], FIRST), (enter, SECOND)):
        for words in ("link set lo up", f"address add {address}/24 dev wire", "link set wire up"):
            subprocess.run([*prefix, "ip", *words.split()], check=True)
    return enter


def follow(first, second, project, words):
    up, doctor = step("2. Start Taskyard")
    first.start("up", up, ready="Taskyard is ready")
    assert "claude" in first.run(doctor)

    invite, join, listing = step("3. Add the second machine")
    words["taskyard join ADDRESS CODE --ca CERTIFICATE"] = first.run(invite).strip()
    joined = second.start("join", join, ready="connected as second")
    assert "`taskyard serve runtime-agent --name second` starts it again" in joined.log
    assert first.run(listing).count("online") == 2

    connect, settings = step("4. Connect your repository")
    said = first.run(connect, pasted=project.forge.tokens["alice"])
    first.cwd /= "shop"
    words["git-example"] = re.search(r"taskyard forge get (\S+)", said)[1]
    first.run(settings)

    [status] = step("5. Hand over an issue")
    project.label(ticket := project.file_ticket("Add a discount code to the cart"))
    eventually(lambda: first.lab.cli("task", "list", "--status", "running", "--json").stdout.strip() != "[]")
    [task] = json.loads(first.lab.cli("task", "list", "--json").stdout)
    eventually(lambda: "begun" in first.lab.cli("task", "logs", task["id"]).stdout)
    words["RUNTIME"] = re.search(r"is working on runtime (\S+)\. ", first.run(status))[1]

    [move] = step("6. Move the work to the other machine")
    first.run(move)

    look, ask = step("7. Review the work")
    assert "+begun\n+finished\n" in first.run(look)
    attempts = json.loads(first.lab.cli("task", "get", task["id"], "--json").stdout)["attempts"]
    assert len({attempt["runtime_name"] for attempt in attempts}) == 2
    eventually(lambda: "Its pull request is" in first.lab.cli("issue", "get", 1).stdout)
    first.run(ask)

    approve, result = step("8. Approve it")
    assert "issue merge" not in first.run(approve)
    eventually(lambda: project.ticket(ticket)["state"] == "closed")
    eventually(lambda: "merged at" in first.run(result))
    assert [pull["merged"] for pull in project.pulls()] == [True]
    assert (first.cwd / "cart.txt").read_text() == "begun\nfinished\nexpiry\n"


def main(folder, program):
    prepare_to_run_alone()
    with Lab(folder / "forge") as forge, Lab(folder / "first") as first, Lab(folder / "second") as second:
        enter = wire_up(forge)
        gitea = Gitea(forge, program, host=FIRST)
        project = gitea.project(FILES)
        project.rename("shop")
        for lab in (first, second):
            give_git_login(Path(lab.env["HOME"]), gitea)
        words = {"https://git.example.com": gitea.url}
        try:
            follow(Machine(first, words), Machine(second, words, enter), project, words)
        except BaseException:
            for name, log in (each for lab in open_labs for each in lab.logs().items()):
                print(f"Log of {name}:\n{log}")
            raise


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
