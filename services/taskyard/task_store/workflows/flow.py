"""Running a workflow: planning its steps, starting those that are ready, and ending the issue.

Nothing here reads all of an issue's steps, so a step costs the same in a large graph as in a small one.
"""

from taskyard.core import issues, prompts, references, times, workflows
from taskyard.core import steps as rules
from taskyard.core.steps import AfterFailure, Event
from taskyard.task_store.access import agents, repositories
from taskyard.task_store.access.tables import AGENTS
from taskyard.task_store.calls import lookup
from taskyard.task_store.db.transaction import Tx
from taskyard.task_store.issues import status, work
from taskyard.task_store.issues.tables import ISSUES
from taskyard.task_store.queue.tables import TASKS
from taskyard.task_store.queue.tasks import lifecycle
from taskyard.task_store.threads import inbox, questions
from taskyard.task_store.workflows.tables import STEPS, WORKFLOWS, step_id
from taskyard.v1 import task_pb2
from taskyard.v1.issue_pb2 import Issue, Plan
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task
from taskyard.v1.workflow_pb2 import Workflow, WorkflowProblem


def problems_of(tx: Tx, workflow: Workflow) -> list[WorkflowProblem]:
    """Normalise a workflow in place, and list all that is wrong with it."""
    known = [agent.name for agent in tx[AGENTS].by(workspace_id=workflow.workspace_id)]
    accepted = [*references.known_missing(workflow, "agent"), *known]
    return workflows.normalise(workflow, {name.lower(): name for name in accepted})


def steps_in(tx: Tx, issue: Issue, *statuses: int) -> list[Step]:
    """The steps of an issue that have one of these statuses."""
    return tx[STEPS].where(STEPS.c.issue_id == issue.id, STEPS.c.status.in_(statuses))


def waits_for_retry(tx: Tx, issue: Issue) -> bool:
    """Whether one of the issue's steps will be retried by the clock."""
    return tx[STEPS].exists(STEPS.c.due.is_not(None), STEPS.c.issue_id == issue.id)


def start(tx: Tx, issue: Issue) -> None:
    """Copy an issue's workflow into steps and run them. A missing or invalid workflow stops the issue."""
    stored = lookup.by_name(tx[WORKFLOWS], issue.workspace_id, issue.workflow)
    if not stored:
        missing = (
            f"There is no workflow {issue.workflow!r}." if issue.workflow else "The issue has no workflow."
        )
        return stop(tx, issue, missing)
    workflow = Workflow.FromString(stored.SerializeToString())
    if problems := problems_of(tx, workflow):
        return stop(tx, issue, f"The workflow {workflow.name} is not valid. {problems[0].message}")
    steps = rules.plan(workflow)
    leaves = [step.node for step in steps if not step.needed_by]
    issue.plan.CopyFrom(
        Plan(
            max_parallel=workflow.max_parallel or 1,
            approval=workflow.approval,
            approvers=workflow.approvers,
            exclude_author=workflow.exclude_author,
            leaves=leaves,
        )
    )
    status.move(tx, issue, issues.PLANNED)
    for step in steps:
        step.id, step.workspace_id, step.issue_id = step_id(issue.id, step.node), issue.workspace_id, issue.id
        tx[STEPS].add(step)
    return go_on(tx, issue)


def go_on(tx: Tx, issue: Issue) -> None:
    """Put an issue in progress, and start its steps that are ready."""
    if issue.status != issues.IN_PROGRESS:
        status.move(tx, issue, issues.IN_PROGRESS)
    advance(tx, issue)


def stop(tx: Tx, issue: Issue, why: str, *, tell: bool = True) -> None:
    """Leave the issue in error until a person resumes it."""
    told = issue.status == issues.ERROR and issue.retry_paused and issue.error_message == why
    issue.retry_paused = True
    issue.ClearField("retry_time")
    status.move(tx, issue, issues.ERROR, why)
    if tell and not told:
        title = f"Issue {issue.number} has stopped: {issue.title}"
        inbox.tell(tx, inbox.FAILURE, issue, title=title, message=why, remedy=issues.way_on(issue))


def fail(tx: Tx, issue: Issue, why: str, follows: AfterFailure, first_pause: int) -> None:
    """Put the issue in error, to be retried on a later tick if its counter allows."""
    pause = rules.issue_backoff(issue, first_pause)
    if follows is AfterFailure.STOP or pause is None or issue.retry_paused:
        return stop(tx, issue, why)
    if not issue.HasField("retry_time"):
        issue.retry_time.CopyFrom(times.timestamp(tx.now + pause))
        tx.wake_clock(tx.now + pause)
    return status.move(tx, issue, issues.ERROR, why)


def move(tx: Tx, step: Step, event: Event, why: str = "") -> None:
    """Give a step the status that an event leads to."""
    was, step.status = step.status, rules.next_status(step, event)
    if was in rules.IN_REVIEW and step.status not in rules.IN_REVIEW:
        inbox.dealt_with(tx, subject_id=step.id)
    step.awaits_answer = event is Event.ASK
    if event in rules.ENDS_QUESTIONS:
        asked = questions.still_open(tx, step.issue_id)
        questions.close(tx, (each for each in asked if tx[TASKS][each.author.task_id].step_id == step.id))
    if event is not Event.BACK_OFF:
        step.ClearField("retry_time")
    (tx[STEPS].updated if was == step.status else tx[STEPS].moved)(step, why)
    if step.status == rules.DONE:
        for dependent in tx[STEPS].load(step_id(step.issue_id, node) for node in step.needed_by):
            dependent.waiting_for.remove(step.node)
            tx[STEPS].save(dependent)


def stop_tasks(tx: Tx, step: Step, why: str) -> None:
    """Cancel a step's unfinished task, and that of its reviewer."""
    for task in tx[TASKS].load([step.task_id, step.review_task_id]):
        if not task.HasField("end_time"):
            lifecycle.withdraw(tx, task, why)
    step.ClearField("review_task_id")
    tx[STEPS].save(step)


def stop_merge(tx: Tx, issue: Issue, why: str) -> None:
    """Cancel the merge of an issue's last steps, or forget it if it has ended, so that it is done anew."""
    merge = tx[TASKS].get(issue.plan.merge_task_id)
    if merge and not merge.HasField("end_time"):
        lifecycle.withdraw(tx, merge, why)
    issue.plan.ClearField("merge_task_id")
    tx[ISSUES].save(issue)


def task_for(
    issue: Issue, step: Step, agent: str, source: task_pb2.TaskSource.ValueType, prompt: str
) -> Task:
    """A task that does or reviews a step, not yet queued."""
    task = work.task_for(issue, agent, source)
    task.step_id, task.node, task.prompt = step.id, step.node, prompt
    task.title, task.autopilot_run_id = f"{issue.title} ({step.node})", issue.autopilot_run_id
    return task


def advance(tx: Tx, issue: Issue) -> None:
    """Start what is ready. With nothing left to start or to wait for, end the issue."""
    if issue.status != issues.IN_PROGRESS:
        return
    under_way = steps_in(tx, issue, *rules.WORKING, *rules.IN_REVIEW)
    c = STEPS.c
    places = rules.free_places(issue, under_way)
    ready = tx[STEPS].where(c.ready_in == issue.id, order=[c.position], limit=places) if places else []
    for step in ready:
        if issue.status == issues.IN_PROGRESS:
            launch(tx, issue, step)
    if under_way or ready or waits_for_retry(tx, issue):
        return
    if stopped := steps_in(tx, issue, *rules.STOPPED):  # A person retried only some of the stopped steps.
        stop(tx, issue, f"Step {stopped[0].node} has not run to its end. {stopped[0].error_message}".strip())
    elif not issue.plan.merge_task_id:
        _gather_leaves(tx, issue)


def launch(tx: Tx, issue: Issue, step: Step) -> None:
    """Queue the task of a step that is ready. Its earlier check and verdict lapse."""
    if not (agent := agents.CATALOG.named(tx, issue.workspace_id, step.agent)):
        step.error_message = f"The agent {step.agent} no longer exists."
        move(tx, step, Event.FAIL, step.error_message)
        return stop(tx, issue, f"Step {step.node} failed: {step.error_message}")
    task = task_for(issue, step, agent.name, task_pb2.TASK_SOURCE_STEP, prompts.step_prompt(step))
    step.task_id = lifecycle.queue(tx, task, new_line=not step.task_id).id
    for lapsed in ("verdict", "check_result", "commit"):
        step.ClearField(lapsed)
    return move(tx, step, Event.START_AGAIN if step.error_message else Event.START)


def _gather_leaves(tx: Tx, issue: Issue) -> None:
    leaves = tx[STEPS].load(step_id(issue.id, node) for node in issue.plan.leaves)
    results = tx[TASKS].load([*(leaf.task_id for leaf in leaves), *issue.plan.taken_task_ids])
    distinct = list({task.work.commit: task for task in results if issues.adds_to_base(task.work)}.values())
    # Where there are several last steps, only the merge task publishes. So it runs even if just one has work.
    settings = (repositories.with_settings(tx, issue.workspace_id, ref) for ref in issue.repositories)
    to_publish = len(results) > 1 and distinct and any(repo.push or repo.pull_request for repo in settings)
    if len(distinct) <= 1 and not to_publish:
        return finish(tx, issue, (distinct or results)[-1])
    if not (agent := agents.CATALOG.named(tx, issue.workspace_id, leaves[-1].agent)):
        return stop(
            tx, issue, f"The agent {leaves[-1].agent}, which merges the last steps, no longer exists."
        )
    task = work.task_for(issue, agent.name, task_pb2.TASK_SOURCE_MERGE)
    task.prompt, task.autopilot_run_id = prompts.MERGE_PROMPT, issue.autopilot_run_id
    issue.plan.merge_task_id = lifecycle.queue(tx, task).id
    return tx[ISSUES].updated(issue)


def finish(tx: Tx, issue: Issue, last: Task) -> None:
    """End a workflow with the work of its last task: complete the issue, or ask for approval."""
    if last.HasField("work"):
        issue.work.CopyFrom(last.work)
    if issue.plan.approval:
        status.await_review(tx, issue, "Every step is done.")
    else:
        status.move(tx, issue, issues.COMPLETED)
