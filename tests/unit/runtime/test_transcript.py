import asyncio
import json
from itertools import pairwise
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from taskyard.core import limits
from taskyard.core.text import shorten
from taskyard.runtime_agent.reports.masking import Masker
from taskyard.runtime_agent.reports.transcript import Transcript
from taskyard.v1 import log_pb2
from taskyard.v1.log_pb2 import LOG_KIND_STDERR, LOG_KIND_TEXT, LogEntry

SECRET = "abab-secret-abab"


def batches(entries, secrets=(SECRET,)):
    async def write():
        transcript = Transcript(SimpleNamespace(add=reports.append), Masker(secrets))
        for entry in entries:
            transcript.add(entry)
        transcript.flush()

    reports = []
    asyncio.run(write())
    return [report.log for report in reports]


def logged(entries, secrets=(SECRET,)):
    return [entry for batch in batches(entries, secrets) for entry in batch.entries]


@given(st.lists(st.sampled_from([SECRET, "abab", "ab", "-secret-", " "]), max_size=8), st.data())
def test_a_secret_is_masked_wherever_partial_entries_split_it(words, data):
    text = "".join(words)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    entries = []
    for start, end in pairwise([0, *cuts, len(text)]):
        entries.append(LogEntry(kind=LOG_KIND_TEXT, text=text[start:end], partial=True))
        entries.append(LogEntry(kind=LOG_KIND_STDERR, text="a warning"))

    said = "".join(entry.text for entry in logged(entries) if entry.kind == LOG_KIND_TEXT)

    assert said == text.replace(SECRET, "***")


def test_text_held_back_keeps_its_place_before_a_tool_call():
    entries = [
        LogEntry(kind=LOG_KIND_TEXT, text="I will grab", partial=True),
        LogEntry(kind=log_pb2.LOG_KIND_TOOL_CALL, text="ls"),
    ]
    assert "".join(entry.text for entry in logged(entries)) == "I will grabls"


def test_a_secret_is_masked_line_by_line_inside_json_and_where_text_was_cut():
    key = '{\n"first line of the key"\nsecond line of the key\n}'
    masker = Masker([key, SECRET, "", " "])

    assert masker.mask("second line of the key") == "***"
    assert masker.mask(json.dumps({"key": key})) == '{"key": "***"}'
    assert masker.mask("{ a brace }") == "{ a brace }"
    assert masker.mask(shorten("The key: " + SECRET + "." * 100, 47)).startswith("The key: *** [shortened")


def test_a_full_log_says_so_once_and_still_takes_the_result(monkeypatch):
    monkeypatch.setattr(limits, "LOG_BYTES_PER_ATTEMPT", 10 * limits.KIB)
    lines = [LogEntry(kind=LOG_KIND_TEXT, text="x" * limits.KIB) for _ in range(100)]

    *kept, notice, result = logged([*lines, LogEntry(kind=log_pb2.LOG_KIND_RESULT, text="Done.")])

    assert len(kept) == 10
    assert "limit of 10 KiB" in notice.text
    assert result.text == "Done."


def test_batches_are_few_and_small():
    made = batches(LogEntry(kind=LOG_KIND_TEXT, text="x" * 100) for _ in range(10_000))

    assert sum(len(batch.entries) for batch in made) == 10_000
    assert len(made) < 20
    assert max(batch.ByteSize() for batch in made) < 256 * limits.KIB
