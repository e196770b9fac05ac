"""No line that a tool prints, however odd, may crash a reader or spoil a good run."""

import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskyard.runtime_agent.providers import PROVIDERS, Answer, Job
from taskyard.runtime_agent.providers.acp import AcpProvider, AcpReader
from taskyard.runtime_agent.providers.data import Data
from taskyard.runtime_agent.providers.output import Output
from taskyard.runtime_agent.providers.tools.claude import ClaudeDialogue
from taskyard.runtime_agent.providers.tools.codex_server import CodexDialogue
from taskyard.runtime_agent.providers.tools.pi import PiDialogue
from taskyard.v1 import task_pb2 as task
from taskyard.v1.agent_pb2 import Agent
from tests.unit.providers.host import Host
from tests.unit.providers.samples import LEDGER_RECORDS, RUNS

JOB = Job(Agent(), Path("/work"), Path("/home"), {}, Path("/scratch"), "Do the work.")
DIALOGUES = {"claude dialogue": ClaudeDialogue, "codex dialogue": CodexDialogue, "pi dialogue": PiDialogue}

scalars = st.sampled_from(
    [None, True, -1, 0, 7, 10**40, 0.5, float("nan"), float("inf"), "", "\0", "\ud800", "é" * 5000, "error"]
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("text"), inner)
)
noise = st.one_of(
    st.text(max_size=20).map(lambda text: "." + text.replace("\0", "")),
    st.builds(lambda value: json.dumps({"type": "brand.new", "event": "novel", "data": value}), values),
    st.sampled_from(["", "null", "[1]", '{"type": ', '{"a":' * 5000, "{}", '{"type": {}}', "9" * 5000]),
)


def reader_of(name):
    out = Output(Host(JOB), "")
    if name in DIALOGUES:
        return DIALOGUES[name](JOB, out)
    if not isinstance(provider := PROVIDERS[name], AcpProvider):
        return provider.reader(JOB, out)
    reader = AcpReader(JOB, out)
    reader.prompted = True
    return reader


def read(name, lines, exit_code=0):
    reader = reader_of(name)
    for line in lines:
        reader.line(line if isinstance(line, str) else json.dumps(line))
    result = Answer(reader.out.last_message) if name == "acp" else reader.conclude(name, exit_code)
    asyncio.run(reader.out.flush())
    return result, reader.out.host


def damaged(value, draw):
    """The value with one part of it, at any depth, replaced by something else."""
    if isinstance(value, dict) and value and draw(st.integers(0, 4)):
        key = draw(st.sampled_from(sorted(value)))
        return value | {key: damaged(value[key], draw)}
    if isinstance(value, list) and value and draw(st.booleans()):
        return [damaged(item, draw) for item in value]
    return draw(values)


def test_every_reader_has_a_sample():
    readers = {type(reader_of(name)) for name in [*PROVIDERS, *DIALOGUES]}
    assert readers == {type(reader_of(name)) for name in RUNS}


@pytest.mark.parametrize("name", RUNS)
@settings(max_examples=settings.default.max_examples // 2)
@given(data=st.data())
def test_unknown_events_and_malformed_lines_change_nothing(name, data):
    lines = list(RUNS[name])
    for line in data.draw(st.lists(noise, max_size=5)):
        lines.insert(data.draw(st.integers(0, len(lines))), line)

    result, host = read(name, lines)

    assert result == Answer("Done")
    assert host.usage.output_tokens == (0 if name in ("acp", "codex dialogue", "copilot") else 20)


@pytest.mark.parametrize("name", RUNS)
@settings(max_examples=settings.default.max_examples // 2)
@given(data=st.data())
def test_known_events_of_the_wrong_shape_give_what_can_be_stored(name, data):
    result, host = read(name, [damaged(event, data.draw) for event in RUNS[name]])

    texts = [entry.text for entry in host.entries] + [session for session, _ in host.sessions]
    texts.append(result.text if isinstance(result, Answer) else result.message)
    assert b"\0" not in "".join(texts).encode()
    assert all(value >= 0 for _, value in host.usage.ListFields())


@pytest.mark.parametrize("name", LEDGER_RECORDS)
@settings(max_examples=settings.default.max_examples // 2)
@given(data=st.data())
def test_a_ledger_counts_a_record_once_and_survives_damaged_ones(name, data):
    out = Output(Host(JOB), "")
    ledger, record = PROVIDERS[name].ledger(JOB, out), LEDGER_RECORDS[name]
    ledger.take(Data(record))
    ledger.take(Data(record))
    assert (out.usage.input_tokens, out.usage.cache_read_tokens, out.usage.output_tokens) == (70, 30, 20)

    ledger.take(Data(damaged(record, data.draw)))
    assert all(value >= 0 for _, value in out.usage.ListFields())


@pytest.mark.parametrize("name", [name for name in RUNS if name not in ("acp", "command")])
def test_a_stream_that_stops_before_its_last_event_has_no_result(name):
    for length in range(len(RUNS[name])):
        result, _ = read(name, RUNS[name][:length])
        assert result.cause == task.FAILURE_CAUSE_NO_RESULT


def test_a_result_does_not_excuse_a_crash():
    result, _ = read("claude", RUNS["claude"], exit_code=-9)
    assert result.cause == task.FAILURE_CAUSE_CRASH
    assert "signal 9" in result.message
