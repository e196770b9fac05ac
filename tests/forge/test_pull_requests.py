"""What becomes of a pull request when things go wrong, against a real Gitea."""

from taskyard.v1.issue_pb2 import ISSUE_STATUS_COMPLETED, ISSUE_STATUS_REVIEW_PENDING
from tests.forge.team import CODER, Team
from tests.support.waiting import eventually


def started(workspace, gitea, source=CODER, **settings):
    team, script = Team(workspace, gitea, **settings), workspace.agent("coder", source)
    team.runtime()
    team.connector()
    key = team.hand_over()
    return team, script, key, team.pull(key, "waits for a review")


def alert(team, saying):
    eventually(team.alerts, lambda alerts: len(alerts) == 1 and saying in alerts[0])


def test_a_person_is_told_when_the_base_fails_too_the_fixes_run_out_or_it_is_closed(workspace, gitea):
    team, script, key, first = started(workspace, gitea, max_fixes=1)
    project = team.project

    project.set_check(project.tip("main"), "failure")
    project.set_check(first.head_commit, "failure")
    alert(team, "and so does main")
    assert len(script.runs) == 1

    project.set_check(project.tip("main"), "success")
    second = team.pull(key, "waits for a review", after=first)
    assert team.alerts() == []
    project.set_check(second.head_commit, "failure")
    alert(team, "max_fixes")

    project.edit_ticket(first.number, state="closed")
    alert(team, "closed without a merge")
    assert team.issue(key).status == ISSUE_STATUS_REVIEW_PENDING
    assert (len(script.runs), len(project.pulls())) == (2, 1)


def test_a_conflict_is_resolved_and_a_persons_commits_stay(workspace, gitea):
    source = """
        session()
        if run == 1:
            write("cart.py", "mine")
        elif run == 2:
            gate()
            subprocess.run(["git", "merge", "origin/main"])
            write("cart.py", "both")
        else:
            git("reset", "--soft", "origin/main")
            commit("Squash it all")
        result("Done.")
    """
    team, script, key, first = started(workspace, gitea, source, merge=None)
    project = team.project

    project.commit("main", {"cart.py": "theirs"})
    assert "git merge origin/main" in script.wait_at().prompt
    persons = project.commit(first.branch, {"note.txt": "by alice"})
    script.open()
    team.issue(key, lambda issue: issue.pull_requests[0].work_commit != first.work_commit)
    second = team.pull(key, "waits for a review", after=first)
    project.comment_on_pull(first.number, "Please squash it.")
    third = team.pull(key, "waits for a review", after=second)

    assert persons in [
        each["sha"] for each in gitea.every(f"/repos/{project.path}/pulls/{first.number}/commits?")
    ]
    assert [project.read(name, third.head_commit) for name in ("cart.py", "note.txt")] == ["both", "by alice"]

    project.set_check(third.head_commit, "success")
    project.review(first.number, "approve")
    team.pull(key, "waits for a person to merge")
    eventually(lambda: project.call("bob", "POST", f"/pulls/{first.number}/merge", Do="merge") is None)
    issue = team.issue(key, lambda issue: issue.status == ISSUE_STATUS_COMPLETED)
    assert list(issue.pull_requests[0].evidence.merged.names) == ["bob"]


def test_each_fault_of_the_set_up_shows_with_a_remedy_and_loses_nothing(workspace, gitea):
    team, script = Team(workspace, gitea), workspace.agent("coder", CODER)
    project, secrets = team.project, workspace.folder / "connector" / "secrets"
    project.protect(approvals=2)
    secrets.mkdir(parents=True)
    (secrets / "FORGE_TOKEN").write_text("wrong")
    team.runtime()
    team.connector(connector_dir=secrets.parent)
    key = team.hand_over()

    def shows(reason, remedy):
        eventually(team.problems, lambda found: reason in [each.reason for each in found])
        assert remedy in " ".join(workspace.cli("forge", "get", "hub").stdout.split())

    shows("BAD_TOKEN", "Make a new token")
    assert "Make a new token" in workspace.cli("doctor", "--json", check=False).stdout
    (secrets / "FORGE_TOKEN").write_text(gitea.tokens["bot"])
    first = team.pull(key, "waits for a review")

    project.rename(f"{project.path.rpartition('/')[2]}-renamed")
    shows("MOVED", "Set the repository's `url`")
    project.review(first.number, "request_changes", "Once more.")
    team.set_up(url=project.url)
    second = team.pull(key, "waits for a review", after=first)

    project.set_check(second.head_commit, "success")
    project.review(first.number, "approve")
    shows("PROTECTED", "Meet the branch's rules")
    alert(team, "forbid the merge")
    project.review(first.number, "approve", by="bob")
    team.status(key, "Merged")

    eventually(lambda: not team.problems())
    assert (len(script.runs), team.alerts()) == (2, [])
