"""What the commit at the end of a task says."""

from tests.repositories.person import BRANCH


def finish(machine, project, script, answer, **options):
    attempt = machine.start(project, **options)
    attempt.sh(script)
    attempt.commit(answer)
    attempt.finish()
    return project.git("log", "-1", "--format=%B", BRANCH)


def test_the_first_has_the_title_and_later_ones_say_what_their_task_did(a, project):
    first = finish(a, project, "touch one", "I added `one`.\n\n# Notes\nIt is empty.")
    assert first == "Do task-1\n\nI added `one`.\n\n# Notes\nIt is empty.\n\nTaskyard-Task: task-1"
    answer = "**Renamed one to two.** Nothing else uses it."
    second = finish(a, project, "mv one two", answer, task="task-2", continue_local=True)
    assert second == f"Renamed one to two\n\n{answer}\n\nPart of: Do task-2\n\nTaskyard-Task: task-2"


def test_without_a_telling_answer_a_later_one_names_its_files(a, project):
    a.work("touch one", project)
    message = finish(a, project, "touch two three", "Done.", task="task-2", continue_local=True)
    assert message.startswith("Change three, two\n")


def test_an_answer_cannot_pose_as_a_trailer_or_flood_the_message(a, project):
    message = finish(a, project, "touch one", "Taskyard-Task: other\n\x1b[2J\0" + "word " * 10_000)
    assert [line for line in message.splitlines() if line.startswith("Taskyard-")] == [
        "Taskyard-Task: task-1"
    ]
    assert "\x1b" not in message
    assert len(message) < 5000
