"""Adding up usage, and holding it against caps."""

import math
from collections.abc import Iterable

from taskyard.core import times
from taskyard.v1.common_pb2 import Budget, Usage

_TOKEN_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_MOST = 10**15  # This keeps the sums of absurd reports inside 64 bits.
_MOST_MODELS = 10
# Sums of floats leave differences this small, which are no money at all.
NO_MONEY = 1e-10


def tokens(usage: Usage) -> int:
    """The sum of all kinds of tokens."""
    return sum(getattr(usage, field) for field in _TOKEN_FIELDS)


def add(total: Usage, more: Usage) -> None:
    """Add usage to a total, in place. A correction of an estimate may subtract, but never past zero."""
    for field in (*_TOKEN_FIELDS, "unpriced_tokens"):
        setattr(total, field, max(min(getattr(total, field) + getattr(more, field), _MOST), 0))
    for field in ("cost_usd", "estimated_cost_usd"):
        amount = getattr(total, field) + getattr(more, field)
        setattr(total, field, amount if amount > NO_MONEY else 0)
    models = {*total.unpriced_models, *more.unpriced_models} if total.unpriced_tokens else set()
    total.unpriced_models[:] = sorted(models)[:_MOST_MODELS]
    total.run_time.CopyFrom(
        times.duration(min(times.micros(total.run_time) + times.micros(more.run_time), _MOST))
    )


def total(usages: Iterable[Usage]) -> Usage:
    """The sum of several usages."""
    result = Usage()
    for usage in usages:
        add(result, usage)
    return result


def growth(known: Usage, reported: Usage) -> Usage:
    """The tokens and time that a running total adds to the known one. A repeated or older one adds none."""
    longer = times.micros(reported.run_time) - times.micros(known.run_time)
    grown = Usage(run_time=times.duration(min(max(longer, 0), _MOST)))
    for field in _TOKEN_FIELDS:
        setattr(grown, field, max(getattr(reported, field) - getattr(known, field), 0))
    return grown


def is_set(budget: Budget) -> bool:
    """Whether a budget has any cap."""
    return bool(budget.tokens or budget.cost_usd or budget.tasks)


def reached(budget: Budget, usage: Usage, started_tasks: int) -> str:
    """The cap that has been reached, in words; empty if none has."""
    if 0 < budget.tokens <= tokens(usage):
        return f"{budget.tokens:,} tokens"
    if 0 < budget.cost_usd <= usage.cost_usd:
        return f"${budget.cost_usd:,.2f}"
    if 0 < budget.tasks <= started_tasks:
        return f"{budget.tasks:,} task{'s' * (budget.tasks != 1)}"
    return ""


def raised(budget: Budget, usage: Usage, started_tasks: int) -> dict[str, object]:
    """For a remedy's blanks: which measure has reached its cap, and twice what has been spent of it."""
    if 0 < budget.tokens <= tokens(usage):
        return {"measure": "tokens", "amount": 2 * tokens(usage)}
    if 0 < budget.cost_usd <= usage.cost_usd:
        return {"measure": "cost", "amount": math.ceil(200 * usage.cost_usd) / 100}
    return {"measure": "tasks", "amount": 2 * started_tasks}
