"""The one mapping between rows and messages: each kind of record, and the columns derived from it."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

from google.protobuf.timestamp_pb2 import Timestamp
from sqlalchemy import Table

from taskyard.core import steps as step_rules
from taskyard.core import tasks as task_rules
from taskyard.core.times import micros
from taskyard.internal.v1.records_pb2 import Claim, Credential, Line, Link, Receipt, Spending, Upload, Webhook
from taskyard.task_store.db import schema
from taskyard.v1 import autopilot_pb2, comment_pb2, common_pb2, runtime_pb2
from taskyard.v1 import event_pb2 as event
from taskyard.v1.agent_pb2 import Agent
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.inbox_pb2 import InboxItem
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.repository_pb2 import Repository
from taskyard.v1.step_pb2 import Step
from taskyard.v1.task_pb2 import Task
from taskyard.v1.workflow_pb2 import Workflow
from taskyard.v1.workspace_pb2 import Workspace

SEARCHED_CHARACTERS = 2000


class Record(Protocol):
    id: str

    @property
    def create_time(self) -> Timestamp: ...
    def SerializeToString(self) -> bytes: ...
    @classmethod
    def FromString(cls, data: bytes, /) -> Self: ...


R = TypeVar("R", bound=Record)
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    table: Table
    message: type[R]
    columns: Callable[[R], Row]
    event_kind: event.RecordKind.ValueType = event.RECORD_KIND_UNSPECIFIED  # private records have no events

    def row(self, record: R) -> Row:
        return {
            "id": record.id,
            "workspace_id": getattr(record, "workspace_id", ""),
            "created": micros(record.create_time),
            "body": record.SerializeToString(),
            **self.columns(record),
        }


def folded(text: str) -> str:
    """Text as columns hold it: in one letter case, and without the NUL that PostgreSQL refuses."""
    return text.casefold().replace("\0", "")


def route(task: Task) -> str:
    """All that a queued task asks of a runtime. When a route is blocked, dispatch skips its tasks unread."""
    hosts = sorted({repository.host for repository in task.repositories if repository.host})
    return json.dumps([task.workspace_id, task.agent, hosts, bool(task.repositories), not task.attempts])


@functools.lru_cache(1024)
def route_needs(key: str) -> tuple[str, str, list[str], bool, bool]:
    """A route's workspace, agent, hosts, and whether its tasks have repositories and are new."""
    return tuple(json.loads(key))


def step_id(issue_id: str, node: str) -> str:
    return f"{issue_id}-{node.lower()}"


def _task(task: Task) -> Row:
    return {
        "agent": folded(task.agent),
        "status": task.status,
        "source": task.source,
        "issue_id": task.issue_id or None,
        "chat_id": task.chat_id or None,
        "step_id": task.step_id or None,
        "chain_id": task.chain_id or None,
        "lane": task_rules.lane(task) if task.issue_id or task.chat_id else None,
        "route": route(task) if task.status == task_rules.QUEUED else None,
        "rank": -task.priority,
        "search": folded(f"{task.title}\n{task.prompt[:SEARCHED_CHARACTERS]}"),
    }


def _issue(issue: Issue) -> Row:
    return {
        "number": issue.number,
        "status": issue.status,
        "assignee": folded(issue.assignee),
        "workflow": folded(issue.workflow),
        "author_kind": issue.author.kind,
        "due": micros(issue.retry_time) or None,
        "search": folded(f"{issue.title}\n{issue.description[:SEARCHED_CHARACTERS]}"),
    }


def _step(step: Step) -> Row:
    return {
        "issue_id": step.issue_id,
        "position": step.position,
        "status": step.status,
        "ready_in": step.issue_id if step_rules.is_ready(step) else None,
        "due": micros(step.retry_time) or None,
    }


def _comment(comment: comment_pb2.Comment) -> Row:
    thread_id = comment.issue_id or comment.chat_id
    return {
        "thread_id": thread_id,
        "agent": comment.author.name if comment.author.kind == common_pb2.AUTHOR_KIND_AGENT else "",
        "asked_by": comment.author.task_id if comment.kind == comment_pb2.COMMENT_KIND_QUESTION else None,
        "open_in": thread_id if comment.awaits_answer else None,
    }


def _runtime(runtime: runtime_pb2.Runtime) -> Row:
    return {
        "name": folded(runtime.name),
        "online_in": runtime.workspace_id if runtime.status == runtime_pb2.RUNTIME_STATUS_ONLINE else None,
        "due": min(filter(None, (micros(hold.until_time) for hold in runtime.quota_holds)), default=None),
    }


def _link(link: Link) -> Row:
    return {
        "heard": micros(link.heartbeat_time) if link.online else None,
        "left_at": None if link.online else micros(link.heartbeat_time),
        "online_in": link.workspace_id if link.online else None,
    }


def _line(line: Line) -> Row:
    return {
        "awaited_in": line.issue_id if line.awaits_late_result and line.issue_id else None,
        "tied_to": line.runtime_id if line.unsaved_message else None,
    }


def _claim(claim: Claim) -> Row:
    return {
        "runtime_id": claim.runtime_id,
        "task_id": claim.attempt.task_id,
        "due": micros(claim.deadline_time) or None,
    }


def _autopilot(autopilot: autopilot_pb2.Autopilot) -> Row:
    return {**_name(autopilot), "due": micros(autopilot.next_times[0]) if autopilot.next_times else None}


def _run(run: autopilot_pb2.AutopilotRun) -> Row:
    return {
        "autopilot_id": run.autopilot_id,
        "active_for": run.autopilot_id if run.status == autopilot_pb2.AUTOPILOT_RUN_STATUS_ACTIVE else None,
        "delivery_id": run.delivery_id or None,
        "issue_id": run.issue_id or None,
    }


def _inbox_item(item: InboxItem) -> Row:
    return {
        "kind": item.kind,
        "subject_id": item.subject_id,
        "issue_id": item.issue_id or None,
        "unread_in": None if item.read else item.workspace_id,
    }


def _upload(upload: Upload) -> Row:
    checkpoint = upload.checkpoint
    return {
        "checkpoint_id": checkpoint.id if upload.complete else None,
        "task_id": checkpoint.attempt.task_id if upload.complete else None,
        "line_id": checkpoint.line_id if upload.complete else None,
        "attempt_time": micros(checkpoint.attempt_time),
    }


def _name(record: Workspace | Agent | Repository | Chat | Workflow | autopilot_pb2.Autopilot) -> Row:
    return {"name": folded(record.name)}


WORKSPACES = Kind(schema.workspaces, Workspace, _name, event.RECORD_KIND_WORKSPACE)
AGENTS = Kind(schema.agents, Agent, _name, event.RECORD_KIND_AGENT)
REPOSITORIES = Kind(
    schema.repositories, Repository, lambda r: {**_name(r), "url": r.url}, event.RECORD_KIND_REPOSITORY
)
CHATS = Kind(schema.chats, Chat, _name, event.RECORD_KIND_CHAT)
WORKFLOWS = Kind(schema.workflows, Workflow, _name, event.RECORD_KIND_WORKFLOW)
AUTOPILOTS = Kind(schema.autopilots, autopilot_pb2.Autopilot, _autopilot, event.RECORD_KIND_AUTOPILOT)
RUNS = Kind(schema.runs, autopilot_pb2.AutopilotRun, _run, event.RECORD_KIND_AUTOPILOT_RUN)
RUNTIMES = Kind(schema.runtimes, runtime_pb2.Runtime, _runtime, event.RECORD_KIND_RUNTIME)
TASKS = Kind(schema.tasks, Task, _task, event.RECORD_KIND_TASK)
ISSUES = Kind(schema.issues, Issue, _issue, event.RECORD_KIND_ISSUE)
STEPS = Kind(schema.steps, Step, _step, event.RECORD_KIND_STEP)
COMMENTS = Kind(schema.comments, comment_pb2.Comment, _comment, event.RECORD_KIND_COMMENT)
INBOX = Kind(schema.inbox, InboxItem, _inbox_item, event.RECORD_KIND_INBOX_ITEM)

CREDENTIALS = Kind(
    schema.credentials, Credential, lambda c: {"token_id": c.token.id, "name": folded(c.token.name)}
)
WEBHOOKS = Kind(schema.webhooks, Webhook, lambda hook: {"autopilot_id": hook.autopilot_id})
RECEIPTS = Kind(schema.receipts, Receipt, lambda _: {})
LINKS = Kind(schema.links, Link, _link)
LINES = Kind(schema.lines, Line, _line)
CLAIMS = Kind(schema.claims, Claim, _claim)
UPLOADS = Kind(schema.uploads, Upload, _upload)
SPENDING = Kind(
    schema.spending,
    Spending,
    lambda s: {"day": s.day, "agent": folded(s.agent), "issue_number": s.issue_number},
)
