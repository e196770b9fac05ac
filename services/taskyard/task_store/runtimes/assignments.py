"""Builds what a runtime is sent for an attempt: the agent, the prompts, the files and a token."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, or_

from taskyard.core import prompts, times
from taskyard.internal.v1.records_pb2 import Claim, Line
from taskyard.task_store.api.callers import issue_attempt_token
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.runtimes import inputs
from taskyard.task_store.setup import repositories
from taskyard.task_store.tasks import checkpoints
from taskyard.v1 import task_pb2
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.comment_pb2 import Comment
from taskyard.v1.runtime_stream_pb2 import Assignment, Assignments, AttachResponse, Files
from taskyard.v1.task_pb2 import Task

_COMMENTS_PER_QUERY = 100


def message(tx: Tx, task: Task, claim: Claim, agent: Agent) -> AttachResponse:
    line = tx.lines[task.line_id]
    brief = prompts.Brief(
        task, tx.issues.get(task.issue_id), tx.chats.get(task.chat_id), inputs.step_tasks(tx, task)
    )
    assignment = Assignment(
        attempt=claim.attempt,
        agent=agent,
        title=task.title,
        prompt=prompts.whole_prompt(brief, _thread(tx, task)),
        token=issue_attempt_token(claim),
        issue_id=task.issue_id,
        chat_id=task.chat_id,
        files=_files(tx, task, line, claim),
        check=tx.steps[task.step_id].check if task.source == task_pb2.TASK_SOURCE_STEP else "",
        stall_timeout=tx.timings.stall_timeout,
    )
    tx.claims.save(claim)
    if len(task.attempts) > 1:
        assignment.notices.append(
            f"Attempt {len(task.attempts) - 1} ended: {task.attempts[-2].failure_message}"
        )
    if line.session_id and line.provider == agent.provider:
        assignment.session_id, assignment.resume_prompt = line.session_id, _resume_prompt(tx, brief, line)
    elif line.session_id:
        assignment.notices.append(f"The agent now uses {agent.provider}, so this is a fresh session.")
    elif line.session_notice:
        assignment.notices.append(line.session_notice)
    return AttachResponse(assignments=Assignments(assignments=[assignment]))


def _files(tx: Tx, task: Task, line: Line, claim: Claim) -> Files:
    files = Files(
        line_id=line.id,
        branch=line.branch,
        repositories=[repositories.with_settings(tx, task.workspace_id, ref) for ref in task.repositories],
        continue_local=line.runtime_id == claim.runtime_id,
        checkpoints=checkpoints.best_of_line(tx, line.id) if line.has_checkpoints else [],
        inputs=[before.work for before in inputs.tasks_before(tx, task) if before.HasField("work")],
        merge_only=task.source == task_pb2.TASK_SOURCE_MERGE,
        review_only=task.source == task_pb2.TASK_SOURCE_REVIEW,
    )
    if task.step_id and list(tx.issues[task.issue_id].plan.leaves) != [task.node]:
        for wanted in files.repositories:  # only the branch with all of a workflow's work leaves the runtime
            wanted.push = wanted.pull_request = False
    for work in (*files.inputs, *(checkpoint.work for checkpoint in files.checkpoints)):
        for repository in work.repositories:  # these lists are for people, and a wide join has many
            repository.task_changes.ClearField("files")
            repository.total_changes.ClearField("files")
    return files


def _resume_prompt(tx: Tx, brief: prompts.Brief, line: Line) -> str:
    task, c = brief.task, tx.comments.c
    # A session that this task began holds its whole prompt. An older one may have been saved before the task.
    began = next((a for a in task.attempts if a.session_id == line.session_id and not a.resumed), None)
    seen = times.micros(began.dispatch_time if began else line.seen_time)
    unseen = (
        c.created > seen
        if began
        else or_(c.created > seen, c.id.in_(task.comment_ids[-_COMMENTS_PER_QUERY:]))
    )
    return prompts.resume_prompt(
        brief,
        _thread(tx, task, unseen, c.agent != task.agent),
        interrupted=any(attempt.HasField("start_time") for attempt in task.attempts),
        knows_task=began is not None,
        knows_subject=began is not None or (bool(seen) and task.source != task_pb2.TASK_SOURCE_ASSIGNMENT),
    )


def _thread(tx: Tx, task: Task, *conditions: ColumnElement[bool]) -> prompts.Thread:
    if not (thread_id := task.issue_id or task.chat_id):
        return prompts.Thread()
    c = tx.comments.c
    count = tx.comments.count(c.thread_id == thread_id, *conditions)

    def newest_first() -> Iterator[Comment]:
        older: list[ColumnElement[bool]] = []
        for _ in range(0, count, _COMMENTS_PER_QUERY):
            batch = tx.comments.where(
                c.thread_id == thread_id,
                *conditions,
                *older,
                order=[c.created.desc()],
                limit=_COMMENTS_PER_QUERY,
            )
            yield from batch
            older = [c.created < times.micros(batch[-1].create_time)]

    return prompts.fit_thread(newest_first(), count)
