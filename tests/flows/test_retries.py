"""What the loss of a runtime costs a task depends on what made the task."""

from taskyard.v1 import autopilot_pb2, chat_pb2, comment_pb2, inbox_pb2, issue_pb2, task_pb2
from tests.support.waiting import eventually


def test_chat_and_mention_tasks_get_one_retry_and_an_autopilots_task_none(workspace):
    runtime, client = workspace.runtime(), workspace.client
    script = workspace.agent("coder", "session(); gate()")
    client.chats.CreateChat(chat_pb2.CreateChatRequest(chat={"name": "talk", "agent": "coder"}))
    client.comments.CreateComment(comment_pb2.CreateCommentRequest(chat="talk", body="Hello"))
    issue = workspace.create_issue()
    client.comments.CreateComment(comment_pb2.CreateCommentRequest(issue=issue.id, body="@coder look"))
    nightly = {"name": "nightly", "agent": "coder", "prompt": "Tidy up."}
    client.autopilots.CreateAutopilot(autopilot_pb2.CreateAutopilotRequest(autopilot=nightly))
    client.autopilots.TriggerAutopilot(autopilot_pb2.TriggerAutopilotRequest(autopilot="nightly"))
    chat, mention, fired = eventually(workspace.tasks, lambda tasks: all(task.session_id for task in tasks))

    runtime.restart()
    script.wait_at(count=5)

    assert {(run.task_id, run.attempt, run.resumed) for run in script.runs[3:]} == {
        (chat.id, 2, chat.session_id),
        (mention.id, 2, mention.session_id),
    }
    assert workspace.finished(fired.id).failure_reason == task_pb2.FAILURE_REASON_RUNTIME_RECOVERY
    assert workspace.issue(fired.issue_id).status == issue_pb2.ISSUE_STATUS_TODO
    assert [(item.kind, item.issue_id) for item in workspace.inbox()] == [
        (inbox_pb2.INBOX_KIND_FAILURE, fired.issue_id)
    ]

    runtime.restart()

    ended = [workspace.finished(task.id) for task in (chat, mention, fired)]
    assert [task.status for task in ended] == [task_pb2.TASK_STATUS_FAILED] * 3
    assert [len(task.attempts) for task in ended] == [2, 2, 1]
