"""What a view of the files turns into for bubblewrap and, as text only, for macOS."""

from pathlib import Path

import pytest

from taskyard.core.hosts import Host
from taskyard.runtime_agent.providers import PROVIDERS
from taskyard.runtime_agent.sandbox import bubblewrap, seatbelt
from taskyard.runtime_agent.sandbox.needs import NEEDS, REGISTRIES
from taskyard.runtime_agent.sandbox.view import Access, View, follow

VIEW = View(
    {
        "/opt/taskyard/work/mine": Access.WRITE,
        "/opt/taskyard/work/mine/inner": Access.READ,
        "/opt/taskyard": Access.NONE,
        "/opt/tools": Access.READ,
        "/opt": Access.READ,
        "/Users/me": Access.NONE,
        '/Users/me/a "b") (allow default\\': Access.READ,
    }
)


def test_only_rules_that_change_something_are_kept_and_none_below_a_writable_folder():
    assert list(VIEW.changes()) == [
        ('/Users/me/a "b") (allow default\\', Access.READ),
        ("/opt", Access.READ),
        ("/opt/taskyard", Access.NONE),
        ("/opt/taskyard/work/mine", Access.WRITE),
    ]


def test_following_a_path_finds_every_link_and_ends_in_a_loop(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "second").symlink_to("real/../real")
    (tmp_path / "first").symlink_to(tmp_path / "second")
    (tmp_path / "loop").symlink_to("loop")

    links = {f"{tmp_path}/first": f"{tmp_path}/second", f"{tmp_path}/second": "real/../real"}
    assert follow(f"{tmp_path}/first/file") == (f"{tmp_path}/real/file", links)
    assert follow(f"{tmp_path}/loop")[0] == f"{tmp_path}/loop"


def test_the_macos_profile_denies_by_default_and_orders_its_rules():
    lines = seatbelt.profile(VIEW, [61080], Path("/private/tmp/socket")).splitlines()

    reading = "file-read-data file-read-xattr"
    assert lines[:2] == ["(version 1)", "(deny default)"]
    assert lines[-8:] == [
        f'(allow {reading} file-map-executable (subpath "/Users/me/a \\"b\\") (allow default\\\\"))',
        f'(allow {reading} file-map-executable (subpath "/opt"))',
        f'(deny {reading} file-write* (subpath "/opt/taskyard"))',
        f'(allow {reading} file-map-executable file-write* (subpath "/opt/taskyard/work/mine"))',
        '(allow network-bind network-outbound (subpath "/opt/taskyard/work/mine"))',
        '(deny file-write-unlink (literal "/opt/taskyard/work/mine"))',
        '(allow network-outbound (remote ip "localhost:61080"))',
        '(allow network-outbound (literal "/private/tmp/socket"))',
    ]
    assert "network-outbound" not in seatbelt.profile(View(), [], None)


@pytest.mark.parametrize(
    ("setting", "value", "advice"),
    [
        ("user/max_user_namespaces", "0", "sysctl user.max_user_namespaces="),
        ("kernel/unprivileged_userns_clone", "0", "sysctl kernel.unprivileged_userns_clone=1"),
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor"),
        ("kernel/apparmor_restrict_unprivileged_userns", "0", "Bubblewrap failed (it said no)"),
    ],
)
def test_the_remedy_names_the_setting_that_forbids_user_namespaces(tmp_path, setting, value, advice):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")

    assert advice in bubblewrap.remedy("it said no", tmp_path)


def test_every_provider_says_what_it_needs_and_names_only_public_hosts():
    names = [*REGISTRIES, *(host for needs in NEEDS.values() for host in needs.hosts)]

    assert set(NEEDS) == set(PROVIDERS)
    assert all(Host.parse(name) == Host(name) and not Host(name).is_private for name in names)
