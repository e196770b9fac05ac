"""Estimates of cost, from the built-in table and from a workspace's own prices."""

import genai_prices
import pytest

from taskyard.core import times
from taskyard.core.errors import InvalidArgument, NotFound
from tests.store.harness import word

MILLION = 1_000_000


def costs(record):
    usage = record.usage
    return round(usage.cost_usd, 9), round(usage.estimated_cost_usd, 9), usage.unpriced_tokens


@pytest.mark.parametrize("model", ["gpt-5", "openai/gpt-5", "OpenAI:GPT-5", "our-proxy/gpt-5"])
def test_the_built_in_table_prices_each_kind_of_token(store, runtime, model):
    store.agent("coder", model=model)
    task = store.submit()
    runtime.run.complete(usage={"input_tokens": 700, "cache_read_tokens": 9000, "output_tokens": 50})

    request = genai_prices.Usage(input_tokens=9700, cache_read_tokens=9000, output_tokens=50)
    expected = round(float(genai_prices.calc_price(request, "gpt-5").total_price), 9)
    assert costs(store.task(task)) == costs(store.GetUsage().total) == (expected, expected, 0)


def test_a_workspaces_price_comes_first_and_a_cap_on_money_acts_on_the_estimate(store, runtime, cli):
    cli("price create gpt-5 --input 2 --output 10")
    store.agent("coder", model="an-alias", task_budget={"cost_usd": 5})
    task = store.submit()
    run = runtime.run.start()
    for _ in range(2):
        run.report(usage={"input_tokens": MILLION, "cache_read_tokens": MILLION, "model": "openai/gpt-5"})
    assert (word(store.task(task)), costs(store.task(task))) == ("running", (4, 4, 0))

    run.report(usage={"output_tokens": MILLION // 10, "model": "openai/gpt-5"})

    assert word(store.task(task), "failure_reason") == "budget"
    assert "~$5.00" in cli("usage")
    assert '"input_usd": 2' in cli("price get gpt-5 --json")
    cli("price delete gpt-5")
    assert not store.GetPrice(price="gpt-5", in_effect=True).price.id


@pytest.mark.parametrize("stated", [0.5, 2, 3])
def test_a_stated_cost_replaces_the_estimate_everywhere(store, runtime, stated):
    store.CreatePrice(price={"name": "ours", "input_usd": 2, "output_usd": 2})
    store.agent("coder", model="ours", daily_budget={"cost_usd": 100})
    issue = store.file_issue(assignee="coder")
    run = runtime.run.start().report(usage={"input_tokens": MILLION})
    run.report(usage={"input_tokens": MILLION, "cost_usd": stated})
    assert costs(store.issue(issue)) == costs(store.GetUsage().total) == (stated, 0, 0)

    run.fail(usage={"input_tokens": 2 * MILLION, "cost_usd": stated})  # A further turn was cut short.

    assert costs(store.issue(issue)) == (stated + 2, 2, 0)


def test_tokens_that_come_after_their_cost_are_not_charged_again(store, runtime):
    store.agent("coder", model="gpt-5")
    task = store.submit()
    runtime.run.start().report(usage={"cost_usd": 1}).complete(usage={"cost_usd": 1, "input_tokens": MILLION})
    assert costs(store.task(task)) == (1, 0, 0)


def test_a_correction_after_midnight_makes_no_day_negative(store, runtime):
    store.CreatePrice(price={"name": "ours", "input_usd": 2, "output_usd": 2})
    store.skew = times.DAY - store.now % times.DAY - 5_000_000
    runtime.beat()
    task = store.submit()
    run = runtime.run.start().report(usage={"input_tokens": MILLION, "model": "ours"})
    store.skew += 10_000_000
    run.complete(usage={"input_tokens": MILLION, "cost_usd": 1})

    assert costs(store.task(task)) == (1, 0, 0)
    assert [costs(row) for row in store.GetUsage(group_by=["USAGE_GROUP_DAY"]).rows] == [(2, 2, 0), (0, 0, 0)]


def test_an_unknown_model_is_named_and_under_a_cap_on_money_reaches_the_inbox_once(store, runtime, cli):
    store.agent("coder", model="house-model")
    store.submit()
    runtime.run.complete(usage={"input_tokens": 30})
    assert not store.inbox("unpriced")

    for _ in range(2):
        store.file_issue(assignee="coder", budget={"cost_usd": 1})
        runtime.run.complete(usage={"input_tokens": 30})

    [item] = store.inbox("unpriced")
    assert "house-model has no price" in item.message
    assert store.GetUsage().total.usage.unpriced_models == ["house-model"]
    assert "90 unpriced tokens" in cli("usage")
    with pytest.raises(NotFound, match="price create house-model"):
        store.GetPrice(price="house-model", in_effect=True)


def test_a_free_model_is_not_unpriced_and_its_price_survives_export_and_apply(store, runtime, cli, tmp_path):
    cli("price create ollama/qwen3:8b --input 0 --output 0")
    (tmp_path / "prices.yaml").write_text(cli("export price"))
    cli("price delete ollama/qwen3:8b")
    cli(f"apply -f {tmp_path / 'prices.yaml'}")
    task = store.submit()
    runtime.run.complete(usage={"input_tokens": 30, "model": "ollama/qwen3:8b"})
    assert costs(store.task(task)) == (0, 0, 0)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"name": ""}, "name"),
        ({"output_usd": None}, "give both"),
        ({"input_usd": -1}, "input_usd"),
        ({"cache_read_usd": float("nan")}, "cache_read_usd"),
    ],
)
def test_a_bad_price_is_refused(store, fields, problem):
    with pytest.raises(InvalidArgument, match=problem):
        store.CreatePrice(price={"name": "ours", "input_usd": 1, "output_usd": 1} | fields)
