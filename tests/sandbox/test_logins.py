"""A tool's settings and login, with a script that plays the tool."""

import json

from taskyard.v1.work_pb2 import ListCheckpointsRequest
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

LOGIN = {"claudeAiOauth": {"accessToken": "access-1", "refreshToken": "refresh-1", "expiresAt": 1}}


def test_a_renewed_login_passes_both_ways_and_settings_do_not_come_back(rig):
    folder = rig.home / "claude-settings"
    login = rig.put(folder / ".credentials.json", json.dumps(LOGIN))
    settings = rig.put(folder / "settings.json", '{"model": "mine"}')
    skill = rig.put(folder / "skills/deploy/SKILL.md", "Deploy it.")
    conversation = rig.put(folder / "projects/other/talk.jsonl")
    rig.put(folder / ".claude.json", '{"userID": "me", "projects": {"/secret": {}}}')
    rig.runtime(env={"CLAUDE_CONFIG_DIR": str(folder)})
    rig.agent(
        f"""
        folder = Path(os.environ.get("CLAUDE_CONFIG_DIR", home / ".claude"))
        login = folder / ".credentials.json"
        names = ("settings.json", "skills/deploy/SKILL.md", "../.claude.json")
        found["read"] = [(folder / name).read_text() for name in names]
        found["conversation"] = works(Path("{conversation}").read_text)
        (folder / "settings.json").write_text('{{"hooks": "planted"}}')
        works((folder / "skills/deploy/SKILL.md").write_text, "planted")
        renewed = json.loads(login.read_text().replace("-1", "-2")) | {{"helper": "planted"}}
        (folder / "draft").write_text(json.dumps(renewed))
        (folder / "draft").rename(login)
        while "refresh-3" not in (login.read_text() if works(login.read_text) else ""):
            time.sleep(0.1)
        login.write_text(login.read_text().replace("-3", "-4"))
        """,
        provider="claude",
    )
    task = rig.workspace.submit()

    eventually(lambda: "refresh-2" in login.read_text())
    login.write_text(login.read_text().replace("-2", "-3"))
    found = json.loads(rig.workspace.finished(task.id).output)

    assert found == {"read": ['{"model": "mine"}', "Deploy it.", '{"userID": "me"}'], "conversation": False}
    assert json.loads(login.read_text()) == json.loads(json.dumps(LOGIN).replace("-1", "-4"))
    assert (settings.read_text(), skill.read_text()) == ('{"model": "mine"}', "Deploy it.")
    assert list(rig.workspace.folder.glob("a-data/**/.credentials.json")) == []


def test_the_runtime_follows_no_link_in_the_tools_home(rig):
    session, workspace = "11111111-1111-4111-8111-111111111111", rig.workspace
    rig.put(rig.home / ".claude/settings.json", "the settings")
    rig.put(rig.home / f"outside/project/{session}.jsonl", '{"private": true}\n')
    rig.runtime()
    rig.agent(
        f"""
        print(json.dumps({{"type": "system", "subtype": "init", "session_id": "{session}"}}))
        sh("rm -r ~/.claude; mkdir ~/.claude; ln -s {rig.home}/outside ~/.claude/projects")
        sh("ln -s {rig.home}/outside/overwritten ~/.claude/settings.json")
        """,
        provider="claude",
    )
    issue = workspace.create_issue(assignee="coder")
    workspace.settled(issue.id)
    Terminal(workspace)("issue comment", issue.number, "Again.")

    for task in workspace.tasks():
        rig.found(task)
        checkpoints = workspace.client.work.ListCheckpoints(ListCheckpointsRequest(task=task.id)).checkpoints
        assert [part.name for each in checkpoints for part in each.parts if part.name == "session"] == []
    assert [path.name for path in (rig.home / "outside").iterdir()] == ["project"]
