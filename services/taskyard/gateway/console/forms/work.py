"""The forms of issues, chats, autopilots and workflows."""

from collections.abc import Mapping

from taskyard.gateway.console.forms.model import Field, Form, Section, caps, name
from taskyard.v1.autopilot_pb2 import Autopilot
from taskyard.v1.chat_pb2 import Chat
from taskyard.v1.issue_pb2 import Issue
from taskyard.v1.workflow_pb2 import Node, Workflow

_MODES = {"AUTOPILOT_MODE_ISSUE": "An issue", "AUTOPILOT_MODE_RUN": "Just a task"}
_OVERLAPS = {
    "AUTOPILOT_OVERLAP_SKIP": "Skip the new one",
    "AUTOPILOT_OVERLAP_QUEUE": "Queue the new one",
    "AUTOPILOT_OVERLAP_ALLOW": "Start the new one too",
}
_PRIORITY = Field("priority", "Priority", "0", "From -100 to 100; higher goes first.")
_REPOSITORY_HINT = "A name, URL or path; several go on lines of their own."


def _first_agent(names: Mapping[str, list[str]]) -> dict[str, str]:
    return {"agent": next(iter(names["agent"]), "")}


def _overlap(autopilot: Autopilot) -> str:
    return "AUTOPILOT_OVERLAP_ALLOW" if autopilot.allow_overlap else "AUTOPILOT_OVERLAP_SKIP"


ISSUE = Form(
    Issue,
    (
        Field("title", "Title", required=True, wide=True),
        Field("description", "Description", lines=6),
        Field("owner", "Owner", "Everyone", names="person"),
        _PRIORITY,
        Field("labels", "Labels", hint="One on each line."),
    ),
    (
        Section(
            "Check and retries",
            (
                Field("check", "Check", "The repository's", "The work must pass this shell script.", lines=1),
                Field("max_fixes", "Tries to fix a failure", "The repository's, or 3"),
                Field("max_retries", "Retries of its workflow", "3"),
            ),
        ),
        Section(
            "Dependencies",
            (
                Field(
                    "after",
                    "Comes after",
                    "#12, #15",
                    "It waits for these issues, and starts from their work.",
                ),
                Field("stack", "Start as soon as their work waits for review"),
                Field("parent", "Sub-issue of", "An issue's number"),
            ),
        ),
        Section("Caps", caps("budget", "in all", "Tasks")),
        Section("Followers", (Field("followers", "Who else gets its inbox items", names="person"),)),
        Section(
            "Workflow and repositories",
            (
                Field("workflow", "Workflow", "None", names="workflow"),
                Field("repositories", "Repositories", "A scratch folder", _REPOSITORY_HINT),
            ),
            "These can change until work has begun.",
        ),
    ),
)

CHAT = Form(
    Chat,
    (
        name("release-planning"),
        Field("agent", "Who answers", "Whoever is mentioned (a channel)", names="agent"),
        Field("topic", "Topic", "Optional. Agents are told.", lines=1),
        Field("repositories", "Repository", "Optional", _REPOSITORY_HINT, fixed=True),
    ),
    initial=_first_agent,
    then="/chats/{chat.name}",
)

AUTOPILOT = Form(
    Autopilot,
    (
        name("nightly-triage"),
        Field("mode", "Each firing makes", choices=_MODES, default=lambda autopilot: "AUTOPILOT_MODE_ISSUE"),
        Field("prompt", "Prompt", lines=4, required=True),
        Field("agent", "Agent", "None", names="agent", excludes="workflow"),
        Field("workflow", "Or a workflow", "None", names="workflow", excludes="agent"),
        Field("cron", "Schedule (cron)", "0 9 * * 1-5"),
        Field("timezone", "Time zone", "UTC"),
        Field("overlap", "While an earlier firing is active", choices=_OVERLAPS, default=_overlap),
        _PRIORITY,
        Field("repositories", "Repository", "Optional", _REPOSITORY_HINT),
        Field("paused", "Paused: neither its times nor its webhook fire"),
    ),
    (
        Section(
            "Caps",
            (*caps("firing_budget", "a firing"), *caps("daily_budget", "a day", "Firings")),
            "A day is a UTC day.",
            folded=False,
        ),
        Section(
            "Webhook",
            (Field("events", "Events that fire it", "All", "One on each line: push, issues.opened"),),
        ),
    ),
    initial=_first_agent,
    then="/autopilots/{autopilot.name}",
)

FORMS = (ISSUE, CHAT, AUTOPILOT)

# A workflow has an editor of its own, which draws these beside its graph.
WORKFLOW = Form(
    Workflow,
    (
        Field("name", "Name", "feature", fixed=True),
        Field("max_parallel", "Steps at a time", "1"),
        Field("description", "Description", lines=1),
        Field("approval", "A person approves the finished issue"),
    ),
    (
        Section(
            "Who may approve",
            (
                Field("approvers", "Only these people", hint="Anyone, if none is ticked.", names="person"),
                Field("exclude_author", "Not whoever filed the issue"),
            ),
        ),
    ),
)
NODE = Form(
    Node,
    (
        Field("id", "ID"),
        Field("agent", "Agent", names="agent"),
        Field("prompt", "Prompt", "Its own instructions, beside the issue", lines=3),
        Field("check", "Check", "make test", lines=1),
        Field("max_retries", "Retries", "3"),
        Field("timeout", "Timeout", "Such as 30m"),
    ),
)
REVIEW = Form(
    Node,
    (
        Field("review.prompt", "What to look for", lines=2),
        Field("review.max_reviews", "Rejections before a person takes over", "3", wide=True),
        Field("review.people", "People who may approve", hint="Anyone, if none is ticked.", names="person"),
        Field("review.exclude_author", "Whoever filed the issue may not approve"),
    ),
)
