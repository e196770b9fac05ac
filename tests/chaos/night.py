"""A run of its own: a graph of issues on three runtimes, and a reviewer who acts only when nothing moves."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from taskyard.client import paged
from taskyard.core import issues as statuses
from taskyard.v1 import event_pb2, issue_pb2, task_pb2, workspace_pb2
from tests.chaos import faults as harms
from tests.chaos.guards import Safeguard, copy_product
from tests.chaos.rig import LONGEST_OUTAGE, OFFLINE_AFTER, RUNTIMES, SCHEDULERS, STORES, open_rig

ISSUES = 15
MAX_OPEN_REVIEWS = 3
_AT_A_TIME = 3
_ROOTS = MAX_OPEN_REVIEWS + _AT_A_TIME  # Not all of these can start before the limit is reached.
_ISSUES_FOR_A_PROOF = _ROOTS + 1
_RUNTIMES = RUNTIMES[:3]
_SECONDS_BETWEEN_LOOKS = 0.3
_HELD = (task_pb2.WAIT_REASON_BLOCKED, task_pb2.WAIT_REASON_OPEN_REVIEWS)

# A run lasts a while, so that faults strike in the middle of it.
_SCRIPT = """
    session()
    note("found", sorted(path.stem for path in Path().glob("*.part")))
    write(f"{issue}.part", "Done.\\n")
    time.sleep(2)
    result("Done.")
"""

# Runtimes are idle most of the time, so their faults are aimed at issues that build on others.
_AIMED = (harms.wipe, harms.cut_power, harms.kill)
DECK = [
    *((harm, [(name,) for name in SCHEDULERS]) for harm in (harms.kill, harms.freeze)),
    *((harm, [(name,) for name in STORES]) for harm in (harms.kill, harms.reset_cables)),
    (harms.crash, [("database",)]),
]


@dataclass
class Night:
    """What became of the issues."""

    issues: dict = field(default_factory=dict)  # by number
    events: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    strikes: int = 0  # How many faults were aimed at a runtime.
    pauses: int = 0  # How often the reviewer found a new issue waiting for the reviews.

    def ancestors(self, issue):
        blockers = [self.issues[number] for number in issue.after]
        return {each.id for each in blockers}.union(*map(self.ancestors, blockers))


def _graph(chance, count, repository):
    """After the roots, each issue comes after up to three earlier ones, and every other one is stacked."""
    for number in range(1, count + 1):
        after = chance.sample(range(1, number), chance.randint(1, 3)) if number > _ROOTS else []
        issue = {"title": f"Part {number}", "assignee": "coder", "stack": number % 2 == 0}
        yield {
            "name": f"part-{number}",
            "after": [f"part-{each}" for each in after],
            "issue": issue | {"repositories": [repository]},
        }


def _review(workspace, night):
    """Continue what has failed, approve one issue if nothing else can move, and say if all are done."""
    calls = workspace.client.issues
    issues = list(paged(calls.ListIssues, issue_pb2.ListIssuesRequest()))[::-1]
    for issue in issues:
        if issue.status == statuses.TODO and issue.error_message:  # Faults took both of its attempts.
            calls.ContinueIssue(issue_pb2.ContinueIssueRequest(issue=issue.id))
    waits = [task.wait_reason for task in workspace.tasks() if not task.HasField("end_time")]
    in_review = [issue for issue in issues if issue.status == statuses.REVIEW_PENDING]
    if in_review and all(reason in _HELD for reason in waits):
        night.pauses += task_pb2.WAIT_REASON_OPEN_REVIEWS in waits
        calls.ApproveIssue(issue_pb2.ApproveIssueRequest(issue=in_review[0].id))
    return all(issue.status == statuses.COMPLETED for issue in issues)


def _strike(rig, night, diary):
    """Inflict the next aimed fault, if an issue that has blockers is running for the first time."""
    for task in rig.workspace.tasks() if night.strikes < len(_AIMED) else ():
        if task.status == task_pb2.TASK_STATUS_RUNNING and task.input_task_ids and len(task.attempts) == 1:
            target = (task.attempts[0].runtime_name,)
            harms.inflict(rig, [harms.Fault(0, _AIMED[night.strikes], target, OFFLINE_AFTER + 1)], diary)
            night.strikes += 1
            return


def run_trial(folder, chance, count, faults, env):
    """Return what became of `count` issues."""
    with open_rig(folder, env, sandbox=False) as rig:
        workspace, client, night = rig.workspace, rig.workspace.client, Night()
        for name in RUNTIMES[len(_RUNTIMES) :]:
            rig.processes[name].terminate()
        script = workspace.agent("coder", _SCRIPT, max_concurrent=_AT_A_TIME)
        # No branch is put in a bare repository, so work reaches another runtime only through the store.
        workspace.repository().git("clone", "--quiet", "--bare", ".", bare := workspace.folder / "app.git")
        limit = {"max_open_reviews": MAX_OPEN_REVIEWS}
        client.workspaces.UpdateWorkspace(workspace_pb2.UpdateWorkspaceRequest(workspace=limit))
        entries = _graph(chance, count, {"url": bare.as_uri()})
        client.issues.ImportIssues(issue_pb2.ImportIssuesRequest(entries=entries))

        with ThreadPoolExecutor() as pool:
            storm = pool.submit(harms.inflict, rig, faults, diary := harms.diary_in(folder))
            deadline = time.monotonic() + sum(fault.due for fault in faults[-1:]) + 2 * LONGEST_OUTAGE
            while not _review(workspace, night) and time.monotonic() < deadline:
                if faults:
                    _strike(rig, night, diary)
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            storm.result()
        night.issues = {number: workspace.issue(str(number)) for number in range(1, count + 1)}
        night.events = list(paged(client.events.ListEvents, event_pb2.ListEventsRequest(page_size=1000)))
        night.runs = script.runs
    return night


def _beginnings(night):
    """Each issue, with the statuses of all issues in the commit that first dispatched a task of it."""
    by_id, now = {issue.id: issue for issue in night.issues.values()}, {}
    for event in night.events:
        if event.kind == event_pb2.RECORD_KIND_ISSUE:
            now[event.record_id] = issue_pb2.IssueStatus.Value(event.status)
        elif event.status == "TASK_STATUS_DISPATCHED" and (issue := by_id.pop(event.issue_id, None)):
            yield issue, now


def each_issue_builds_on_its_blockers(night):
    """Every issue is completed, began after its blockers, found all their files, and shows only its own."""
    for issue, now in _beginnings(night):
        ready = (statuses.COMPLETED, *([statuses.REVIEW_PENDING] if issue.stack else []))
        early = [number for number in issue.after if now[night.issues[number].id] not in ready]
        yield from (f"issue {issue.number} began before issue {number} was ready" for number in early)
    for issue in night.issues.values():
        wanted = night.ancestors(issue)
        for run in (each for each in night.runs if each.env["TASKYARD_ISSUE"] == issue.id):
            if "found" in run.notes and (found := set(run.notes["found"]) - {issue.id}) != wanted:
                yield f"issue {issue.number} found the files of {len(found)} issues, and not of {len(wanted)}"
        shown = [file.path for each in issue.work.repositories for file in each.total_changes.files]
        if issue.status != statuses.COMPLETED:
            yield f"issue {issue.number} is not completed: {issue.standing.message}"
        elif shown != [f"{issue.id}.part"]:
            yield f"the diff of issue {issue.number} shows {len(shown)} files, and not just its own"


def new_issues_pause_at_the_limit(night):
    """No issue began while `max_open_reviews` waited for people, and some were seen to wait for that."""
    for issue, now in _beginnings(night):
        if (waiting := list(now.values()).count(statuses.REVIEW_PENDING)) >= MAX_OPEN_REVIEWS:
            yield f"issue {issue.number} began while {waiting} waited for review"
    if not night.pauses:
        yield "no issue was seen to wait for the reviews"


GUARDS = [
    Safeguard(
        each_issue_builds_on_its_blockers,
        "the blockers' work among a task's inputs",
        "services/taskyard/task_store/issues/foundations.py",
        "inputs.append(blocker.work.task_id)",
        "pass",
        None,
    ),
    Safeguard(
        new_issues_pause_at_the_limit,
        "the count of open reviews",
        "services/taskyard/task_store/issues/admission.py",
        "len(waiting) >= most",
        "False",
        None,
    ),
]


def verdicts(folder, seed):
    """By checker, the violations in a run under the whole deck of faults."""
    chance, began = random.Random(seed), time.monotonic()
    faults = harms.schedule(chance, len(DECK), 0, DECK)
    night = run_trial(folder / "night", chance, ISSUES, faults, copy_product(folder / "night" / "source"))
    took = time.monotonic() - began
    print(f"{ISSUES} issues, {len(night.runs)} runs and {night.pauses} pauses", end=" ")
    print(f"under {len(faults) + night.strikes} faults in {took:.0f} s")
    assert len(night.runs) > ISSUES, "No fault cut a run short, so this shows too little."
    return {guard.checker.__name__: list(guard.checker(night)) for guard in GUARDS}


def checkers_object(folder, seed):
    """Whether each checker objects in one small run without their guards. That needs no fault."""
    env = copy_product(source := folder / "night-proof" / "source")
    for guard in GUARDS:
        (source / guard.file).write_text(guard.source_without())
    night = run_trial(source.parent, random.Random(seed), _ISSUES_FOR_A_PROOF, [], env)
    violations = [next(guard.checker(night), None) for guard in GUARDS]
    for guard, violation in zip(GUARDS, violations, strict=True):
        outcome = f"objects: {violation}" if violation else "NOTICES NOTHING"
        print(f"Without {guard.what}, {guard.checker.__name__} {outcome}")
    return all(violations)
