"""The rules for an agent's sandbox: its hosts, paths and limits."""

import pytest

from taskyard.core import sandboxes
from taskyard.core.errors import InvalidArgument
from taskyard.core.hosts import Host
from taskyard.v1.agent_pb2 import Agent, Sandbox


def test_hosts_are_brought_into_one_spelling():
    sandbox = Sandbox(allow_hosts=[" Example.COM. ", "example.com", "*.Example.com:8443", "[0:0::1]:8080"])

    sandboxes.prepare(sandbox)

    assert sandbox.allow_hosts == ["example.com", "*.example.com:8443", "[::1]:8080"]


def test_an_agent_without_a_sandbox_gets_none():
    sandboxes.prepare((agent := Agent()).sandbox)

    assert not agent.HasField("sandbox")


@pytest.mark.parametrize(
    "host",
    [
        *("", "*", "*.", "a.*.com", "https://example.com", "example.com/path", "me@example.com", "a b.com"),
        *("example.com:0", "example.com:70000", "example.com:http", "-a.com", "a..com", "bücher.de"),
        *("127.1", "0x7f000001", "2130706433", "::1", "[example.com]", "[fe80::1%lo]", "a." * 130 + "com"),
        *("localhost", "127.0.0.1:80"),
    ],
)
def test_a_malformed_host_is_refused_by_name(host):
    with pytest.raises(InvalidArgument, match=r"sandbox\.allow_hosts") as caught:
        sandboxes.prepare(Sandbox(allow_hosts=["example.com", host]))

    assert f"'{host[:40]}" in caught.value.message


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"read": ["data"]}, "sandbox.read: 'data'"),
        ({"read": ["~other/data"]}, "sandbox.read: '~other/data'"),
        ({"write": ["/srv/../etc"]}, "sandbox.write: '/srv/../etc'"),
        ({"write": ["/srv/a\nb"]}, "sandbox.write"),
        ({"read": ["/srv"] * 201}, "at most 200"),
        ({"memory": "lots"}, "sandbox.memory: 'lots'"),
        ({"memory": "512"}, "at least 16 MiB"),
        ({"max_processes": -1}, "sandbox.max_processes"),
    ],
)
def test_bad_paths_and_limits_are_refused(fields, named):
    with pytest.raises(InvalidArgument) as caught:
        sandboxes.prepare(Sandbox(**fields))

    assert named in caught.value.message


@pytest.mark.parametrize(
    ("entry", "target", "allowed"),
    [
        ("example.com", "example.com:443", True),
        ("example.com", "example.com:22", False),
        ("example.com", "www.example.com:443", False),
        ("example.com:22", "example.com:22", True),
        ("example.com:22", "example.com:443", False),
        ("*.example.com", "a.b.example.com:80", True),
        ("*.example.com", "example.com:443", False),
        ("*.example.com", "badexample.com:443", False),
    ],
)
def test_an_entry_allows_only_its_names_and_ports(entry, target, allowed):
    assert Host.parse(entry).allows(Host.parse(target)) == allowed


def test_every_spelling_of_a_private_address_is_private():
    private = [
        *("localhost", "127.0.0.2", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1"),
        *("100.64.0.1", "224.0.0.1", "::1", "::", "fd00::1", "fe80::1"),
        *("::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ]

    assert [name for name in private if not Host(name).is_private] == []
    assert not any(Host(name).is_private for name in ("example.com", "11.0.0.1", "64:ff9b::b00:1"))
