"""Estimating what tokens cost when their tool does not say."""

import math
import re

from taskyard.core import budgets
from taskyard.core.errors import InvalidArgument
from taskyard.v1.common_pb2 import Usage
from taskyard.v1.price_pb2 import Price

# For each counter of a Usage, the field of a Price that applies to it.
RATES = {
    "input_tokens": "input_usd",
    "output_tokens": "output_usd",
    "cache_read_tokens": "cache_read_usd",
    "cache_write_tokens": "cache_write_usd",
}
PER_TOKENS = 1_000_000
NAME_CHARACTERS = 200
_MOST_USD = 1_000_000


def validate(price: Price) -> None:
    """Refuse a price that has no model, lacks a rate or has an absurd one."""
    name = price.name
    if not (0 < len(name) <= NAME_CHARACTERS and name.isprintable() and name == name.strip()):
        raise InvalidArgument(
            f"name: give a model's name, of up to {NAME_CHARACTERS} characters.", "BAD_NAME"
        )
    if not (price.HasField("input_usd") and price.HasField("output_usd")):
        raise InvalidArgument("input_usd, output_usd: give both, with 0 for tokens that are free.")
    for field in RATES.values():
        if not (math.isfinite(amount := getattr(price, field)) and 0 <= amount <= _MOST_USD):
            raise InvalidArgument(f"{field}: it must be from 0 to {_MOST_USD:,} dollars.")


def rate(price: Price, counter: str) -> float:
    """The dollars for a million tokens of one kind."""
    given = {field.name: value for field, value in price.ListFields()}
    return float(given.get(RATES[counter], price.input_usd))


def spellings(model: str) -> list[str]:
    """A model's name, and then that name without each vendor that tools put before it, as in `openai/o3`."""
    return [model, *(model[separator.end() :] for separator in re.finditer("[/:]", model))] if model else []


def estimated(tokens: Usage, price: Price) -> Usage:
    """The cost of these tokens at a price, marked as an estimate."""
    cost = sum(getattr(tokens, counter) * rate(price, counter) for counter in RATES) / PER_TOKENS
    return Usage(cost_usd=cost, estimated_cost_usd=cost)


def unpriced(tokens: Usage, model: str) -> Usage:
    """The mark for tokens whose cost nobody knows."""
    return Usage(unpriced_tokens=budgets.tokens(tokens), unpriced_models=[model] if model else [])


def stated(known: Usage, reported: Usage) -> Usage | None:
    """What a newly stated cost changes in an attempt's usage; None if the report states nothing new.

    A tool's figure covers all that it has reported so far, so it replaces the estimates made until then.
    """
    known_stated = known.cost_usd - known.estimated_cost_usd
    if not math.isfinite(reported.cost_usd) or reported.cost_usd <= known_stated + budgets.NO_MONEY:
        return None
    return Usage(
        cost_usd=reported.cost_usd - known.cost_usd,
        estimated_cost_usd=-known.estimated_cost_usd,
        unpriced_tokens=-known.unpriced_tokens,
    )


def describe(usage: Usage, amount: str) -> str:
    """A cost for people, given its amount as text: `~` marks an estimate, and unpriced tokens are named."""
    parts = ["~" * bool(usage.estimated_cost_usd) + amount] if usage.cost_usd else []
    if usage.unpriced_tokens:
        parts.append(f"{usage.unpriced_tokens:,} unpriced token{'s' * (usage.unpriced_tokens != 1)}")
    return " + ".join(parts)
