"""A workspace's own prices of models, and the price that is in effect for a model."""

from collections.abc import Sequence

from taskyard.core import prices, times
from taskyard.core.errors import NotFound
from taskyard.core.remedies import Remedy
from taskyard.core.text import headline
from taskyard.task_store.access import price_table
from taskyard.task_store.access.facts import PriceSet
from taskyard.task_store.access.tables import PRICES
from taskyard.task_store.calls.caller import Caller
from taskyard.task_store.calls.catalog import Catalog
from taskyard.task_store.calls.handlers import rpc
from taskyard.task_store.db.transaction import Tx
from taskyard.v1 import price_pb2 as pb


def _prepare(tx: Tx, price: pb.Price) -> None:
    prices.validate(price)
    tx.announce(PriceSet(price))


# Models have names that other records cannot, so `prepare` checks them.
CATALOG = Catalog(PRICES, tuple(prices.RATES.values()), _prepare, is_name=lambda _: True)


def in_effect(tx: Tx, workspace_id: str, models: Sequence[str]) -> pb.Price | None:
    """The price of a model that goes by these names: the workspace's own, or else the built-in one."""
    names = [model[: prices.NAME_CHARACTERS] for model in models if model]
    own = (CATALOG.named(tx, workspace_id, each) for name in names for each in prices.spellings(name))
    built_in = (price_table.look_up(name, times.day_of(tx.now)) for name in names)
    return next(filter(None, own), None) or next(filter(None, built_in), None)


@rpc
def create_price(tx: Tx, caller: Caller, request: pb.CreatePriceRequest) -> pb.CreatePriceResponse:
    """Store the workspace's own price of a model."""
    return pb.CreatePriceResponse(price=CATALOG.create(tx, caller.workspace_id, request.price))


@rpc
def get_price(tx: Tx, caller: Caller, request: pb.GetPriceRequest) -> pb.GetPriceResponse:
    """Give one of the workspace's own prices, or the price that is in effect for a model."""
    if not (request.in_effect and (model := request.price.strip())):
        return pb.GetPriceResponse(price=CATALOG.find(tx, caller.workspace_id, request.price))
    if not (price := in_effect(tx, caller.workspace_id, [model])):
        command = Remedy.SET_PRICE.command(model=headline(model))
        raise NotFound(f"The model {headline(model)!r} has no price; set one: {command}", "PRICE_NOT_FOUND")
    return pb.GetPriceResponse(price=price)


@rpc
def list_prices(tx: Tx, caller: Caller, request: pb.ListPricesRequest) -> pb.ListPricesResponse:
    """Give a page of the workspace's own prices, oldest first."""
    found, token = CATALOG.page(tx, caller.workspace_id, request)
    return pb.ListPricesResponse(prices=found, next_page_token=token)


@rpc
def update_price(tx: Tx, caller: Caller, request: pb.UpdatePriceRequest) -> pb.UpdatePriceResponse:
    """Change a price, for the tokens that are reported from now on."""
    price = CATALOG.update(tx, caller.workspace_id, request.price, request.update_mask)
    return pb.UpdatePriceResponse(price=price)


@rpc
def delete_price(tx: Tx, caller: Caller, request: pb.DeletePriceRequest) -> pb.DeletePriceResponse:
    """Delete one of the workspace's own prices."""
    tx[PRICES].delete(CATALOG.find(tx, caller.workspace_id, request.price))
    return pb.DeletePriceResponse()
