"""The prices of models."""

from collections.abc import Callable

import click

from taskyard.cli import terminal, views
from taskyard.cli.flags import Flag
from taskyard.cli.resources import Resource
from taskyard.core import prices
from taskyard.v1.price_pb2 import Price


def _amount(tokens: str) -> tuple[str, Callable[[Price], str]]:
    return tokens.removesuffix("_tokens").replace("_", " "), lambda price: f"${prices.rate(price, tokens):g}"


_COLUMNS: views.Columns = {"model": "name", **dict(map(_amount, prices.RATES))}

PRICES = Resource(
    Price,
    "prices",
    columns=_COLUMNS,
    flags=[
        Flag("--input USD", "input_usd", "Dollars for a million input tokens.", required=True),
        Flag("--output USD", "output_usd", "Dollars for a million output tokens.", required=True),
        Flag("--cache-read USD", "cache_read_usd", "For a million read from the cache; else as input."),
        Flag("--cache-write USD", "cache_write_usd", "For a million written to the cache; else as input."),
    ],
    when_empty="The built-in table applies; `taskyard price get MODEL` shows what it says.",
)
price = PRICES.group(
    "price", "Set what models cost, in place of the built-in table.", "create list update delete"
)


@price.command()
@click.argument("model")
def get(model: str) -> None:
    """Show the price that estimates for a model use, in dollars for a million tokens."""
    found = PRICES.call("Get", model, in_effect=True)
    if not views.printed_json(found):
        views.rows([found], _COLUMNS)
        terminal.remark("This is the workspace's own price." if found.id else "This is the built-in price.")
