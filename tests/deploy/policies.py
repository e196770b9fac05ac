"""What a set of NetworkPolicies admits, worked out from their text: no network plugin runs here."""

from dataclasses import dataclass
from ipaddress import ip_address, ip_network


@dataclass
class Peer:
    """A pod, or with no namespace a machine outside the cluster."""

    address: str
    namespace: str | None = None
    labels: dict | None = None


def admits(policies, source, target, port):
    return _passes(policies, "Egress", source, target, port) and _passes(
        policies, "Ingress", target, source, port
    )


def selects(selector, labels):
    assert set(selector) <= {"matchLabels"}
    return selector.get("matchLabels", {}).items() <= labels.items()


def _passes(policies, direction, pod, other, port):
    specs = [
        policy["spec"]
        for policy in policies
        if policy["metadata"]["namespace"] == pod.namespace
        and direction in policy["spec"]["policyTypes"]
        and selects(policy["spec"]["podSelector"], pod.labels)
    ]
    side = "to" if direction == "Egress" else "from"
    return not specs or any(
        (side not in rule or any(_matches(entry, other, pod.namespace) for entry in rule[side]))
        and ("ports" not in rule or {"port": port, "protocol": "TCP"} in rule["ports"])
        for spec in specs
        for rule in spec.get(direction.lower(), [])
    )


def _matches(entry, peer, own_namespace):
    if block := entry.get("ipBlock"):
        inside = [
            ip_address(peer.address) in ip_network(cidr) for cidr in [block["cidr"], *block.get("except", [])]
        ]
        return inside[0] and not any(inside[1:])
    namespaces = entry.get(
        "namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": own_namespace}}
    )
    return (
        peer.namespace is not None
        and selects(namespaces, {"kubernetes.io/metadata.name": peer.namespace})
        and selects(entry.get("podSelector", {}), peer.labels)
    )
