"""Queueing many tasks in one call."""

import io
import json

import pytest

from taskyard.core import limits
from taskyard.core.errors import InvalidArgument, NotFound

GOOD = {"agent": "coder", "prompt": "Do it."}


def test_a_batch_runs_in_its_order_and_a_repeat_queues_nothing(store):
    requests = [GOOD | {"prompt": prompt} for prompt in "bcd"] + [
        {"agent": "REVIEWER", "prompt": "a", "priority": 1}
    ]
    answer = store.BatchCreateTasks(requests=requests, request_id="once")
    assert store.BatchCreateTasks(requests=requests, request_id="once") == answer
    assert [task.id for task in answer.tasks] == [task.id for task in store.tasks()]

    runtime = store.runtime(slots=1)
    assert [runtime.run.complete().prompt for _ in requests] == list("abcd")
    assert store.history(answer.tasks[0]) == ["queued", "dispatched", "running", "completed"]


def test_the_answer_to_the_largest_batch_fits_a_stock_client(store):
    answer = store.BatchCreateTasks(requests=[GOOD | {"prompt": "x" * 2800}] * limits.TASKS_PER_BATCH)
    assert len({task.id for task in answer.tasks}) == limits.TASKS_PER_BATCH
    assert answer.ByteSize() < 4 * limits.MIB


@pytest.mark.parametrize(
    ("requests", "error", "message"),
    [
        ([], InvalidArgument, "from 1 to 1,000 tasks, not 0"),
        ([GOOD] * 1001, InvalidArgument, "from 1 to 1,000 tasks, not 1,001"),
        ([GOOD | {"prompt": "x" * limits.MIB}] * 4, InvalidArgument, "over the limit of 3 ?MiB"),
        ([GOOD, GOOD | {"prompt": " "}], InvalidArgument, r"requests\[1\]: prompt: it is empty"),
        ([GOOD, GOOD | {"agent": "nobody"}], NotFound, r"requests\[1\]: There is no agent 'nobody'"),
        ([GOOD | {"request_id": "own"}], InvalidArgument, r"requests\[0\]: request_id"),
    ],
)
def test_a_refused_batch_names_the_cause_and_queues_nothing(store, requests, error, message):
    with pytest.raises(error, match=message):
        store.BatchCreateTasks(requests=requests)
    assert store.tasks() == []


def test_the_command_queues_a_task_for_each_line_of_a_file_as_editors_save_it(store, cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfOne\r\n\r\n  \r\nTwo\r\n")))
    assert "Queued 2 tasks for coder." in cli("task submit --agent coder --priority high --each-line -")
    [third] = json.loads(cli("task submit --agent coder --each-line Three --json"))

    assert [(task.prompt, task.priority > 0) for task in store.tasks()] == [
        ("One", True),
        ("Two", True),
        (third["prompt"], False),
    ]
    assert "from 1 to 1,000 lines, not 0" in cli("task submit --agent coder --each-line ' '", 2)
