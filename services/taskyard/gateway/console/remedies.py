"""The button for each remedy that Taskyard advises. A remedy without one is shown as its command."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from taskyard.core.remedies import Remedy
from taskyard.v1.common_pb2 import Action
from taskyard.v1.status_pb2 import StatusEntry

Arguments = Mapping[str, str]


@dataclass(frozen=True)
class Button:
    """A call of `rpc` with `fields`, or else a link to `address`. `confirm` is a question to ask first."""

    rpc: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    address: str = ""
    confirm: str = ""


def _call(rpc: str, confirm: str = "", **fields: object) -> Callable[[Arguments], Button]:
    """A button whose request has the remedy's arguments, which are named as in the API, and these fields."""

    def button(arguments: Arguments) -> Button:
        return Button(rpc, {**arguments, **fields}, confirm=confirm)

    return button


def _link(template: str) -> Callable[[Arguments], Button]:
    return lambda given: Button(address=template.format_map({key: quote(given[key]) for key in given}))


def _update(kind: str, mask: str, **values: object) -> Callable[[Arguments], Button]:
    """A button that sets some fields of the record that the remedy's argument `kind` names."""
    rpc = f"{kind.title()}Service/Update{kind.title()}"
    return lambda arguments: Button(rpc, {kind: {"id": arguments[kind], **values}, "updateMask": mask})


def _raise_cap(kind: str, budget: str) -> Callable[[Arguments], Button]:
    def button(arguments: Arguments) -> Button:
        # An autopilot's remedy names its measure only as a flag, such as `--daily-cost`.
        measure, amount = arguments.get("measure") or arguments["flag"].split("-")[-1], arguments["amount"]
        name = "costUsd" if measure == "cost" else measure
        change = _update(kind, f"{budget}.{name}", **{budget: {name: amount}})(arguments)
        cap = f"${amount}" if measure == "cost" else f"{amount} {measure}"
        return Button(change.rpc, change.fields, confirm=f"Raise the cap to {cap}?")

    return button


def _for_task(rpc: str) -> Callable[[Arguments], Button]:
    return lambda arguments: Button(rpc, {"issue": arguments["issue"], "taskId": arguments["task"]})


def _comment(thread: str) -> Callable[[Arguments], Button]:
    rpc = "CommentService/CreateComment"
    return lambda arguments: Button(rpc, {thread: arguments[thread], "body": arguments["text"]})


def _mark_read(arguments: Arguments) -> Button:
    return Button("InboxService/MarkInboxItems", {"items": [arguments["item"]]})


_BUTTONS: dict[Remedy, Callable[[Arguments], Button]] = {
    Remedy.APPROVE_ISSUE: _call("IssueService/ApproveIssue"),
    Remedy.APPROVE_STEP: _call("StepService/ReviewStep", decision="DECISION_APPROVE"),
    Remedy.RETRY_STEP: _call("StepService/RetryStep"),
    Remedy.RESUME_ISSUE: _call("IssueService/ResumeIssue"),
    Remedy.CONTINUE_ISSUE: _call("IssueService/ContinueIssue"),
    Remedy.CONTINUE_OVER_CAP: _call("IssueService/ContinueIssue", raiseCap=True),
    Remedy.CONTINUE_TASK: _for_task("IssueService/ContinueIssue"),
    Remedy.CANCEL_ISSUE: _call("IssueService/CancelIssue"),
    Remedy.START_ISSUE: _call("IssueService/StartIssue"),
    Remedy.TAKE_BRANCH: _for_task("IssueService/TakeIssueBranch"),
    Remedy.RESUME_TASK: _call("TaskService/ResumeTask"),
    Remedy.RESTART_CHAIN: _comment("issue"),
    Remedy.RESTART_CHAT_CHAIN: _comment("chat"),
    Remedy.READ_MENTION: _mark_read,
    Remedy.DISMISS_ITEM: _mark_read,
    Remedy.QUEUE_FIRINGS: _update("autopilot", "overlap", overlap="AUTOPILOT_OVERLAP_QUEUE"),
    Remedy.OVERLAP_FIRINGS: _update("autopilot", "overlap", overlap="AUTOPILOT_OVERLAP_ALLOW"),
    Remedy.RESUME_WORKSPACE: _update("workspace", "paused", paused=False),
    Remedy.RESUME_AGENT: _update("agent", "paused", paused=False),
    Remedy.RESUME_RUNTIME: _update("runtime", "paused", paused=False),
    Remedy.LIFT_HOLDS: _update("runtime", "quotaHolds,holds"),
    Remedy.RAISE_TASK_CAP: _raise_cap("agent", "taskBudget"),
    Remedy.RAISE_ISSUE_CAP: _raise_cap("issue", "budget"),
    Remedy.RAISE_AGENT_CAP: _raise_cap("agent", "dailyBudget"),
    Remedy.RAISE_WORKSPACE_CAP: _raise_cap("workspace", "dailyBudget"),
    Remedy.RAISE_AUTOPILOT_CAP: _raise_cap("autopilot", "dailyBudget"),
    Remedy.FORGET_RUNTIME: _call(
        "RuntimeService/DeleteRuntime",
        "Give this runtime up? Tasks that wait for it go on elsewhere, from their last checkpoint.",
    ),
    Remedy.READ_LOG: _link("/tasks/{task}"),
    Remedy.COMPARE_TRIES: _link("/issues/{issue}/compare"),
    Remedy.PICK_TRY: _link("/issues/{issue}/compare"),
    Remedy.ASSIGN_ISSUE: _link("/issues/{issue}"),
    Remedy.REQUEST_CHANGES: _link("/issues/{issue}/changes"),
    Remedy.SET_AUTOPILOT_AGENT: _link("/autopilots/{autopilot}"),
    Remedy.SET_AUTOPILOT_REPO: _link("/autopilots/{autopilot}"),
    Remedy.CREATE_AGENT: _link("/agents"),
    Remedy.NAME_MODEL: _link("/agents"),
    Remedy.CONFINE_AGENT: _link("/agents"),
}
_VERDICTS = (Remedy.APPROVE_ISSUE, Remedy.APPROVE_STEP)


def button_for(action: Action, commit: str | None = None) -> Button | None:
    """The button that applies a remedy, if it has one. A verdict has one only with the `commit` it covers."""
    remedy = Remedy.of(action)
    if remedy not in _BUTTONS:
        return None
    if remedy in _VERDICTS:
        return None if commit is None else _BUTTONS[remedy]({**action.arguments, "commit": commit})
    return _BUTTONS[remedy](action.arguments)


def review_page(action: Action) -> str:
    """Where to look at the work that a verdict is about; empty if the remedy is no verdict."""
    if Remedy.of(action) not in _VERDICTS:
        return ""
    issue, node = action.arguments["issue"], action.arguments.get("node")
    return f"/issues/{issue}?{urlencode({'step': node})}" if node else f"/issues/{issue}/changes"


def page_of_entry(entry: StatusEntry) -> str:
    """The page that shows what a line of the workspace's status is about."""
    if entry.issue_number:
        node = entry.standing.action.arguments.get("node")
        return f"/issues/{entry.issue_number}" + (f"?{urlencode({'step': node})}" if node else "")
    if entry.chat_id:
        return f"/chats/{entry.chat_id}"
    return f"/tasks/{entry.task_id}" if entry.task_id else "/inbox"
