"""How links follow their issues and repositories, and how issues show their links."""

from taskyard.core import issues as rules
from taskyard.core import tasks, times
from taskyard.core.forges.pulls import OPEN
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.access.facts import RepositoryChanged
from taskyard.task_store.access.tables import REPOSITORIES
from taskyard.task_store.calls import checks
from taskyard.task_store.db.kinds import folded
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.forges.tables import LINKS
from taskyard.task_store.issues import branches
from taskyard.task_store.issues.facts import IssueMoved
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.facts import TaskEnded
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks.queries import open_tasks
from taskyard.task_store.workflows import templates
from taskyard.task_store.workflows.tables import STEPS, step_id
from taskyard.v1 import forge_link_pb2 as pb
from taskyard.v1.forge_pb2 import ForgeProblem
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.task_pb2 import Task


def intake_problem(tx: Tx, repository: Repository) -> ForgeProblem | None:
    """Why the repository can take in no ticket, if that is because its agent or workflow does not exist."""
    intake = repository.intake
    for noun, catalog in (("agent", agents.CATALOG), ("workflow", templates.CATALOG)):
        if (name := getattr(intake, noun)) and not catalog.named(tx, repository.workspace_id, name):
            return ForgeProblem(
                reason="BAD_INTAKE",
                repository=repository.name,
                message=f"Its `intake` names the {noun} {name}, which does not exist.",
                remedy=f"Create that {noun}, or name another. Tickets wait until then.",
            )
    return None


def new_link(
    tx: Tx, issue: Issue, repository: Repository, ticket: pb.LinkedTicket | None = None
) -> pb.ForgeLink:
    """Tie an issue to a repository's forge."""
    link = pb.ForgeLink(workspace_id=issue.workspace_id, issue_id=issue.id, ticket=ticket)
    link.forge, link.repository = repository.forge, repository.name
    return tx[LINKS].add(link)


def save(tx: Tx, link: pb.ForgeLink, issue: Issue) -> None:
    """Store a changed link, and show its ticket and its pull request on its issue."""
    link.revision += 1
    tx[LINKS].save(link)
    pulls = {each.repository: each for each in issue.pull_requests}
    if link.HasField("pull_request"):
        pulls[link.repository] = link.pull_request
    shown = Issue(pull_requests=pulls.values())
    if ticket := next((each.ticket for each in (link, issue) if each.HasField("ticket")), None):
        shown.ticket.CopyFrom(ticket)
    if (shown.ticket, shown.pull_requests) != (issue.ticket, issue.pull_requests):
        checks.copy_fields(shown, issue, ["ticket", "pull_requests"])
        tx[ISSUES].updated(issue)


def task_ended(tx: Tx, fact: TaskEnded) -> None:
    """Note what an issue's assignee has pushed."""
    task = fact.task
    if task.status != tasks.COMPLETED or task.source in tasks.WORKFLOW_SOURCES:
        return
    if (issue := tx[ISSUES].get(task.issue_id)) and rules.is_assignees(issue, task):
        _note_run(tx, issue, task, task.agent, [branches.answerer(tx, task).id])


def issue_moved(tx: Tx, fact: IssueMoved) -> None:
    """Have the connector look at an issue's links again, and note what a finished workflow has pushed."""
    issue = fact.issue
    if not issue.repositories:
        return
    for link in tx[LINKS].by(issue_id=issue.id):
        link.at_rest = False
        save(tx, link, issue)
    is_finished = issue.HasField("plan") and issue.status in (rules.REVIEW_PENDING, rules.COMPLETED)
    if is_finished and (last := tx[TASKS].get(issue.work.task_id)):
        leaves = tx[STEPS].load(step_id(issue.id, node) for node in issue.plan.leaves)
        _note_run(tx, issue, last, issue.workflow, [step.task_id for step in leaves])


def _note_run(tx: Tx, issue: Issue, task: Task, agent: str, answer_task_ids: list[str]) -> None:
    refs = {ref.name: ref for ref in task.repositories}
    for share in (each for each in task.work.repositories if each.name in refs):
        settings = repositories.with_settings(tx, issue.workspace_id, refs[share.name])
        if not (share.pushed and settings.forge and settings.pull_request):
            continue
        repository = tx[REPOSITORIES][settings.id]
        link = tx[LINKS].first(issue_id=issue.id, repository=folded(repository.name))
        link = link or new_link(tx, issue, repository)
        if any(run.task_id == task.id for run in link.runs):
            continue
        run = link.runs.add(task_id=task.id, agent=agent, answer_task_ids=answer_task_ids)
        run.branch, run.base_branch, run.commit = share.branch, share.base_branch, share.head_commit
        run.end_time.CopyFrom(times.timestamp(tx.now))
        pull = link.pull_request
        if pull.state == OPEN and pull.head_commit != run.commit:  # A new commit voids the facts at once.
            pull.ClearField("evidence")
            pull.wait_message = f"It waits for the forge to show commit {run.commit[:8]}."
            pull.waits_for_person = False
        link.at_rest = False
        save(tx, link, issue)


def repository_changed(tx: Tx, fact: RepositoryChanged) -> None:
    """Take unfinished work along when a repository moves on its forge, so that it is still pushed."""
    before, repository = fact.before, fact.repository
    if before.url == repository.url or not repository.forge:
        return
    for link in tx[LINKS].by(
        limit=None, active_in=repository.workspace_id, repository=folded(repository.name)
    ):
        issue = tx[ISSUES][link.issue_id]
        for task in open_tasks(tx, issue_id=issue.id):
            _move(task, before.url, repository.url)
            tx[TASKS].updated(task)
        _move(issue, before.url, repository.url)
        tx[ISSUES].updated(issue)


def _move(record: Issue | Task, old_url: str, new_url: str) -> None:
    for ref in record.repositories:
        ref.url = new_url if ref.url == old_url else ref.url
