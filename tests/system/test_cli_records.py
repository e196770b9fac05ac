"""Setting things up from the command line."""

import json
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from taskyard.core.providers import CODING_TOOLS
from taskyard.v1.autopilot_pb2 import FireWebhookRequest
from tests.support.terminal import Terminal

TEAM = """\
kind: Workflow
name: feature
nodes:
  - {id: plan, agent: Coder, review: {by: person}, timeout: 100m}
  - {id: build, agent: coder, max_retries: 0}
edges: [{source: plan, target: build}]
---
kind: Agent
name: coder
provider: command
command: sh -c 'echo "no"'
env: {VERSION: 1.10}
mcp_servers: [{name: docs, command: docs-server --stdio}]
---
kind: Repository
name: web
url: https://example.invalid/web.git
---
kind: Autopilot
name: nightly
workflow: feature
prompt: |
  Tidy up.
  Then stop.
cron: 0 3 1 1 *
repositories: [web]
priority: low
"""


@pytest.fixture
def taskyard(workspace):
    return Terminal(workspace)


@pytest.mark.parametrize(
    ("kind", "creation", "change", "field"),
    [
        ("agent", "--provider claude", "--model", "model"),
        ("repo", "--url https://example.invalid/a.git", "--base-branch", "base_branch"),
        ("chat", "--agent coder", "--topic", "topic"),
        ("autopilot", "--agent coder --prompt Go.", "--prompt", "prompt"),
        ("workflow", "--template bug-fix --agent coder", "--description", "description"),
    ],
)
def test_a_record_is_created_listed_shown_changed_and_removed(
    workspace, taskyard, kind, creation, change, field
):
    workspace.create_agent("coder", provider="claude")

    created = taskyard.json(f"{kind} create Thing {creation}")
    assert "already" in taskyard(f"{kind} create thing {creation}", code=1).err
    assert taskyard.json(f"{kind} list")[-1]["id"] == created["id"]
    assert "Thing" in taskyard(f"{kind} list").out
    assert taskyard.json(f"{kind} update THING {change} other")[field] == "other"
    assert "other" in taskyard(f"{kind} get {created['id']}").out
    assert "Thing" in taskyard(f"{kind} remove thing").out
    assert f"`taskyard {kind} list`" in taskyard(f"{kind} get thing", code=1).err


def test_flags_fill_an_agent_and_an_update_changes_only_what_it_names(taskyard):
    created = taskyard.json(
        "agent create a --provider command --command 'run \"a b\"' --instructions - --label gpu=a=1 "
        "--secret KEY --on-offline wait --run-timeout 90m --daily-tokens 1000 --daily-cost 2.5 "
        "--wait-for-quota",
        input="\ufeffBe brief.",
    )
    expected = {
        "command": ["run", "a b"],
        "instructions": "Be brief.",
        "labels": {"gpu": "a=1"},
        "secrets": ["KEY"],
        "on_offline": "ON_OFFLINE_WAIT",
        "run_timeout": "5400s",
        "daily_budget": {"tokens": "1000", "cost_usd": 2.5, "tasks": 0},
        "wait_for_quota": True,
        "paused": False,
    }
    assert {name: created[name] for name in expected} == expected

    changed = taskyard.json("agent update a --daily-tokens 5 --label '' --no-wait-for-quota")

    budget = {"tokens": "5", "cost_usd": 2.5, "tasks": 0}
    assert changed.pop("etag") != created.pop("etag")
    assert changed == created | {"daily_budget": budget, "labels": {}, "wait_for_quota": False}
    assert "run 'a b'" in taskyard("agent get a").out
    assert "Say what to change" in taskyard("agent update a", code=2).err


def test_workspaces_agents_runtimes_and_autopilots_pause_and_resume(workspace, taskyard):
    workspace.runtime("box")
    taskyard("agent create coder --provider claude")
    taskyard("autopilot create nightly --agent coder --prompt Go.")

    for kind, name in {
        "workspace": workspace.name,
        "agent": "coder",
        "runtime": "box",
        "autopilot": "nightly",
    }.items():
        for verb in ("pause", "resume"):
            taskyard(f"{kind} {verb} {name}")
            assert taskyard.json(f"{kind} get {name}")["paused"] is (verb == "pause")
    assert taskyard.json("runtime update box --paused --lift-holds")["paused"]
    assert [(each["name"], each["status"]) for each in taskyard.json("runtime list")] == [
        ("box", "RUNTIME_STATUS_ONLINE")
    ]
    assert "missing" in taskyard("runtime get box").out


def test_a_path_is_sent_as_the_repositorys_root_on_this_host(workspace, taskyard):
    project = workspace.repository(files={"src/main.py": "pass\n"})
    (project.path / "src/main.py").write_text("changed\n")
    taskyard("repo create web --url git@example.invalid:web.git")

    printed = taskyard("issue create Fix --repo . --repo web --json", cwd=project.path / "src")

    local, registered = json.loads(printed.out)["repositories"]
    assert (Path(local["url"]), local["host"]) == (project.path.resolve(), socket.gethostname())
    assert registered["name"] == "web"
    assert "uncommitted changes" in printed.err


def test_a_token_signs_in_elsewhere_until_it_is_revoked(workspace, taskyard, lab):
    secret = taskyard("token create --kind viewer --name ci --expires 30d").out.strip()
    expiry = datetime.fromisoformat(taskyard.json("token get ci")["expire_time"])
    assert abs(expiry - datetime.now(UTC) - timedelta(days=30)) < timedelta(hours=1)
    assert secret not in taskyard("token list").out
    elsewhere, profile = Terminal(lab), Path(lab.env["TASKYARD_HOME"], "profile.json")

    elsewhere("login", workspace.cluster.address, input="wrong\n", code=1)
    assert not profile.exists()
    assert "as ci (viewer)" in elsewhere("login", workspace.cluster.address, input=f"{secret}\n").out
    assert profile.stat().st_mode & 0o777 == 0o600
    assert elsewhere.json("agent list") == []
    elsewhere("agent create a --provider claude", code=1)

    assert "expire_time" not in taskyard.json("token update ci --expires ''")
    taskyard("token revoke ci")
    assert elsewhere("agent list", code=1).err.count("\n") == 1


def test_an_operator_moves_between_workspaces(cluster, lab):
    taskyard = Terminal(lab)
    taskyard("login", cluster.address, "--token", cluster.operator_token)

    taskyard("workspace create side --daily-cost 5")
    taskyard("--workspace side agent create a --provider claude")
    assert taskyard.json("agent list") == []
    taskyard("workspace use SIDE")
    assert [agent["name"] for agent in taskyard.json("agent list")] == ["a"]

    taskyard("workspace delete side")
    assert "side" not in taskyard("workspace list").out


def outcomes(results):
    return {result["outcome"].removeprefix("APPLY_OUTCOME_") for result in results}


def test_applying_twice_or_applying_an_export_changes_nothing(workspace, taskyard):
    (workspace.folder / "team").mkdir()
    (workspace.folder / "team/all.yml").write_text(TEAM)

    assert outcomes(taskyard.json("apply -f team --dry-run")) == {"CREATED"}
    assert outcomes(taskyard.json("apply -f team/all.yml")) == {"CREATED"}
    assert taskyard("apply -f team").out.split()[:3] == ["Workflow", "feature", "unchanged"]

    for command in ("export", "export --json", "export workflow FEATURE"):
        assert outcomes(taskyard.json("apply -f -", input=taskyard(command).out)) == {"UNCHANGED"}
    copy = Terminal(workspace.cluster.workspace())
    copy("apply -f -", input=taskyard("export").out)
    assert copy("export").out == taskyard("export").out


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("0 3 1 1 *", "61 3 * * *", ["nightly", "cron"]),
        ("build, agent: coder", "build, agent: nobody", ["feature", "build", "nobody"]),
        ("timeout: 100m", "needs: build", ["feature", "cycle", "plan"]),
        ("max_retries", "max_retry", ["standard input", "feature", "build", "max_retries"]),
    ],
)
def test_one_bad_document_applies_none(taskyard, right, wrong, words):
    refusal = taskyard("apply -f -", input=TEAM.replace(right, wrong), code=2).err

    assert all(word in refusal for word in words), refusal
    assert taskyard("export").out == ""


def test_each_template_makes_a_valid_workflow(workspace, taskyard):
    for name in ("a", "b"):
        workspace.create_agent(name, provider="claude")
    names = [template["name"] for template in taskyard.json("workflow templates")]

    assert names == ["bug-fix", "parallel-feature", "plan-build-review"]
    for name in names:
        nodes = taskyard.json(
            f"workflow create {name} --template {name} --agent a --reviewer b --check make"
        )["nodes"]
        assert {node["agent"] for node in nodes} == {"a"}
        assert (nodes[-1]["review"]["agent"], nodes[-1]["check"]) == ("b", "make")
    assert "●─┴─╯  join" in taskyard("workflow get parallel-feature").out


def test_a_preview_is_one_time_a_line_across_a_change_of_the_clocks(taskyard):
    schedule = "--cron '0 9 * * *' --timezone Europe/Paris --from 2030-03-30T00:00:00Z --count 2"

    assert (
        taskyard(f"autopilot preview {schedule}").out
        == "2030-03-30T09:00:00+01:00\n2030-03-31T09:00:00+02:00\n"
    )
    assert taskyard.json(f"autopilot preview {schedule}") == ["2030-03-30T08:00:00Z", "2030-03-31T07:00:00Z"]
    assert "cron" in taskyard("autopilot preview --cron soon", code=2).err


def test_an_autopilot_fires_by_hand_and_by_its_webhook(workspace, taskyard):
    workspace.create_agent("coder", provider="claude")
    taskyard("autopilot create nightly --agent coder --prompt Go. --cron '0 3 1 1 *' --mode run")

    assert "queued task" in taskyard("autopilot trigger nightly").out
    secret = taskyard("autopilot webhook nightly").out.strip().removeprefix("/hooks/")
    workspace.client.autopilots.FireWebhook(FireWebhookRequest(secret=secret))

    runs = [(run["trigger"], run["status"]) for run in taskyard.json("autopilot runs nightly")]
    assert runs == [
        ("AUTOPILOT_TRIGGER_WEBHOOK", "AUTOPILOT_RUN_STATUS_SKIPPED"),
        ("AUTOPILOT_TRIGGER_MANUAL", "AUTOPILOT_RUN_STATUS_ACTIVE"),
    ]
    assert taskyard("autopilot get nightly").out.count("-01-01T03:00:00+00:00") == 3
    taskyard("autopilot webhook nightly --remove")
    assert not taskyard.json("autopilot get nightly")["has_webhook"]


def test_lists_filter_and_say_when_there_is_more(workspace, taskyard):
    for name in ("a", "b"):
        workspace.create_agent(name, provider="claude")
    for number in range(51):
        workspace.submit("a", f"Chore {number}")
    taskyard("issue create 'Fix the [red]door' --assign b --priority urgent")
    taskyard("issue create Paint --description 'the DOOR'")
    taskyard("issue archive 2")

    table = taskyard("task list")
    assert (table.out.count("\n"), "--limit 0" in table.err) == (51, True)
    assert len(taskyard.json("task list")) == 52
    for filters in (
        "--agent b",
        "--issue 1",
        "--source assignment,chat",
        "--search DOOR --status queued",
        "-n 1",
    ):
        assert [task["priority"] for task in taskyard.json(f"task list {filters}")] == [20], filters
    assert "No tasks match" in taskyard("task list --status failed").err
    assert "Fix the [red]door" in taskyard("issue list --search door --agent b").out
    assert [issue["title"] for issue in taskyard.json("issue list --status archived")] == ["Paint"]
    assert [event["status"] for event in taskyard.json("events --issue 2 --kind issue")][
        -1
    ] == "ISSUE_STATUS_ARCHIVED"
    assert taskyard("events -n 1").out.split()[-2:] == ["moved", "archived"]


def test_doctor_says_who_pays_here_and_on_a_runtime_with_a_key(workspace, taskyard):
    codex = workspace.programs / "codex"
    codex.write_text("#!/bin/sh\necho 1.2.3\n")
    codex.chmod(0o755)
    workspace.create_agent("coder", provider="codex")
    workspace.runtime("pod", env={"CODEX_API_KEY": "dummy"})

    said = " ".join(taskyard("doctor").out.split())

    assert "1.2.3 The subscription or account that it is signed in to pays" in said
    assert "codex on pod: CODEX_API_KEY pays, even if a subscription is signed in" in said


def test_doctor_lists_the_twelve_tools_and_what_is_wrong(workspace, taskyard):
    pi = workspace.programs / "pi"
    pi.write_text("#!/bin/sh\necho 1.2.3\n")
    pi.chmod(0o755)
    workspace.create_agent("stuck", provider="codex")
    workspace.runtime()

    lines = {line.split()[0]: line for line in taskyard("doctor", code=1).out.splitlines() if line}

    assert lines.keys() >= set(CODING_TOOLS)
    assert lines["pi"].split() == ["pi", "ready", "1.2.3"]
    assert "missing" in lines["codex"]
    assert "agent stuck" in lines["✗"]
    taskyard("agent update stuck --provider pi")
    assert taskyard.json("doctor")["problems"] == []


def test_a_repositorys_settings_pass_through_flags_export_and_apply(workspace, taskyard):
    flags = "--hooks --sign --copy-files .env --sparse web/ --setup make --cache out --cache-inputs '*.lock'"
    created = taskyard.json(f"repo create app --url git@example.invalid:app.git {flags}")
    (file := workspace.folder / "app.yaml").write_text(taskyard("export").out)
    taskyard("repo delete app")

    taskyard("apply -f", file)

    settings = {"hooks": True, "sign": True, "copy_files": [".env"], "sparse": ["web"], "cache": ["out"]}
    for record in (created, taskyard.json("repo get app")):
        assert (settings | {"cache_inputs": ["*.lock"]}).items() <= record.items()
    assert "leads outside" in taskyard("repo update app --cache ../out", code=2).err
