"""Records reach only the secrets and the hosts that the operator meant for them."""

import pytest

from taskyard.connector.outside import Outside
from taskyard.connector.settings import ConnectorSettings
from taskyard.core.errors import FailedPrecondition, InvalidArgument


@pytest.fixture
def make_outside(tmp_path):
    (tmp_path / "secrets").mkdir()
    return lambda **settings: Outside(ConnectorSettings(connector_dir=tmp_path, **settings))


def test_only_variables_that_are_meant_for_the_connector_are_read(make_outside, monkeypatch):
    for name in ("NOTIFY_TEAM", "SLACK_URL", "CLOUD_KEY", "TASKYARD_TOKEN"):
        monkeypatch.setenv(name, f"value of {name}\n")
    outside = make_outside(connector_secret=["SLACK_*"])

    assert outside.secret("NOTIFY_TEAM") == "value of NOTIFY_TEAM"
    assert outside.secret("SLACK_URL") == "value of SLACK_URL"
    for name in ("CLOUD_KEY", "NOT_EVEN_SET"):
        with pytest.raises(FailedPrecondition, match=f"may not read .* TASKYARD_CONNECTOR_SECRET={name}"):
            outside.secret(name)
    with pytest.raises(FailedPrecondition, match="has no secret NOTIFY_OTHER"):
        outside.secret("NOTIFY_OTHER")
    for name in ("TASKYARD_TOKEN", "../profile.json"):
        with pytest.raises(InvalidArgument):
            make_outside(connector_secret=["*"]).secret(name)


def test_a_secrets_file_is_read_at_each_use_as_an_editor_saved_it(make_outside, tmp_path):
    outside = make_outside()
    for saved, value in ((b"one\n", "one"), (b"\xef\xbb\xbftwo\r\n", "two")):
        (tmp_path / "secrets" / "TEAM").write_bytes(saved)
        assert outside.secret("TEAM") == value


def test_a_host_is_called_only_once_it_is_allowed(make_outside, receiver, tmp_path):
    with make_outside().http(trust_env=False) as http:
        with pytest.raises(FailedPrecondition, match=f"TASKYARD_CONNECTOR_HOST={receiver.address}"):
            http.get(receiver.url)
        assert not receiver.requests
        (tmp_path / "hosts").write_text(f"# Ours.\n{receiver.address}\n")
        assert http.get(receiver.url).is_success


def test_a_redirect_leads_to_no_other_host(make_outside, make_receiver):
    allowed, other = make_receiver(), make_receiver()
    allowed.status, allowed.answer_headers = 307, {"location": other.url}
    outside = make_outside(connector_host=[allowed.address])

    with outside.http(follow_redirects=True, trust_env=False) as http, pytest.raises(FailedPrecondition):
        http.get(allowed.url)

    assert (len(allowed.requests), other.requests) == (1, [])
