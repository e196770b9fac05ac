import os
import shutil
from pathlib import Path

import pytest

from taskyard.client import Client
from tests.deploy.control_plane import ControlPlane
from tests.deploy.engine import Container, Engine, Network
from tests.deploy.images import build_images
from tests.deploy.kubelet import Kubelet
from tests.support.certificates import generate_secrets
from tests.support.lab import Lab
from tests.support.manual import ROOT
from tests.support.waiting import PATIENCE

_PROGRAMS = """
    bwrap docker-compose etcd helm kube-apiserver kube-controller-manager kubectl nsenter prometheus ssh
"""


@pytest.fixture(scope="session")
def tools():
    """The folder of the programs that tests/deploy/tools installs."""
    if not (tools := os.environ.get("TASKYARD_TEST_DEPLOY_TOOLS")):
        pytest.skip("`make test-deploy` installs what these tests need, and gives them their own network.")
    return Path(tools)


@pytest.fixture(scope="session")
def make_engine(tools, tmp_path_factory):
    network = Network(tmp_path_factory.mktemp("network"))
    images = build_images(tmp_path_factory.mktemp("images"), tools)

    def make_engine(lab):
        for name in _PROGRAMS.split():
            (lab.programs / name).symlink_to(shutil.which(name))
        return Engine(lab, network, images)

    return make_engine


@pytest.fixture
def engine(make_engine, lab):
    return make_engine(lab)


@pytest.fixture(scope="session")
def secrets(tmp_path_factory):
    return generate_secrets(tmp_path_factory.mktemp("secrets"), "taskyard.example.com")


@pytest.fixture(scope="session", params=["small", "production"])
def overlay(request):
    return request.param


@pytest.fixture(scope="session")
def kubelet(overlay, make_engine, secrets, tmp_path_factory):
    """The overlay, applied as the docs say and rolled out."""
    with Lab(tmp_path_factory.mktemp(overlay)) as lab:
        engine = make_engine(lab)
        api = ControlPlane(lab, secrets.folder)
        api.kubectl("apply", "--server-side", "-k", ROOT / "deploy/kubernetes/overlays" / overlay)
        api.kubectl("apply", "--server-side", "-k", secrets.folder.parent)
        kubelet = Kubelet(
            api, engine, _outside_database(api, engine, secrets) if overlay == "production" else ()
        )
        kubelet.wait(kubelet.rolled_out)
        yield kubelet


@pytest.fixture
def client(kubelet, overlay, secrets):
    tls = secrets.tls("client") if overlay == "production" else {"tls_ca": secrets.ca}
    with Client(
        "scheduler:7600", secrets.tokens["TASKYARD_MEMBER_TOKEN"], retry_for=PATIENCE, **tls
    ) as client:
        yield client


def _outside_database(api, engine, secrets):
    files = {name: (secrets.folder / name).read_bytes() for name in ("postgres.crt", "postgres.key")}
    database = Container(
        name="outside-database",
        image="postgres:17-bookworm",
        args=["--ssl=on", "--ssl-cert-file=/tmp/postgres.crt", "--ssl-key-file=/tmp/postgres.key"],
        env={"PGDATA": "/tmp/data", "POSTGRES_USER": "owner", "POSTGRES_PASSWORD": "dummy"},
        address=engine.network.new_address(),
        mounts=dict.fromkeys(("/tmp", "/var/run/postgresql"), (engine.volume("outside", files), False)),
    )
    engine.start(database)
    url = "--from-literal=url=postgresql://owner:dummy@postgres/owner"
    api.kubectl("create", "secret", "generic", "database", url, f"--from-file=ca.crt={secrets.ca}")
    return [("postgres", database.address)]
