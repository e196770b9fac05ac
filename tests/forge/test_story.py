"""The whole loop against a real Gitea, with nothing going wrong."""

from tests.forge.story import story
from tests.forge.team import CODER, Team

TEMPLATE = {".gitea/pull_request_template.md": "## What\n\n## Checklist\n\n- [ ] Tested\n"}


def test_a_label_leads_to_a_merged_pull_request(workspace, gitea):
    team = Team(workspace, gitea, files=TEMPLATE)
    script = workspace.agent("coder", CODER)
    team.runtime()
    team.connector()

    key, pull, last = story(team, script, step=lambda: None)

    assert "- [ ] Tested" in script.runs[0].prompt
    for expected in (f"Closes #{key}", "## What\n\nRun 1 filled the cart.", "- [ ] Tested", "330 tokens"):
        assert expected in pull["body"]
    assert f"green at {last.head_commit[:8]}: tests" in pull["body"]
    shown = workspace.cli("issue", "get", 1).stdout
    for fact, name in {
        "run ended": "coder",
        "checks passed": "tests",
        "approved": "alice",
        "merged": "bot",
    }.items():
        assert f"{fact} at {last.head_commit[:8]}: {name}" in shown
    assert workspace.cli("issue", "list", "--unmerged", "--json").stdout.strip() == "[]"
    assert [item for item in workspace.inbox() if not item.read] == []
    assert not any(gitea.tokens["bot"] in str(run.env) + run.prompt for run in script.runs)
