"""The MCP tools of a running agent. Each acts on the issue or chat of the attempt whose token it has."""

from typing import Annotated

from pydantic import Field

from taskyard.cli.mcp.tools import Answer, Blockers, Description, shown, tool
from taskyard.client import Client
from taskyard.core.errors import FailedPrecondition
from taskyard.v1 import comment_pb2, issue_pb2, step_pb2
from taskyard.v1.task_pb2 import GetTaskRequest, Task

INSTRUCTIONS = "You are running as a task of Taskyard. These tools reach the people and agents you work with."


class ForAgents:
    """Commenting, asking, splitting work and giving a verdict."""

    def __init__(self, client: Client, task_id: str) -> None:
        self._client = client
        self._task_id = task_id

    @tool("CreateComment")
    def comment(self, text: str) -> Answer:
        """Write in the thread of your issue or chat. An at sign before an agent's name wakes that agent."""
        answer = self._client.comments.CreateComment(comment_pb2.CreateCommentRequest(body=text))
        return {"woke": [task.agent for task in answer.tasks], "warnings": list(answer.warnings)}

    @tool("CreateComment")
    def ask(self, question: str) -> Answer:
        """Ask a person something that you cannot go on without. Then end your turn."""
        request = comment_pb2.CreateCommentRequest(body=question, kind=comment_pb2.COMMENT_KIND_QUESTION)
        self._client.comments.CreateComment(request)
        return {"next": "The question is in the inbox. End your turn; the answer will wake you."}

    @tool("CreateIssue")
    def create_sub_issue(
        self,
        title: str,
        description: Description = "",
        assignee: Annotated[str, Field(description="The agent that does it; by default you.")] = "",
        after: Blockers = (),
    ) -> Answer:
        """Split a part off your issue, within its budget.

        The parts start from your files when you end your turn, and you are woken when all have ended.
        """
        part = issue_pb2.Issue(title=title, description=description, assignee=assignee, after=after)
        part.parent = self._task_on_issue().issue_number
        filed = self._client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=part)).issue
        return {"issue": shown(filed, ("number", "title", "assignee", "parent", "after", "standing"))}

    @tool("ReviewStep")
    def verdict(
        self, approve: bool, reasons: Annotated[str, Field(description="To reject: what must change.")] = ""
    ) -> Answer:
        """Approve or reject the step that you were asked to review."""
        task = self._task_on_issue()
        if not task.step_id:
            raise FailedPrecondition("Your task reviews no step, so it gives no verdict.")
        request = step_pb2.ReviewStepRequest(
            issue=task.issue_id,
            node=task.step_id.removeprefix(f"{task.issue_id}-"),
            decision=step_pb2.DECISION_APPROVE if approve else step_pb2.DECISION_REJECT,
            reasons=reasons,
        )
        return {"step": shown(self._client.steps.ReviewStep(request).step, ("node", "status"))}

    def _task_on_issue(self) -> Task:
        task = self._client.tasks.GetTask(GetTaskRequest(task=self._task_id)).task
        if not task.issue_id:
            raise FailedPrecondition("Your task belongs to no issue.")
        return task
