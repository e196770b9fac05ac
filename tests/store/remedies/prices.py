"""Caps on money over a model whose price is unknown."""

from taskyard.core.remedies import Remedy
from tests.store.remedies import scenario


def unpriced_under_a_cap(store, runtime, model):
    store.agent("coder", model=model, task_budget={"cost_usd": 5})
    task = store.submit()
    run = runtime.run.start()
    run.report(usage={"input_tokens": 1000})
    [item] = store.inbox("unpriced")
    yield item.command
    assert not store.inbox("unpriced")
    run.report(usage={"input_tokens": 2000})
    assert store.task(task).usage.cost_usd > 0


@scenario(Remedy.SET_PRICE)
def a_model_that_the_table_lacks(store, runtime):
    yield from unpriced_under_a_cap(store, runtime, "ours/house-model")


@scenario(Remedy.NAME_MODEL)
def a_model_that_nobody_names(store, runtime):
    yield from unpriced_under_a_cap(store, runtime, "")
