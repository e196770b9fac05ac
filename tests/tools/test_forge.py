"""From a label to a merge on a real Gitea, with the real Claude Code, and a lost runtime."""

from taskyard.v1.issue_pb2 import ISSUE_STATUS_COMPLETED
from tests.forge.gitea import Gitea
from tests.forge.team import Team, give_git_login
from tests.support.waiting import eventually
from tests.tools.model import Hang, Say, Shell
from tests.tools.rig import PATIENCE


def test_claude_takes_a_ticket_to_a_merge_though_its_runtime_is_lost(installed, make_cluster, make_rig):
    workspace = make_cluster(offline_after="8s", checkpoint_interval="2s").workspace()
    rig, gitea = make_rig("claude", workspace), Gitea(workspace, installed / "gitea")
    team = Team(workspace, gitea, intake={"label": "agent", "agent": "claude"})
    project, model = team.project, rig.model
    rig.create_agent()
    # A runtime takes no settings from a HOME that its tools' user owns, so its git login is elsewhere.
    give_git_login(own := workspace.folder / "git-login", gitea)
    rig.setup.login["GIT_CONFIG_GLOBAL"] = str(own / ".gitconfig")
    runtime = rig.runtime("a")
    team.connector()

    model.plan(Shell("echo one > cart.py"), Say("I filled the cart."))
    key = team.hand_over()
    first = team.pull(key, "waits for a review")

    model.plan(Shell("echo two >> cart.py"), Hang())
    project.set_check(first.head_commit, "failure", log="test_cart wants two")
    assert model.hanging.wait(PATIENCE)
    eventually(lambda: rig.has_saved(workspace.tasks()[-1], "echo two"), timeout=PATIENCE)
    model.plan(Say("I added the second."))
    runtime.kill()
    rig.runtime("b")
    second = team.pull(key, "waits for a review", after=first)
    assert [attempt.runtime_name for attempt in workspace.tasks()[-1].attempts] == ["a", "b"]

    reply = Say("")
    model.plan(Shell("echo three >> cart.py"), reply)
    project.review(first.number, "request_changes", "Nearly.", [("cart.py", 2, "And three?")])
    [comment] = project.call("owner", "GET", f"/pulls/{first.number}/reviews/1/comments")
    reply.text = f"I added the third.\n\nReply {comment['id']}: It is there now."
    third = team.pull(key, "waits for a review", after=second)
    project.set_check(third.head_commit, "success")
    project.review(first.number, "approve")

    team.issue(key, lambda issue: issue.status == ISSUE_STATUS_COMPLETED)
    eventually(lambda: project.ticket(key)["state"] == "closed")
    assert project.read("cart.py") == "one\ntwo\nthree\n"
    [(path, line, body)] = project.replies(first.number)
    assert (path, line, body.endswith("It is there now.")) == ("cart.py", 2, True)
    last = model.requests[-1]
    assert all(last.heard("user", said) for said in ("It is empty.", "test_cart wants two", "And three?"))
    assert last.heard("assistant", "I filled the cart.")
    assert not any(gitea.tokens["bot"] in request.body for request in model.requests)
