"""Owners, followers, each person's inbox, and gates that say who may pass them."""

import pytest

from taskyard.core import tasks
from taskyard.core.errors import NotFound, PermissionDenied
from tests.store.harness import MEMBER, word
from tests.store.team import add_person, add_token, change_person


@pytest.fixture
def team(store):
    return {name: add_person(store, name) for name in ("ada", "bob", "cy")}


def inboxes(store, team):
    """The kinds of each person's unread items, for those who have any."""
    lists = {name: store.ListInboxItems(token, unread_only=True) for name, token in team.items()}
    assert all(each.unread_count == len(each.items) for each in lists.values())
    return {name: [word(item, "kind") for item in each.items] for name, each in lists.items() if each.items}


def file_issue(store, token, start=False, **fields):
    issue = store.CreateIssue(token, issue={"title": "Fix", **fields}, start=start).issue
    store.sync()
    return issue


def test_items_go_to_the_owner_and_followers_and_move_with_the_issue(store, runtime, team):
    issue = file_issue(store, team["ada"], assignee="coder")
    store.comment(issue, "Which port?", runtime.run.token, kind="COMMENT_KIND_QUESTION")
    assert (runtime.run.task.person, inboxes(store, team)) == ("ada", {"ada": ["question"]})
    assert len(store.ListInboxItems(team["bob"], everyone=True).items) == len(store.inbox()) == 1
    store.FollowIssue(team["cy"], issue="1")
    store.UpdateIssue(issue={"id": "1", "owner": "BOB"})
    assert (runtime.run.task.person, inboxes(store, team)) == (
        "bob",
        {"bob": ["question"], "cy": ["question"]},
    )
    with pytest.raises(NotFound, match="no person"):
        store.UpdateIssue(issue={"id": "1", "owner": "nobody"})
    store.comment(issue, "80.", team["ada"])
    assert inboxes(store, team) == {}


def test_without_an_owner_everyone_gets_it_and_has_their_own_mark(store, runtime, team):
    store.submit()
    runtime.run.start().fail()
    assert store.MarkInboxItems(team["ada"], all=True).changed_count == 1
    assert (list(inboxes(store, team)), len(store.inbox())) == (["bob", "cy"], 1)
    for name in ("bob", "cy"):
        store.MarkInboxItems(team[name], all=True)
    assert store.inbox() == []
    store.MarkInboxItems(team["bob"], all=True, unread=True)
    assert inboxes(store, team) == {"bob": ["failure"]}


def test_a_disabled_owners_items_go_to_everyone(store, runtime, team):
    store.SubmitTask(team["ada"], agent="coder", prompt="x")
    store.sync()
    runtime.run.start().fail()
    assert list(inboxes(store, team)) == ["ada"]
    change_person(store, "ada", disabled=True)
    del team["ada"]
    assert list(inboxes(store, team)) == ["bob", "cy"]


def test_a_mention_reaches_a_person_and_wakes_no_agent(store, runtime, team):
    issue = file_issue(store, team["ada"], assignee="coder")
    posted = store.comment(issue, "@Bob and @ada, what do you think? `@cy`", team["ada"])
    assert (list(posted.warnings), list(posted.tasks)) == ([], [])
    assert inboxes(store, team) == {"bob": ["mention"]}
    with pytest.raises(PermissionDenied, match="Only ada"):
        store.UpdateComment(team["bob"], comment={"id": posted.comment.id, "body": "Forged."})


def test_what_an_agent_starts_is_the_same_persons_work(store, runtime, team):
    file_issue(store, team["ada"], assignee="coder")
    filed = file_issue(store, runtime.run.token, owner="bob", assignee="reviewer")
    assert [filed.owner, *(task.person for task in store.tasks())] == ["ada"] * 3


def approve_step(store, token):
    store.ReviewStep(token, issue="1", node="a", decision="DECISION_APPROVE")


def approve_issue(store, token):
    store.ApproveIssue(token, issue="1")


@pytest.mark.parametrize("approve", [approve_step, approve_issue])
@pytest.mark.parametrize(
    ("named", "exclude_author", "allowed"),
    [([], True, ["bob", "cy"]), (["Cy"], False, ["cy"]), (["ada", "cy"], True, ["cy"])],
)
def test_a_gate_admits_only_its_reviewers(store, runtime, team, approve, named, exclude_author, allowed):
    workflow = {"name": "flow", "nodes": [{"id": "a", "agent": "coder"}]}
    if approve is approve_step:
        workflow["nodes"][0]["review"] = {"people": named, "exclude_author": exclude_author}
    else:
        workflow |= {"approval": True, "approvers": named, "exclude_author": exclude_author}
    store.CreateWorkflow(workflow=workflow)
    issue = file_issue(store, team["ada"], workflow="flow", start=True)
    runtime.run.complete()
    assert list(inboxes(store, team)) == allowed
    assert [name for name, token in team.items() if store.GetStatus(token).needs_you.total] == allowed

    for token in (MEMBER, add_token(store, "integration"), *(team[name] for name in team.keys() - allowed)):
        with pytest.raises(PermissionDenied):
            approve(store, token)
    approve(store, team["cy"])
    assert word(store.issue(issue)) == "completed"
    assert store.ListComments(issue="1").comments[-1].author.person == "cy"
    assert store.ListAuditEntries(issue="1").entries[0].actor.person == "cy"


def test_an_admin_passes_a_gate_whose_reviewers_are_gone(store, runtime, team):
    issue = store.run_workflow([{"id": "a", "review": {"people": ["mistyped"]}}])
    assert store.GetWorkflow(workflow="flow").workflow.missing == ["person mistyped"]
    runtime.run.complete()
    with pytest.raises(PermissionDenied, match="an admin must"):
        approve_step(store, team["ada"])
    approve_step(store, add_person(store, "root", "admin"))
    assert word(store.issue(issue)) == "completed"


def test_an_integration_answers_no_question_and_restarts_no_chain(store, runtime):
    bot, issue = add_token(store, "integration"), store.file_issue(assignee="coder")
    asked = store.comment(issue, "Which port?", runtime.run.token, kind="COMMENT_KIND_QUESTION").comment
    with pytest.raises(PermissionDenied):
        store.comment(issue, "80.", bot, question_id=asked.id)
    for _ in range(tasks.MAX_CHAIN):
        runtime.run.complete()
        posted = store.comment(issue, "The build failed.", bot)
    assert (word(posted.comment.author, "kind"), len(store.inbox("chain_stopped"))) == ("integration", 1)
    assert not posted.tasks
    assert store.GetComment(comment_id=asked.id).comment.awaits_answer
    assert store.comment(issue, "Go on.").tasks
