"""A task's status tells the truth about its tool, whatever the tool's exit code says."""

from taskyard.v1 import log_pb2
from taskyard.v1 import task_pb2 as tasks
from tests.support.terminal import Terminal
from tests.unit.providers.host import program

INIT = "emit({'type': 'system', 'subtype': 'init', 'session_id': 'one'})\n"

POISONED = """
    import uuid
    prompt, resuming = sys.stdin.read(), '--resume' in sys.argv
    session = sys.argv[sys.argv.index('--resume') + 1] if resuming else str(uuid.uuid4())
    emit({'type': 'system', 'subtype': 'init', 'session_id': session})
    if resuming:
        emit({'type': 'result', 'is_error': True, 'result': os.environ['COMPLAINT']})
        sys.exit(1)
    with open('runs.txt', 'a+') as runs:
        runs.write('x')
        runs.seek(0)
        emit({'type': 'result', 'result': json.dumps([runs.read(), 'Paint the shed' in prompt])})
"""


def test_exit_code_zero_is_not_success(workspace):
    workspace.runtime()
    plays = {
        "error": INIT + "emit({'type': 'result', 'is_error': True, 'result': 'API Error: 529 Overloaded'})",
        "mute": "",
        "cut-short": INIT + "emit({'type': 'assistant', 'message': {'content': []}})",
        "terse": INIT + "emit({'type': 'result', 'is_error': False, 'result': ''})",
    }
    for name, source in plays.items():
        workspace.create_agent(name, provider="claude", command=program(source))

    ended = [workspace.finished(task.id) for task in [workspace.submit(name) for name in plays]]

    assert [(task.status, task.failure_cause, len(task.attempts)) for task in ended] == [
        (tasks.TASK_STATUS_FAILED, tasks.FAILURE_CAUSE_PROVIDER, 1),
        (tasks.TASK_STATUS_FAILED, tasks.FAILURE_CAUSE_NO_RESULT, 1),
        (tasks.TASK_STATUS_FAILED, tasks.FAILURE_CAUSE_NO_RESULT, 1),
        (tasks.TASK_STATUS_COMPLETED, tasks.FAILURE_CAUSE_UNSPECIFIED, 1),
    ]
    assert "Overloaded" in ended[0].failure_message


def test_a_session_that_fails_every_resume_is_replaced(workspace):
    workspace.runtime()
    complaints = {
        tasks.FAILURE_CAUSE_CONTEXT: "Prompt is too long",
        tasks.FAILURE_CAUSE_INVALID_REQUEST: "API Error: 400 a tool result has no call",
    }
    for cause, complaint in complaints.items():
        agent = f"coder-{cause}"
        workspace.create_agent(
            agent, provider="claude", command=program(POISONED), env={"COMPLAINT": complaint}
        )
        issue = workspace.create_issue("Paint the shed", assignee=agent)
        for _ in range(2):
            workspace.settled(issue.id)
            Terminal(workspace)("issue comment", issue.number, "Once more.")
        workspace.settled(issue.id)

        first, poisoned, fresh = workspace.tasks(issue=issue.id)
        assert (poisoned.session_id, poisoned.failure_cause) == (first.session_id, cause)
        assert fresh.session_id not in ("", first.session_id)
        assert workspace.task(fresh.id).output == '["xx", true]'  # the same files, and the issue's text
        notices = [entry.text for entry in workspace.log(fresh.id) if entry.kind == log_pb2.LOG_KIND_NOTICE]
        assert any("fresh" in notice for notice in notices), notices
