import asyncio

import pytest
from structlog.testing import capture_logs

from taskyard.runtime_agent.service.duties import repeat


def test_a_duty_that_fails_is_logged_once_and_done_again():
    outcomes = [RecursionError("too deep"), RecursionError("too deep"), None, asyncio.CancelledError()]

    async def duty():
        if error := outcomes.pop(0):
            raise error

    with capture_logs() as logged, pytest.raises(asyncio.CancelledError):
        asyncio.run(repeat("clean-up", duty, lambda: asyncio.sleep(0)))

    assert not outcomes
    assert [(entry["log_level"], entry["duty"]) for entry in logged] == [("error", "clean-up")]
