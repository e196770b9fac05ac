"""The whole loop as a team goes through it, and all that must be true at its end."""

from taskyard.v1.issue_pb2 import ISSUE_STATUS_COMPLETED
from tests.support.waiting import eventually

LINES = [("cart.py", 1, "Call it something else."), ("README.md", 1, "Say so here too.")]


def story(team, script, step):
    """Label, pull request, red, fix, review, rework, approval, merge. `step` is called after each action."""
    project = team.project
    key = project.file_ticket()
    project.comment(key, "It happens on Mondays.", by="bob")
    project.label(key)
    step()
    first = team.pull(key, "waits for a review")
    project.set_check(first.head_commit, "failure", log="test_cart failed")
    step()
    second = team.pull(key, "waits for a review", after=first)
    project.set_check(first.head_commit, "failure", "lint")  # This comes too late to matter.
    project.set_check(second.head_commit, "success")
    project.review(first.number, "approve", by="mallory")
    project.review(first.number, "request_changes", "Nearly.", LINES)
    step()
    third = team.pull(key, "waits for a review", after=second)
    assert [fact.name for fact, _ in third.evidence.ListFields()] == ["run_ended"]
    project.review(first.number, "approve")
    step()
    team.pull(key, "no check has reported")
    project.set_check(third.head_commit, "success")
    step()
    issue = team.issue(key, lambda issue: issue.status == ISSUE_STATUS_COMPLETED)
    team.status(key, "Merged")
    eventually(lambda: project.ticket(key)["state"] == "closed")

    one, two, three = script.runs
    assert "It is empty." in one.prompt
    assert "It happens on Mondays." in one.prompt
    assert "test_cart failed" in two.prompt
    assert all(text in three.prompt for text in ["Nearly.", *(line[2] for line in LINES)])
    assert two.resumed == three.resumed != ""
    [pull] = [project.call("owner", "GET", f"/pulls/{each['number']}") for each in project.pulls()]
    assert (pull["merged"], pull["merged_by"]["login"], project.read("cart.py")) == (True, "bot", "run = 3\n")
    assert project.tip("main") == pull["merge_commit_sha"] == issue.merges[0].base_commit
    assert [fact.commit for _, fact in issue.pull_requests[0].evidence.ListFields()] == [
        third.head_commit
    ] * 4
    said = [body.partition("\n")[2] for body in project.said_by_bot(first.number)]
    assert said == ["Run 2 filled the cart.", "Run 3 filled the cart."]
    replies = [(path, line, body.partition("\n")[2]) for path, line, body in project.replies(first.number)]
    assert replies == [(path, line, "Done in run 3.") for path, line, _ in LINES]
    assert len(team.issues()) == 1
    return key, pull, third
