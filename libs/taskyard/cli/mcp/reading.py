"""The MCP tools that only read, for people and agents alike."""

from itertools import islice
from typing import Annotated

from pydantic import Field

from taskyard.cli.mcp.tools import Answer, IssueKey, Limit, TaskKey, shown, tool
from taskyard.client import Client, paged
from taskyard.client.fields import fill
from taskyard.core.errors import InvalidArgument
from taskyard.v1.agent_pb2 import ListAgentsRequest
from taskyard.v1.comment_pb2 import ListCommentsRequest
from taskyard.v1.issue_pb2 import GetIssueRequest, ListIssuesRequest
from taskyard.v1.log_pb2 import ListTaskLogRequest, LogEntry
from taskyard.v1.step_pb2 import ListStepsRequest
from taskyard.v1.task_pb2 import GetTaskRequest, ListTasksRequest

_ISSUE_ROW = ("number", "title", "status", "assignee", "workflow", "owner", "labels", "standing")
_TASK_ROW = ("id", "agent", "status", "failure_message", "standing", "usage")
_STEP_ROW = ("node", "status", "task_id", "error_message", "standing")
_COMMENT_ROW = ("id", "create_time", "author", "kind", "body", "awaits_answer", "standing")
_LATEST = 20
_PATCH_CHARACTERS = 40_000


def whole_issue(client: Client, key: int | str) -> Answer:
    """An issue with its steps, and its latest tasks and comments in order."""
    issue = client.issues.GetIssue(GetIssueRequest(issue=str(key))).issue
    tasks = client.tasks.ListTasks(ListTasksRequest(issue=issue.id, page_size=_LATEST)).tasks
    thread = ListCommentsRequest(issue=issue.id, page_size=_LATEST, newest_first=True)
    steps = paged(client.steps.ListSteps, ListStepsRequest(issue=issue.id))
    return {
        "settled": issue.settled,
        "issue": shown(issue),
        "steps": [shown(step, _STEP_ROW) for step in steps],
        "tasks": [shown(task, _TASK_ROW) for task in reversed(tasks)],
        "comments": [shown(c, _COMMENT_ROW) for c in reversed(client.comments.ListComments(thread).comments)],
    }


class Reading:
    """Issues, logs, diffs and agents."""

    def __init__(self, client: Client) -> None:
        self._client = client

    @tool("ListIssues")
    def list_issues(
        self,
        statuses: Annotated[
            tuple[str, ...], Field(description="Such as todo, in_progress, review_pending or completed.")
        ] = (),
        text: Annotated[str, Field(description="Text in the title or the description.")] = "",
        limit: Limit = 30,
    ) -> Answer:
        """List issues, newest first."""
        request = ListIssuesRequest(page_size=limit)
        fill(request.filter, {"statuses": list(statuses), "text": text})
        issues = islice(paged(self._client.issues.ListIssues, request), limit)
        return {"issues": [shown(issue, _ISSUE_ROW) for issue in issues]}

    @tool("GetIssue")
    def get_issue(self, issue: IssueKey) -> Answer:
        """Read an issue, with its steps and its latest 20 tasks and comments."""
        return whole_issue(self._client, issue)

    @tool("ListTaskLog")
    def get_log(self, task: TaskKey, limit: Limit = 100) -> Answer:
        """Read the end of a task's log: what its agent has said, and the commands that it has run."""
        request = ListTaskLogRequest(task=task, page_size=limit, from_end=True)
        entries: list[LogEntry] = []
        for entry in self._client.logs.ListTaskLog(request).entries:
            if entries and entries[-1].partial and entries[-1].kind == entry.kind:
                entries[-1].text += entry.text
                entries[-1].partial = entry.partial
            else:
                entries.append(entry)
        return {"entries": [shown(entry, ("kind", "tool_name", "text", "is_error")) for entry in entries]}

    @tool("GetDiff")
    def get_diff(
        self,
        issue: IssueKey = "",
        task: Annotated[str, Field(description="Or a task, such as a try.")] = "",
        offset: Annotated[int, Field(ge=0, description="`next_offset` of the answer before.")] = 0,
    ) -> Answer:
        """Read all that an issue's or a task's work changes. `commit` names that work in a verdict."""
        if bool(issue) == bool(task):
            raise InvalidArgument("Give either an issue or a task.")
        client, warning = self._client, ""
        if task:
            found = [client.tasks.GetTask(GetTaskRequest(task=task)).task]
        else:
            found = client.live.under_way(client.issues.GetIssue(GetIssueRequest(issue=str(issue))).issue)
        if found and not offset:  # The later pieces must be of the same files as the first.
            found[0], warning = client.live.with_newest_files(found[0])
        if found and found[0].HasField("work"):
            issue, task = "", found[0].id
        work, patch = client.diff(issue=issue, task=task, total=True)
        text, end = patch.decode(errors="replace"), offset + _PATCH_CHARACTERS
        answer: Answer = {"commit": work.commit, "patch": text[offset:end]}
        if end < len(text):
            answer["next_offset"] = end
        if warning:
            answer["warning"] = warning
        return answer

    @tool("ListAgents")
    def list_agents(self) -> Answer:
        """List the agents that can be assigned or mentioned."""
        agents = paged(self._client.agents.ListAgents, ListAgentsRequest())
        return {"agents": [shown(agent, ("name", "description", "provider", "paused")) for agent in agents]}
