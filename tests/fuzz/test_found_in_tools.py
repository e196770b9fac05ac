"""Output of tools that once ended a run with an error of the runtime's own."""

import pytest

from tests.fuzz import targets
from tests.fuzz.mutations import as_json
from tests.fuzz.targets import tools


def outcome(name, inserted=(), at=0, **more):
    """How the tool's good run ends, with these events put into it."""
    events = [*tools.SAMPLES[name][:at], *inserted, *tools.SAMPLES[name][at:]]
    return targets.attempt(tools, tools.Case(name, [as_json(event) + b"\n" for event in events], **more))


@pytest.mark.parametrize("row", [(7, None), (None, "text"), (None, 0.5)])
def test_a_database_may_hold_any_type(row):
    assert outcome("openclaw", ledger=(row,)) == "answers"


@pytest.mark.parametrize("key", ["\ud800ToolCall", "\0ToolCall"], ids=ascii)
def test_a_key_is_cleaned_like_any_other_text(key):
    assert (
        outcome("cursor", [{"type": "tool_call", "subtype": "started", "tool_call": {key: {}}}]) == "answers"
    )


@pytest.mark.parametrize("name", ["acp", "codex dialogue"])
def test_a_request_is_answered_only_with_what_is_json(name):
    params = {"options": [{"kind": "allow_once", "optionId": float("nan")}]}
    requests = [
        {"id": each, "method": "session/request_permission", "params": params}
        for each in (float("nan"), "ask")
    ]
    assert outcome(name, requests, at=2) == "answers"


def test_a_method_that_is_no_text_is_not_repeated_in_the_refusal():
    assert outcome("acp", [{"id": "ask", "method": float("inf")}], at=2) == "answers"
