"""The built-in prices: the table that ships inside the package `genai-prices`. It is never fetched."""

import functools
from contextlib import suppress
from datetime import UTC, datetime

from taskyard.core import prices
from taskyard.v1.price_pb2 import Price

# The table prices whole requests, and some models cost more in long ones. Tools report sums over many
# requests, so we take the rates of a short one.
_SAMPLE_TOKENS = 1000


@functools.lru_cache(maxsize=1000)
def look_up(model: str, day: str) -> Price | None:
    """A model's list price on a UTC day, if the table has it. The caller must not change the result."""
    names = prices.spellings(model)
    # A tool may put the vendor before the model, and the same model costs more or less from another vendor.
    with_vendor = [(names[1], model.removesuffix(names[1])[:-1])] if len(names) > 1 else []
    for name, vendor in [*with_vendor, *((name, None) for name in names)]:
        with suppress(LookupError, ValueError):
            price = Price(name=model)
            for counter, field in prices.RATES.items():
                setattr(price, field, _rate(name, vendor, counter, day))
            return price
    return None


def _rate(model: str, vendor: str | None, counter: str, day: str) -> float:
    # The table takes a quarter of a second to load, and a store whose tools state their costs never needs it.
    import genai_prices

    sample = {counter: _SAMPLE_TOKENS}
    if counter != "output_tokens":
        sample["input_tokens"] = _SAMPLE_TOKENS  # It counts cached tokens as a part of the input.
    noon = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)
    found = genai_prices.calc_price(
        genai_prices.Usage(**sample), model, provider_id=vendor, genai_request_timestamp=noon
    )
    return float(found.total_price * prices.PER_TOKENS / _SAMPLE_TOKENS)
