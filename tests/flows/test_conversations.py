"""People and agents talk on issues, through the real services and the real `taskyard` command."""

import itertools
import re

import pytest

from taskyard.client import paged
from taskyard.v1 import agent_pb2, comment_pb2, common_pb2, inbox_pb2, issue_pb2, task_pb2
from tests.support.waiting import eventually

CHAIN_LIMIT = 8


def comment(workspace, issue, body):
    workspace.client.comments.CreateComment(comment_pb2.CreateCommentRequest(issue=issue.id, body=body))


def thread(workspace, issue):
    return list(
        paged(workspace.client.comments.ListComments, comment_pb2.ListCommentsRequest(issue=issue.id))
    )


def inbox(workspace, kind):
    return [item for item in workspace.inbox() if item.kind == kind]


def tasks_once_idle(workspace):
    return eventually(workspace.tasks, lambda tasks: all(task.HasField("end_time") for task in tasks))


def set_paused(workspace, agent, paused):
    request = agent_pb2.UpdateAgentRequest(agent={"id": agent, "paused": paused})
    request.update_mask.paths.append("paused")
    workspace.client.agents.UpdateAgent(request)


@pytest.mark.parametrize(
    "scripts",
    [
        {"a": "result('@b yours')", "b": "result('@a yours')"},
        {"a": "result('@b yours')", "b": "result('@c yours')", "c": "result('@a yours')"},
        {
            "a": "taskyard('issue', 'comment', '2', '@b yours')",
            "b": "taskyard('issue', 'comment', '1', '@a yours')",
        },
    ],
    ids=["two agents", "three agents", "two issues"],
)
def test_agents_that_keep_waking_each_other_stop_until_a_person_speaks(workspace, scripts):
    workspace.runtime()
    for name, source in scripts.items():
        workspace.agent(name, source)
    issue = workspace.create_issue("The first")
    workspace.create_issue("The second")
    one_chain = list(itertools.islice(itertools.cycle(scripts), CHAIN_LIMIT))

    for chains in (1, 2):
        comment(workspace, issue, "@a begin")

        assert [task.agent for task in tasks_once_idle(workspace)] == one_chain * chains
        assert len(inbox(workspace, inbox_pb2.INBOX_KIND_CHAIN_STOPPED)) == chains


def test_comments_at_every_stage_of_a_task_reach_the_agent_once_and_in_order(workspace):
    cable = workspace.cable(workspace.cluster.address)
    workspace.runtime(server=cable.address)
    script = workspace.agent("coder", "session(); gate(); result('Done.')", paused=True)
    issue = workspace.create_issue(assignee="coder")
    [first] = workspace.tasks()

    comment(workspace, issue, "remark 1, while queued")
    comment(workspace, issue, "remark 2, while queued")
    cable.cut(silent=True)
    set_paused(workspace, "coder", False)
    workspace.wait_for_status(first.id, task_pb2.TASK_STATUS_DISPATCHED)
    comment(workspace, issue, "remark 3, while starting")
    cable.mend()
    script.wait_at()
    comment(workspace, issue, "remark 4, while running")
    cable.cut(silent=True)
    script.open()
    eventually(lambda: script.runs[0].finished)
    comment(workspace, issue, "remark 5, while finishing")
    cable.mend()

    assert workspace.settled(issue.id).status == issue_pb2.ISSUE_STATUS_REVIEW_PENDING
    assert [re.findall(r"remark (\d)", run.prompt) for run in script.runs] == [["1", "2"], ["3", "4", "5"]]
    earlier, later = script.runs
    assert earlier.last_active < later.began
    assert later.resumed == workspace.task(first.id).session_id != ""


def test_an_agent_reads_comments_mentions_and_files_an_issue(workspace):
    workspace.runtime()
    helper = workspace.agent("helper", "result('I looked.')")
    coder = workspace.agent(
        "coder",
        """
        note("issue", taskyard("issue", "get", issue))
        taskyard("issue", "comment", issue, "Half-way. @helper please look at the parser.")
        taskyard("issue", "create", "Tidy the lexer", "--assign", "helper")
        """,
    )

    issue = workspace.create_issue("Mend the parser", assignee="coder")
    assigned, mentioned, filed = tasks_once_idle(workspace)

    assert "taskyard issue comment" in coder.runs[0].prompt
    assert "Mend the parser" in coder.runs[0].notes["issue"]
    by_coder = common_pb2.Author(kind=common_pb2.AUTHOR_KIND_AGENT, name="coder", task_id=assigned.id)
    assert thread(workspace, issue)[0].author == by_coder
    assert (mentioned.agent, mentioned.source) == ("helper", task_pb2.TASK_SOURCE_MENTION)
    assert "look at the parser" in next(run.prompt for run in helper.runs if run.task_id == mentioned.id)
    new_issue = workspace.issue(filed.issue_id)
    assert (new_issue.title, new_issue.author, filed.output) == ("Tidy the lexer", by_coder, "I looked.")


def test_a_question_holds_no_slot_and_its_answer_starts_one_follow_up(workspace):
    workspace.runtime(slots=1)
    workspace.agent("other")
    script = workspace.agent("coder", "session()\nif run == 1: taskyard('ask', 'Tabs or spaces?')")
    issue = workspace.create_issue(assignee="coder")

    [question] = eventually(lambda: inbox(workspace, inbox_pb2.INBOX_KIND_QUESTION))
    assert "Tabs or spaces?" in question.message
    assert workspace.finished(workspace.submit("other").id).status == task_pb2.TASK_STATUS_COMPLETED
    workspace.cli("inbox", "answer", question.id, "Spaces, four of them.")
    workspace.settled(issue.id)

    asked, answered = script.runs
    assert "Spaces, four of them." in answered.prompt
    assert answered.resumed == workspace.task(asked.task_id).session_id != ""
    assert inbox(workspace, inbox_pb2.INBOX_KIND_QUESTION)[0].read


def test_rerun_by_task_runs_the_former_assignee_afresh_and_leaves_the_present_one_alone(workspace):
    workspace.runtime()
    former = workspace.agent("former", "note('found', read('try.txt')); session(); write('try.txt', 'poor')")
    present = workspace.agent("present", "gate()")
    issue = workspace.create_issue(assignee="former")
    workspace.settled(issue.id)
    workspace.cli("issue", "assign", issue.number, "present")
    busy = present.wait_at()

    workspace.cli("issue", "rerun", issue.number, "--task", former.runs[0].task_id)
    rerun = workspace.finished(former.wait_for_run(2).task_id)

    assert (rerun.source, rerun.status) == (task_pb2.TASK_SOURCE_RERUN, task_pb2.TASK_STATUS_COMPLETED)
    assert (former.runs[1].attempt, former.runs[1].resumed, former.runs[1].notes) == (1, "", {"found": None})
    assert busy.alive
    present.open()
    assert [attempt.status for attempt in workspace.finished(busy.task_id).attempts] == [
        task_pb2.ATTEMPT_STATUS_COMPLETED
    ]
    assert workspace.issue(issue.id).assignee == "present"
