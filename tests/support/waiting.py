"""Waiting for a condition, in place of sleeping."""

from tenacity import RetryError, Retrying, retry_if_exception_type, retry_if_result, stop_after_delay
from tenacity.wait import wait_exponential

from taskyard.core.errors import Unavailable

PATIENCE = 60  # seconds; only a test that fails waits this long


def eventually(read, holds=bool, *, timeout=PATIENCE):
    """Call `read` until `holds` accepts its value, and return that value.

    A failed assertion or an unreachable service counts as "not yet".
    """
    retrying = Retrying(
        retry=retry_if_exception_type((AssertionError, Unavailable))
        | retry_if_result(lambda value: not holds(value)),
        wait=wait_exponential(multiplier=0.01, exp_base=1.5, max=0.2),
        stop=stop_after_delay(timeout),
    )
    try:
        return retrying(read)
    except RetryError as error:
        last = error.last_attempt
    raise AssertionError(f"Still waiting after {timeout} s; the last value was:\n{last.result()!r}")
