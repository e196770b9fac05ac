"""Builds what a runtime is sent for an attempt: the agent, the prompts, the files and a token."""

from taskyard.core import accounts
from taskyard.internal.v1.records_pb2 import Claim, WorkLine
from taskyard.task_store.access import repositories
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.queue import claims, traces
from taskyard.task_store.queue.dispatch import inputs
from taskyard.task_store.queue.sources import Terms, source_of
from taskyard.task_store.queue.tables import LINES, PRESENCES, TASKS
from taskyard.task_store.queue.tasks import checkpoints, logs, messages
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.runtime_stream_pb2 import Assignment, Assignments, AttachResponse, Files
from taskyard.v1.task_pb2 import Task


def message(tx: Tx, task: Task, claim: Claim, agent: Agent) -> AttachResponse:
    """The assignment of a task's latest attempt. Each call makes a new token for it."""
    line, source = tx[LINES][task.line_id], source_of(tx, task)
    terms = source.terms(tx, task)
    assignment = Assignment(
        attempt=claim.attempt,
        agent=agent,
        title=task.title,
        prompt=source.prompt(tx, task) + _account(tx, task),
        token=claims.issue_token(tx, claim),
        issue_id=task.issue_id,
        chat_id=task.chat_id,
        files=_files(tx, task, line, claim, terms),
        check=terms.check,
        attachments=source.attachments(tx, task),
        stall_timeout=tx[PRESENCES][claim.runtime_id].timings.stall_timeout,
        traceparent=traces.span_of_attempt(task),
    )
    if len(task.attempts) > 1:
        assignment.notices.append(
            f"Attempt {len(task.attempts) - 1} ended: {task.attempts[-2].failure_message}"
        )
    if task.attempts[-1].fallback:
        assignment.notices.append(f"{task.agent} is out of quota, so its fallback {agent.name} runs this.")
    if line.session_id and line.provider == agent.provider:
        assignment.session_id, assignment.resume_prompt = (
            line.session_id,
            source.resume_prompt(tx, task, line),
        )
    elif line.session_id:
        assignment.notices.append(f"The agent now uses {agent.provider}, so this is a fresh session.")
    elif line.session_notice:
        assignment.notices.append(line.session_notice)
    messages.hand_over(tx, task, assignment)
    return AttachResponse(assignments=Assignments(assignments=[assignment]))


def _account(tx: Tx, task: Task) -> str:
    """What follows the prompt if another agent has worked on this very task, before or as a fallback."""
    fallback = task.attempts[-1].fallback
    if not any(each.fallback != fallback and each.HasField("start_time") for each in task.attempts):
        return ""
    return f"\n\n{accounts.of_work(logs.latest(tx, task.id))}"


def _files(tx: Tx, task: Task, line: WorkLine, claim: Claim, terms: Terms) -> Files:
    files = Files(
        line_id=line.id,
        branch=line.branch,
        repositories=[repositories.with_settings(tx, task.workspace_id, ref) for ref in task.repositories],
        continue_local=line.runtime_id == claim.runtime_id,
        checkpoints=checkpoints.best_of_line(tx, line.id) if line.has_checkpoints else [],
        inputs=[before.work for before in inputs.tasks_before(tx, task) if before.HasField("work")],
        merge_only=terms.merge_only,
        review_only=terms.review_only,
        foundations=inputs.foundations(tx, task),
        start_commits={ref.name: ref.start_commit for ref in task.repositories if ref.start_commit},
    )
    if not terms.review_only and (earlier := tx[TASKS].get(line.work_task_id)):
        files.earlier_work.CopyFrom(earlier.work)
    for wanted in () if terms.publishes else files.repositories:
        wanted.push = wanted.pull_request = False
    # The lists of changed files are for people, and would make the assignment of a wide merge too large.
    others = [each.work for each in files.checkpoints]
    others += [work for each in files.foundations for work in (each.work, each.replaced)]
    for work in (files.earlier_work, *files.inputs, *others):
        for repository in work.repositories:
            repository.task_changes.ClearField("files")
            repository.total_changes.ClearField("files")
    return files
