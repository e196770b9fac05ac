"""A team that uses one release of Taskyard, and leaves work of every kind half done."""

import json
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from tests.support.waiting import PATIENCE, eventually

SCRIPTS = {
    "coder": """
        session()
        usage(100, 20)
        note("found", sorted(path.name for path in Path().glob("*.txt")))
        write(f"{task_id}.txt", "naïve ☃")
        result("Done ☃.")
    """,
    "asker": """
        session()
        if run == 1:
            taskyard("ask", "Which colour?")
    """,
    "reporter": "gate(); say('Almost there.'); result('Kept on disk.')",
    "failer": "fail('It cannot be done.')",
}
INTERRUPTED = """
    session()
    if attempt == 1:
        write("committed.txt", "committed")
        commit("Half of the work")
        write("uncommitted.txt", "uncommitted")
        gate()
    write("rest.txt", "the rest")
"""


class Team:
    """Types the commands of the release whose `python` it has, and starts that release's runtimes."""

    def __init__(self, workspace, python):
        self.workspace, self.python = workspace, python
        self.project = workspace.repository()
        sources = SCRIPTS | {"mover": INTERRUPTED, "stayer": INTERRUPTED}
        self.scripts = {name: workspace.script(name, source) for name, source in sources.items()}
        self.issues = {}  # their numbers, by a word for each

    def cli(self, line, *more, **options):
        """Run the words of `line`, then `more` as they are, and return the JSON that is printed."""
        program = Path(self.python).with_name("taskyard")
        return json.loads(
            self.workspace.cli(*line.split(), *more, "--json", program=program, **options).stdout
        )

    def read_everything(self, python):
        """All that the SDK of this Python can read of the workspace."""
        argv = [python, Path(__file__).with_name("read_everything.py")]
        return json.loads(subprocess.check_output(argv, env=self.workspace.env, timeout=PATIENCE))

    def begin_work(self):
        """Leave one runtime, `self.runtime`, in the middle of two runs, and everything else at rest."""
        self.cli("apply -f -", input=json.dumps(self._documents()))
        self._make_tokens()
        self._leave_a_checkpoint()
        self.runtime = self.workspace.runtime("staying", python=self.python)

        self._file("reviewed", "--assign=coder", "--repo=web", "--priority=high")
        self._file("gated", "--workflow=ship", "--repo=web", "--start")
        self._file("asking", "--assign=asker")
        self._file("unassigned")
        self.cli("task submit Fail --agent=failer")
        self.chat = self.cli("chat create lobby --agent=coder")["id"]
        self.cli("chat send", self.chat, "Hello")
        self.webhook = self.cli("autopilot webhook nightly")
        self.cli("autopilot trigger nightly")
        self._wait_for_tasks(but={"mover"})
        self.cli("issue comment", self.issues["unassigned"], "Later, perhaps.")

        self._file("staying", "--assign=stayer", "--repo=web")
        self._wait_for_checkpoint("stayer")
        self.unreported = self.cli("task submit Report --agent=reporter")["id"]
        self.scripts["reporter"].wait_at()

    def interrupt_runtime(self):
        """Kill the runtime while its data folder holds an unfinished run and an unsent result."""
        scheduler = self.workspace.cluster.scheduler
        scheduler.kill()
        self.scripts["reporter"].open()
        eventually((self.runtime.data_dir / "attempts" / f"{self.unreported}.1" / "outcome").exists)
        self.runtime.kill()
        self.runtime.wait_for_descendants()
        scheduler.start()

    def finish_work(self):
        """Finish all that `begin_work` began, once its runtime has been restarted, and check the results."""
        chat_session = self.workspace.tasks(chat=self.chat)[0].session_id
        self.cli("agent resume mover")
        self.cli("step approve", self.issues["gated"], "plan")
        self.cli("issue comment", self.issues["reviewed"], "One more thing.")
        [question] = [item for item in self.cli("inbox list") if item["kind"] == "INBOX_KIND_QUESTION"]
        self.cli("inbox answer", question["id"], "Green.")
        self.cli("chat send", self.chat, "Hello again")
        self.cli("autopilot trigger nightly")
        self._wait_for_tasks()

        self._check_interrupted_runs()
        self._check_issues()
        chat_runs = [run for run in self.scripts["coder"].runs if "Hello again" in run.prompt]
        assert [run.resumed for run in chat_runs] == [chat_session]
        runs = self.cli("autopilot runs nightly")
        assert [run["status"] for run in runs] == ["AUTOPILOT_RUN_STATUS_COMPLETED"] * 2
        self._check_tokens()
        assert self.cli("issue create Next")["number"] == str(len(self.issues) + 1)

    def _documents(self):
        agents = [
            {"kind": "Agent", "name": name, "provider": "command", "command": script.command}
            | {"env": {"COLOUR": "red"}, "run_timeout": "1h", "daily_budget": {"tokens": 100_000}}
            for name, script in self.scripts.items()
        ]
        plan = {"id": "plan", "agent": "coder", "review": {"by": "person"}}
        build = {"id": "build", "agent": "coder", "needs": ["plan"], "check": "test -f greeting.txt"}
        far_from_now = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
        nightly = {"agent": "coder", "prompt": "Tidy up.", "cron": far_from_now, "mode": "run"}
        return [
            *agents,
            {"kind": "Repository", "name": "web", "url": str(self.project)},
            {"kind": "Workflow", "name": "ship", "nodes": [plan, build]},
            {"kind": "Autopilot", "name": "nightly", **nightly},
        ]

    def _make_tokens(self):
        self.viewer = self.cli("token create --kind=viewer --expires=30d")
        self.revoked = self.cli("token create --kind=member")
        self.cli("token revoke", self.revoked["id"])

    def _check_tokens(self):
        def exit_code(token, *words):
            return self.workspace.cli(*words, env={"TASKYARD_TOKEN": token["secret"]}, check=False).returncode

        assert exit_code(self.viewer, "issue", "list") == 0
        assert exit_code(self.viewer, "issue", "create", "Not allowed") == 1
        assert exit_code(self.revoked, "issue", "list") == 1

    def _file(self, word, *options):
        self.issues[word] = self.cli("issue create", f"The {word} issue", *options)["number"]

    def _leave_a_checkpoint(self):
        """Leave a queued task whose runtime is gone for good, so that only the store has its work."""
        leaving = self.workspace.runtime("leaving", python=self.python)
        self._file("moving", "--assign=mover", "--repo=web")
        self._wait_for_checkpoint("mover")
        self.cli("agent pause mover")
        assert leaving.terminate() == 0

    def _wait_for_checkpoint(self, agent):
        task_id = self.scripts[agent].wait_at().task_id

        def saved_files():
            repositories = self.workspace.task(task_id).work.repositories
            return [file.path for each in repositories for file in each.task_changes.files]

        eventually(saved_files, lambda paths: "uncommitted.txt" in paths)

    def _wait_for_tasks(self, but=()):
        def unfinished():
            tasks = [task for task in self.workspace.tasks() if task.agent not in but]
            return [t for t in tasks if not (t.HasField("end_time") and t.attempts[-1].HasField("exit_time"))]

        eventually(unfinished, lambda tasks: not tasks)

    def _branch(self, word):
        return self.workspace.settled(self.issues[word]).work.repositories[0].branch

    def _check_interrupted_runs(self):
        for word, agent in (("moving", "mover"), ("staying", "stayer")):
            first, second = self.scripts[agent].runs
            assert second.resumed == f"session-{first.task_id}-1"
            assert {"committed.txt", "uncommitted.txt", "rest.txt"} <= set(
                self.project.files(self._branch(word))
            )
            assert "Half of the work" in self.project.git("log", "--format=%s", self._branch(word))
        first, second = self.scripts["stayer"].runs
        assert second.cwd == first.cwd
        reported = self.workspace.task(self.unreported)
        assert (reported.output, len(reported.attempts)) == ("Kept on disk.", 1)
        assert sorted(runtime["name"] for runtime in self.cli("runtime list")) == ["leaving", "staying"]

    def _check_issues(self):
        statuses = {issue["number"]: issue["status"] for issue in self.cli("issue list")}
        assert {
            word: statuses[number].removeprefix("ISSUE_STATUS_") for word, number in self.issues.items()
        } == {
            **dict.fromkeys(("moving", "staying", "reviewed", "asking"), "REVIEW_PENDING"),
            "gated": "COMPLETED",
            "unassigned": "DRAFT",
        }
        for word in ("gated", "reviewed"):  # In each, a task from before and one from after wrote a file.
            files = [f"{task.id}.txt" for task in self.workspace.tasks(issue=self.issues[word])]
            assert [self.project.show(self._branch(word), file) for file in files] == ["naïve ☃"] * 2
        asked, answered = self.scripts["asker"].runs
        assert "Green." in answered.prompt
        assert answered.resumed == f"session-{asked.task_id}-1"
