"""Takes the pictures in docs/images: `python -m tests.web.pictures`.

They show the real services. Scripts stand in for the coding tools, and report made-up amounts of tokens.
"""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from taskyard.v1 import issue_pb2, price_pb2, workflow_pb2
from tests.support.cluster import Cluster
from tests.support.lab import prepare_to_run_alone
from tests.support.waiting import eventually
from tests.support.workspace import Workspace
from tests.web.browsers import launch, sign_in, wait_until_live
from tests.web.stand_in import streaming_agent

IMAGES = Path(__file__).parents[2] / "docs" / "images"

BEFORE = '''"""Prices of an order."""


def total(items, discount=0):
    subtotal = sum(item.price for item in items)
    return round(subtotal - discount, 2)


def shipping(order):
    return 0 if order.total > 50 else 4.90
'''
AFTER = BEFORE.replace("item.price", "item.price * item.quantity").replace(
    "    return round(subtotal - discount, 2)",
    "    # A voucher may be worth more than the order.\n    return round(max(subtotal - discount, 0), 2)",
)
TEST = """from shop.prices import total


def test_each_piece_counts(socks):
    assert total([socks(price=4, quantity=3)]) == 12
"""
AGENTS = {
    "coder": f"write('shop/prices.py', {AFTER!r}); write('tests/test_prices.py', {TEST!r})\n"
    "usage(310_000, 9_000); result('The total ignored quantities. I fixed that, and added a test.')",
    "planner": "usage(120_000, 4_000); result('Add an index, an endpoint and a search box.')",
    "designer": "usage(60_000, 900); taskyard('ask', 'Should guests get the saved cart too?')",
    "upgrader": "usage(180_000, 5_000); fail('The tests need a database, and none is running.')",
}
BUILDER = """
    stream("The products table has no index on its names, so I start there.")
    use("read", "class Product(Model): ...", path="shop/models.py")
    use("edit", "Done.", path="shop/search.py")
    use("bash", "14 passed", command="pytest -q tests/test_search.py")
    stream("The query works. Next is paging.")
    gate()
"""


def fill(workspace):
    """Give a workspace an ordinary morning's work."""
    client = workspace.client
    price = {"name": "stand-in", "input_usd": 3, "output_usd": 15}
    workspace.admin.prices.CreatePrice(price_pb2.CreatePriceRequest(price=price))
    for name, source in AGENTS.items():
        workspace.agent(name, source, model="stand-in")
    builder = streaming_agent(workspace, "builder", BUILDER)
    workspace.runtime("laptop", slots=4)
    shop = {"repositories": [{"url": str(workspace.repository("shop", files={"shop/prices.py": BEFORE}))}]}
    check = "test -f tests/test_prices.py"
    workspace.create_issue("The cart's total ignores quantities", assignee="coder", check=check, **shop)
    workspace.create_issue("Keep the cart between visits", assignee="designer", **shop)
    workspace.create_issue("Upgrade to Django 6", assignee="upgrader", **shop)
    nodes = [{"id": "plan", "agent": "planner"}]
    nodes += [{"id": node, "agent": "builder", "needs": ["plan"]} for node in ("api", "page")]
    nodes += [{"id": "tests", "agent": "coder", "needs": ["api", "page"]}]
    workflow = {"name": "feature", "nodes": nodes, "max_parallel": 2}
    client.workflows.CreateWorkflow(workflow_pb2.CreateWorkflowRequest(workflow=workflow))
    issue = {"title": "Search the products", "description": "By name, as one types.", "workflow": "feature"}
    client.issues.CreateIssue(issue_pb2.CreateIssueRequest(issue=issue | shop, start=True))
    workspace.create_issue("Suggest searches", assignee="coder", after=[2])
    workspace.create_issue("Never let a voucher pay out", assignee="coder", **shop)
    workspace.settled("6")
    client.issues.ApproveIssue(issue_pb2.ApproveIssueRequest(issue="6"))
    for number in "123":
        workspace.settled(number)
    eventually(lambda: len(builder.runs) == 2)


def main():
    prepare_to_run_alone()
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder)) as cluster,
        Workspace(cluster, "default") as workspace,
        launch(workspace, lean=True) as browser,
    ):
        fill(workspace)
        page = browser.new_page(base_url=cluster.gateway.url)
        sign_in(page, workspace.token)
        for name, address, scheme, height, last in (
            ("today", "/", "light", 830, "Suggest searches"),
            ("console", "/issues/4?step=page", "light", 1060, "Next is paging."),
            ("review", "/issues/1/changes", "dark", 660, "test_each_piece_counts"),
        ):
            page.set_viewport_size({"width": 1280, "height": height})
            page.emulate_media(color_scheme=scheme)
            page.goto(address)
            wait_until_live(page)
            expect(page.get_by_role("main")).to_contain_text(last)
            page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
