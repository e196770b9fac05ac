import json
import unicodedata
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from taskyard.cli import terminal
from taskyard.cli.transcript import Transcript
from taskyard.v1.log_pb2 import LogEntry
from taskyard.v1.task_pb2 import Task


def entry(kind, text, **fields):
    return LogEntry(kind=f"LOG_KIND_{kind}", text=text, **fields)


def shown(capsys, entries, **options):
    transcript = Transcript(None, Task(), **options)
    transcript.show(entries)
    transcript.end_line()
    return capsys.readouterr().out.splitlines()


@given(st.text(st.sampled_from("\x1b[]0;2Jm\x07\x9b\r\n\x08\\a") | st.characters()))
def test_no_control_character_survives(text):
    assert {char for char in terminal.clean(text) if unicodedata.category(char) == "Cc"} <= {"\n", "\t"}


def test_markup_stays_text_and_escape_codes_go(capsys):
    hostile = "[bold]a[/nope] :smile: \x1b[2J\x1b]0;title\x07b"
    terminal.say(hostile)
    terminal.table(["x"], [[f"{hostile}\nc"]])
    terminal.stream([(hostile, "red")])

    plain = "[bold]a[/nope] :smile: b"
    assert capsys.readouterr().out.splitlines() == [plain, "X", f"{plain} c", plain]


def test_lines_and_the_live_graph_share_one_console():
    assert terminal.console() is terminal.console(False) is not terminal.console(stderr=True)


def test_tool_calls_are_folded_unless_asked_for_in_full(capsys):
    arguments = json.dumps({"description": "Run the tests", "command": "make test"})
    entries = [
        entry("THINKING", "Hmm."),
        entry("TOOL_CALL", arguments, tool_name="Bash"),
        entry("TOOL_RESULT", "1\n2\n3\n4\n5\n"),
    ]

    assert shown(capsys, entries) == ["▸ Bash make test", "  │ 1", "  │ 2", "  │ 3", "  │ … 2 more lines"]
    assert shown(capsys, entries, full=True) == [
        "Hmm.",
        f"▸ Bash {arguments}",
        *(f"  │ {n}" for n in "12345"),
    ]


def test_pieces_of_text_join_and_an_answer_is_shown_once(capsys):
    entries = [
        entry("TEXT", "It is ", partial=True),
        entry("TEXT", "done.\nBye", partial=True),
        entry("RESULT", "It is done.\nBye"),
        entry("NOTICE", "Saved."),
        entry("RESULT", "Another answer."),
    ]
    lines = ["It is done.", "Bye", "• Saved.", "Another answer."]

    assert shown(capsys, entries) == lines
    assert shown(capsys, entries, label=("api │ ", "")) == [f"api │ {line}" for line in lines]


def test_lines_that_come_late_from_a_lost_attempt_do_not_pass_for_its_successors(capsys):
    task = Task(id="0123456789", agent="coder")
    client = SimpleNamespace(tasks=SimpleNamespace(GetTask=lambda _: SimpleNamespace(task=task)))
    transcript = Transcript(client, task)

    for number, text in [(2, "Working"), (1, "It broke"), (2, "Done"), (1, "It broke again")]:
        transcript.show([entry("TEXT", text, attempt=number)])

    assert capsys.readouterr().out.splitlines() == [
        "── coder, attempt 2",
        "Working",
        "Attempt 1 sent more lines after it had ended; `taskyard task logs 01234567` shows them.",
        "Done",
    ]
