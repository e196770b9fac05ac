"""What the manifests promise, read back from the API server once their pods run."""

import itertools
from datetime import timedelta

from taskyard.core.limits import MIB
from taskyard.core.text import parse_duration
from taskyard.task_store.settings import StoreSettings
from tests.deploy.kubelet import ROLE
from tests.deploy.policies import Peer, admits, selects

ROLES = ("task-store", "scheduler", "gateway", "connector", "runtime")
SLOW_UPLOAD = MIB  # a second


def test_every_pod_is_confined_and_has_resources(kubelet):
    for pod in kubelet.pods.values():
        assert pod.record["spec"]["securityContext"]["runAsNonRoot"]
        assert pod.record["spec"]["automountServiceAccountToken"] is False
        assert pod.spec["securityContext"]["readOnlyRootFilesystem"]
        assert {"cpu", "memory"} <= set(pod.spec["resources"]["requests"])
        assert "memory" in pod.spec["resources"]["limits"]


def test_the_namespace_refuses_a_pod_that_is_not_confined(kubelet):
    pod = {"metadata": {"name": "loose"}, "spec": {"containers": [{"name": "main", "image": "taskyard"}]}}

    answer = kubelet.api.request("POST", "pods", json=pod, params={"dryRun": "All"})

    assert 'violates PodSecurity "restricted' in answer.json()["message"]


def test_each_service_leads_to_its_own_pods_and_ports(kubelet):
    def endpoints():
        return {
            piece["metadata"]["labels"]["kubernetes.io/service-name"]: {
                (endpoint["addresses"][0], port["port"])
                for endpoint in piece["endpoints"]
                for port in piece["ports"]
            }
            for piece in kubelet.api.list("endpointslices").values()
        }

    for name, service in kubelet.api.list("services").items():
        [port] = service["spec"]["ports"]
        assert endpoints()[name] == {(pod.container.address, port["port"]) for pod in kubelet.of(name)}
        assert (service["spec"]["clusterIP"] == "None") == (name != "gateway")


def test_replicas_spread_and_one_may_be_disrupted_at_a_time(kubelet):
    def allowed():
        budgets = kubelet.api.list("poddisruptionbudgets").items()
        return {
            name: (item["status"]["expectedPods"], item["status"]["disruptionsAllowed"])
            for name, item in budgets
        }

    kubelet.wait(lambda: allowed() == dict.fromkeys(ROLES, (2, 1)))
    for role in ROLES:
        [spread] = kubelet.of(role)[0].record["spec"]["topologySpreadConstraints"]
        assert spread["labelSelector"] == {"matchLabels": {ROLE: role}}


def test_each_pod_holds_only_the_secrets_that_it_needs(kubelet, secrets):
    def held(role):
        values = kubelet.of(role)[0].container.env.values()
        return {name for name, secret in secrets.tokens.items() if secret in values}

    assert held("scheduler") == {"TASKYARD_SERVICE_TOKEN"}
    assert held("runtime") == {"TASKYARD_RUNTIME_TOKEN"}
    assert held("connector") == {"TASKYARD_CONNECTOR_TOKEN"}
    assert held("gateway") == set()


def test_the_grace_period_outlasts_the_drain_and_a_slow_upload(kubelet):
    drain = parse_duration(kubelet.of("scheduler")[0].container.env["TASKYARD_DRAIN_TIMEOUT"])
    upload = timedelta(seconds=StoreSettings.model_fields["max_checkpoint_size"].default / SLOW_UPLOAD)

    grace = timedelta(seconds=kubelet.of("runtime")[0].record["spec"]["terminationGracePeriodSeconds"])

    assert grace > drain + upload


def test_network_policies_admit_these_connections_and_no_others(kubelet, overlay):
    policies = kubelet.api.list("networkpolicies").values()
    ours = {
        labels[ROLE]: Peer(pod.container.address, "taskyard", labels)
        for pod in kubelet.pods.values()
        for labels in [pod.record["metadata"]["labels"]]
    }
    others = {
        "dns": Peer("10.1.0.1", "kube-system", {}),
        "prometheus": Peer("10.1.0.2", "monitoring", {}),
        "neighbour": Peer("10.1.0.3", "default", {ROLE: "scheduler"}),
        "internet": Peer("203.0.113.1"),
        "link-local": Peer("169.254.1.1"),
    }
    if overlay == "production":
        others["postgres"] = Peer("192.0.2.1")
    peers = ours | others

    admitted = {
        (source, target, port)
        for source, target in itertools.permutations(peers, 2)
        for port in (53, 443, 5432, 7600, 7601, 7680, 7690, 9090)
        if (source in ours or target in ours) and admits(policies, peers[source], peers[target], port)
    }

    assert admitted == {
        ("scheduler", "task-store", 7601),
        ("task-store", "postgres", 5432),
        ("gateway", "scheduler", 7600),
        ("runtime", "scheduler", 7600),
        ("connector", "scheduler", 7600),
        *((source, "scheduler", 7600) for source in others),
        *((source, "gateway", 7680) for source in others),
        *(("runtime", public, 443) for public in {"internet", "postgres"} & set(others)),
        *(("connector", public, 443) for public in {"internet", "postgres"} & set(others)),
        *((role, "dns", 53) for role in ours),
        *(("prometheus", role, 9090) for role in ours),
    }
    assert all(
        any(selects(policy["spec"]["podSelector"], pod.labels) for pod in ours.values())
        for policy in policies
    )
