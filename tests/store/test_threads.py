"""Comments, mentions, questions and chats."""

import pytest

from taskyard.core.errors import FailedPrecondition, InvalidArgument
from tests.store.harness import word


def test_a_mention_runs_each_agent_named_and_leaves_the_issue_alone(store, runtime):
    issue = store.file_issue()
    posted = store.comment(issue, "@Coder and @reviewer, not `@nobody` but @stranger.")
    assert [(task.agent, word(task, "source")) for task in posted.tasks] == [
        ("coder", "mention"),
        ("reviewer", "mention"),
    ]
    assert list(posted.warnings) == ["Nobody ran for @stranger: there is no such agent."]
    for run in list(runtime.runs):
        run.complete()
    assert (store.history(issue), store.issue(issue).assignee) == (["draft"], "")


def test_a_persons_comment_goes_to_the_assignee_unless_it_is_a_note_or_names_another(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete()
    assert not store.comment(issue, "For the record.", kind="COMMENT_KIND_NOTE").tasks
    assert [task.agent for task in store.comment(issue, "@reviewer look").tasks] == ["reviewer"]
    assert [task.agent for task in store.comment(issue, "Go on.").tasks] == ["coder"]


def test_comments_join_a_queued_task_or_wait_in_one_follow_up_that_gets_only_what_is_new(store):
    issue = store.file_issue(assignee="coder", description="The goal.")
    store.comment(issue, "first")
    runtime = store.runtime()
    run = runtime.run.start("s1")
    assert "first" in run.prompt
    store.comment(issue, "second")
    store.comment(issue, "third")
    run.complete("my own answer")

    news = runtime.run.resume_prompt
    assert runtime.run.session_id == "s1"
    assert news.index("second") < news.index("third")
    assert not any(old in news for old in ("first", "The goal.", "my own answer"))
    assert all(text in runtime.run.prompt for text in ("The goal.", "first", "third", "taskyard ask"))
    assert len(store.tasks()) == 2


def test_comments_that_a_failed_task_was_given_come_again(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.start("s1").complete()
    store.comment(issue, "second")
    runtime.run.start().fail("runtime_recovery")
    assert "second" in runtime.run.resume_prompt
    runtime.run.start().fail()
    store.comment(issue, "third")
    assert "second" in runtime.run.resume_prompt


def test_a_long_thread_is_shortened_visibly_oldest_first(store):
    issue = store.file_issue(assignee="coder")
    for letter in "abc":
        store.comment(issue, letter * 250_000)
    prompt = store.runtime().run.prompt
    assert "[1 earlier comments are left out" in prompt
    assert ("aaaa" in prompt, "bbbb" in prompt, "cccc" in prompt) == (False, True, True)


def test_a_chain_of_agents_stops_tells_once_and_a_person_restarts_it(store, runtime):
    issue = store.file_issue(assignee="coder")
    for _ in range(8):
        if len(store.tasks()) == 8:
            refused = store.comment(issue, "@coder @reviewer over to you", runtime.run.token)
        runtime.run.complete("@coder and @reviewer again")
    assert (len(store.tasks()), runtime.runs) == (8, [])
    assert "too often" in refused.warnings[0]
    assert len(store.inbox("chain_stopped")) == 1

    store.comment(issue, "Go on.")
    runtime.run.complete("@reviewer again")
    assert runtime.run.agent.name == "reviewer"


def test_a_chain_counts_the_issues_that_agents_file(store, runtime):
    store.file_issue(assignee="coder", repositories=[{"url": "/app"}])
    for _ in range(8):
        run = runtime.run
        filed = store.CreateIssue(run.token, issue={"title": "More", "assignee": "coder"}).issue
        run.complete()
    assert (word(filed), filed.author.name, filed.repositories[0].url) == ("draft", "coder", "/app")
    assert len(store.inbox("chain_stopped")) == 1


def test_a_question_waits_in_the_inbox_and_its_answer_starts_one_follow_up(store, runtime):
    issue = store.file_issue(assignee="coder")
    runtime.run.complete()
    store.comment(issue, "@reviewer look")
    store.CreateComment(runtime.run.token, body="Tabs or spaces?", kind="COMMENT_KIND_QUESTION")
    runtime.run.start("s1").complete("")
    [item] = store.inbox("question")
    assert item.command == f'taskyard inbox answer {item.id[:8]} "ANSWER"'

    store.CreateComment(question_id=item.subject_id, body="Spaces.")
    store.sync()
    assert (runtime.run.agent.name, "Spaces." in runtime.run.resume_prompt) == ("reviewer", True)
    assert store.inbox("question") == []
    with pytest.raises(FailedPrecondition):
        store.CreateComment(question_id=item.subject_id, body="No, tabs.")
    with pytest.raises(InvalidArgument):
        store.comment(issue, "People do not ask.", kind="COMMENT_KIND_QUESTION")


def test_a_direct_chat_answers_every_message_in_one_session_ahead_of_issues(store):
    store.file_issue(assignee="coder")
    store.CreateChat(chat={"name": "Ideas", "agent": "coder"})
    store.CreateComment(chat="ideas", body="Hello.")
    runtime = store.runtime(slots=1)
    assert word(runtime.run.task, "source") == "chat"
    run = runtime.run.start("s1")
    store.CreateComment(chat="ideas", body="More.")
    run.complete("Hi.")
    assert runtime.run.session_id == "s1"
    runtime.run.fail(message="No key.")
    assert [comment.body for comment in store.ListComments(chat="ideas").comments] == [
        *("Hello.", "More.", "Hi.", "coder could not answer: No key.")
    ]


def test_in_a_channel_a_mention_picks_who_runs_and_each_keeps_a_session(store, runtime):
    store.CreateChat(chat={"name": "team"})
    assert not store.CreateComment(chat="team", body="Morning.").tasks
    store.CreateComment(chat="team", body="@coder start")
    store.sync()
    runtime.run.start("coders").complete("@reviewer your turn")
    runtime.run.start("reviewers").complete("@coder back")
    assert runtime.run.session_id == "coders"
    store.DeleteChat(chat="team")
    assert word(runtime.run.complete().task) == "cancelled"


def test_inbox_items_are_marked_read_and_unread(store, runtime):
    for _ in range(2):
        store.submit()
        runtime.run.fail()
    item = store.inbox()[0]
    assert store.MarkInboxItems(all=True).changed_count == 2
    store.MarkInboxItems(items=[item.id[:8]], unread=True)
    assert (store.ListInboxItems().unread_count, store.inbox()[0].id) == (1, item.id)


def test_a_comment_that_joins_a_retry_outweighs_the_lost_attempts_late_success(store, runtime):
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start()
    runtime.die()
    store.comment(issue, "One more thing.")
    run.complete()
    runtime.beat()
    assert "One more thing." in runtime.run.prompt


def test_a_former_assignees_question_takes_no_comment_from_the_new_one(store, runtime):
    issue = store.file_issue(assignee="coder")
    store.CreateComment(runtime.run.token, body="Which?", kind="COMMENT_KIND_QUESTION")
    store.AssignIssue(issue="1", agent="reviewer")
    assert [task.agent for task in store.comment(issue, "Do it so.").tasks] == ["reviewer"]
    assert store.inbox("question") == []


def test_a_comment_too_intricate_to_parse_is_kept_and_its_author_told(store):
    issue = store.file_issue()
    for body in ("![" * 9000 + " @coder", "- a\n" * 50_000 + "@coder"):
        assert "too long" in store.comment(issue, body).warnings[0]
    assert store.comment(issue, "```\n" + "a log line\n" * 40_000 + "```\n@coder look").tasks
