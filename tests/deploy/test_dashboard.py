"""Every query of the Grafana dashboard, put to a real Prometheus that scrapes real services."""

import json
import re

import pytest

from tests.connector.notifying import add_webhook, new_key
from tests.deploy.prometheus import Prometheus
from tests.support.environment import variables
from tests.support.lab import Lab
from tests.support.manual import ROOT
from tests.support.ports import reserve_address
from tests.support.receivers import Receiver
from tests.support.waiting import eventually

DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())


@pytest.fixture
def prometheus(make_engine, make_cluster, tmp_path):
    """It scrapes services that have queued a task, and have failed another."""
    with Lab(tmp_path) as lab, Receiver() as receiver:
        make_engine(lab)
        cluster = make_cluster(offline_after="45s")
        store, scheduler, connector = targets = [reserve_address() for _ in range(3)]
        prometheus = Prometheus(lab, targets)
        for process, address in ((cluster.store, store), (cluster.scheduler, scheduler)):
            process.env |= variables({"metrics_listen": address})
            process.restart(wait=False)
        cluster.scheduler.wait_ready()
        workspace = cluster.workspace()
        add_webhook(workspace)
        secrets = {"NOTIFY_URL": receiver.url, "NOTIFY_KEY": new_key()}
        workspace.connector(env=secrets, metrics_listen=connector, connector_host=receiver.address)
        workspace.runtime()
        workspace.agent("broken", "fail()")
        workspace.create_agent("waiting", provider="kiro")
        workspace.submit("waiting")
        workspace.finished(workspace.submit("broken").id)
        yield prometheus


def test_every_query_finds_series_with_the_labels_of_its_legend(prometheus):
    [_, chooser] = DASHBOARD["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", chooser["query"]).groups()
    choices = eventually(lambda: prometheus.get(f"label/{label}/values", **{"match[]": metric}))
    assert choices == ["default", "workspace-1"]
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert targets

    def finds_series(target):
        query = target["expr"].replace("$workspace", "workspace-1").replace("$__rate_interval", "5m")
        found = [series["metric"] for series in prometheus.get("query", query=query)["result"]]
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        return found and all(legend <= set(labels) for labels in found)

    eventually(lambda: [each["expr"] for each in targets if not finds_series(each)], lambda empty: not empty)


def test_panels_have_ids_and_places_of_their_own():
    panels = DASHBOARD["panels"]
    cells = [
        (x, y)
        for place in (panel["gridPos"] for panel in panels)
        for x in range(place["x"], place["x"] + place["w"])
        for y in range(place["y"], place["y"] + place["h"])
    ]

    assert len({panel["id"] for panel in panels}) == len(panels)
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) < 24
