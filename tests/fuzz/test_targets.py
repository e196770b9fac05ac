"""A short pass over every target, the same each time, and the proof that the bounds can be broken."""

import logging
import re

import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st

from taskyard.runtime_agent.providers import PROVIDERS
from tests.fuzz import bounds, targets
from tests.fuzz.bounds import OutOfBounds, bounded
from tests.fuzz.mutations import as_json
from tests.fuzz.targets import tools


@pytest.mark.parametrize("target", [*map(targets.load, targets.NAMES)], ids=targets.NAMES)
@settings(max_examples=settings.default.max_examples * 2)
@given(chance=st.randoms(use_true_random=False))
def test_damaged_input_gives_a_result_or_a_named_error(target, chance):
    case = target.make(chance)
    note(repr(case)[:5000])
    targets.attempt(target, case)


def test_every_tool_has_a_sample_that_succeeds_while_it_is_whole():
    assert {name.split()[0] for name in tools.SAMPLES} == set(PROVIDERS)
    for name, events in tools.SAMPLES.items():
        case = tools.Case(name, [as_json(event) + b"\n" for event in events])
        assert targets.attempt(tools, case) == "answers", name


def test_a_parser_that_spins_is_stopped(tmp_path):
    with pytest.raises(OutOfBounds, match="of CPU"), bounded(tmp_path, cpu_seconds=0.05):
        re.fullmatch("(a+)+b", "a" * 100)


def test_a_write_outside_the_folder_is_stopped(tmp_path):
    (inside := tmp_path / "inside").mkdir()
    with pytest.raises(OutOfBounds, match="outside"), bounded(inside):
        (inside / "../escaped").write_text("x")
    assert list(tmp_path.iterdir()) == [inside]


def test_growth_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(bounds, "_peak_bytes", iter([0, bounds.GROWTH_BYTES + 1]).__next__)
    with pytest.raises(OutOfBounds, match="grew"), bounded(tmp_path):
        pass


def test_an_error_that_is_only_logged_counts(tmp_path):
    with pytest.raises(KeyError), bounded(tmp_path):
        logging.getLogger("library").error("It failed.", exc_info=KeyError("key"))
