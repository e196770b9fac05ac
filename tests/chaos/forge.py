"""A second run: tickets go to merged pull requests on a real Gitea, and faults strike connectors too."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx

from taskyard.core.forges.text import mark_of
from taskyard.v1.issue_pb2 import ISSUE_STATUS_COMPLETED
from tests.chaos import faults as harms
from tests.chaos.rig import LONGEST_OUTAGE, RUNTIMES, SCHEDULERS, STORES, open_rig
from tests.forge.gitea import Gitea
from tests.forge.team import Team, give_git_login

CONNECTORS = ("connector-1", "connector-2")
_SECONDS_BETWEEN_LOOKS = 1

# Each ticket has a file of its own, so that no two pull requests conflict.
_SCRIPT = """
    import re
    session()
    write(f"issue-{issue}.txt", f"{task_id}\\n")
    asked = re.findall(r"(?m)^Comment (\\w+),", prompt)
    result("Done." + "".join(f"\\n\\nReply {name}: Done." for name in asked))
"""


@contextmanager
def stop_forge(rig, name):
    rig.processes[name].terminate()
    yield
    rig.processes[name].start()


DECK = [
    *(
        (harm, [(name,) for name in CONNECTORS])
        for harm in (harms.kill, harms.terminate, harms.freeze, harms.reset_cables, harms.silence_cables)
    ),
    (harms.kill, [CONNECTORS]),
    (stop_forge, [("gitea",)]),
    (harms.kill, [(name,) for name in (*SCHEDULERS, *STORES)]),
    (harms.wipe, [(name,) for name in RUNTIMES]),
    (harms.crash, [("database",)]),
]


@dataclass
class Outcome:
    """What became of one ticket."""

    ticket: dict
    issues: list
    pulls: list
    approved: set  # The commits that were approved and green.
    marks: list  # Those of the bot's comments on the ticket, on its pull requests and on their lines.
    feedback: list  # The comments that the forge caused in Taskyard.


class Reviewer:
    """Plays CI and the team. A pull request's first commit fails, its second is sent back, others pass."""

    def __init__(self, team, keys):
        self.approved = set()
        self._project, self._keys, self._heads = team.project, keys, defaultdict(list)

    def look(self):
        """Do what is due, and return whether every ticket is closed."""
        with suppress(httpx.TransportError, AssertionError):  # Gitea is down.
            for pull in self._project.pulls():
                heads = self._heads[pull["number"]]
                if pull["state"] == "open" and pull["head"]["sha"] not in heads:
                    self._judge(pull["number"], pull["head"]["sha"], len(heads))
                    heads.append(pull["head"]["sha"])
            return sum(map(self._is_done, self._keys)) == len(self._keys)
        return False

    def _judge(self, number, commit, earlier):
        self._project.set_check(commit, "success" if earlier else "failure")
        if earlier == 1:
            lines = [("README.md", 1, f"Why {time.time_ns()}?")]
            self._project.review(number, "request_changes", "Nearly.", lines)
        elif earlier:
            self.approved.add(commit)
            self._project.review(number, "approve", commit=commit)

    def _is_done(self, key):
        said = "".join(self._project.said_by_bot(key))
        if "**Failed**" in said:  # A run could not push while Gitea was down.
            with suppress(AssertionError):
                self._project.unlabel(key)
            self._project.label(key)
        return "**Merged" in said and self._project.ticket(key)["state"] == "closed"


def run_trial(folder, tickets, faults, env):
    """Return the outcome of each ticket."""
    with open_rig(folder, env, sandbox=False) as rig:
        workspace = rig.workspace
        gitea = Gitea(workspace)
        team = Team(workspace, gitea, poll_seconds=1)
        workspace.agent("coder", _SCRIPT)
        rig.processes["gitea"] = gitea.process
        for name in RUNTIMES:
            give_git_login(rig.processes[name].home, gitea)
        for name in CONNECTORS:
            rig.cables[name] = [workspace.cable(address) for address in workspace.cluster.addresses]
            server = ",".join(cable.address for cable in rig.cables[name])
            rig.processes[name] = team.connector(name, server=server)
        keys = [team.hand_over(f"Ticket {number}") for number in range(tickets)]
        reviewer, calm = Reviewer(team, keys), threading.Event()

        def review():
            while not calm.wait(_SECONDS_BETWEEN_LOOKS):
                reviewer.look()

        (thread := threading.Thread(target=review)).start()
        try:
            harms.inflict(rig, faults, diary=harms.diary_in(folder))
        finally:
            calm.set()
            thread.join()
        deadline = time.monotonic() + LONGEST_OUTAGE
        while not reviewer.look() and time.monotonic() < deadline:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return [_outcome(team, key, reviewer.approved) for key in keys]


def _outcome(team, key, approved):
    project = team.project
    pulls = [pull for pull in project.pulls() if f"Closes #{key}\n" in pull["body"]]
    issues = [team.workspace.issue(each.id) for each in team.issues() if each.ticket.key == key]
    said = project.said_by_bot(key)
    for pull in pulls:
        said += [
            *project.said_by_bot(pull["number"]),
            *(body for *_, body in project.replies(pull["number"])),
        ]
    thread = team.thread(key) if len(issues) == 1 else []
    feedback = [each.body for each in thread if "CI failed" in each.body or "Nearly." in each.body]
    return Outcome(project.ticket(key), issues, pulls, approved, list(map(mark_of, said)), feedback)


def the_forge_gets_one_of_each(outcomes):
    """Each ticket has one issue, one pull request, one merge of an approved commit, and no comment twice."""
    for each in outcomes:
        name = f"ticket {each.ticket['number']}"
        for what, counts in (("on the forge", Counter(each.marks)), ("in Taskyard", Counter(each.feedback))):
            yield from (f"{name} has {n} times {text[:40]!r} {what}" for text, n in counts.items() if n > 1)
        if (len(each.issues), len(each.pulls)) != (1, 1):
            yield f"{name} has {len(each.issues)} issues and {len(each.pulls)} pull requests"
        elif not each.pulls[0]["merged"]:
            yield f"{name} is not merged: {each.issues[0].standing.message}"
        elif each.pulls[0]["head"]["sha"] not in each.approved:
            yield f"{name} was merged at a commit that nobody approved"
        elif (each.issues[0].status, each.ticket["state"]) != (ISSUE_STATUS_COMPLETED, "closed"):
            yield f"{name} is merged, but it is open or its issue is not completed"
