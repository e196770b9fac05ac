"""The chart: that the kustomize paths follow from it, and that it installs on a real API server."""

import json
import runpy
import shutil
import subprocess

import pytest
import yaml

from taskyard.client import Client
from taskyard.v1.task_pb2 import TASK_STATUS_COMPLETED
from tests.deploy.control_plane import ControlPlane
from tests.deploy.git_host import GitHost
from tests.deploy.kubelet import ROLE, Kubelet
from tests.deploy.work import submit_a_push
from tests.support.manual import ROOT, run_shell, shell_blocks
from tests.support.waiting import PATIENCE, eventually

CHART, KUSTOMIZE = ROOT / "deploy/helm/taskyard", ROOT / "deploy/kubernetes"
SERVICES = ("taskStore", "scheduler", "gateway", "connector", "runtime")

pytestmark = pytest.mark.usefixtures("tools")


def test_the_manifests_are_generated_from_the_chart():
    generator = runpy.run_path(str(ROOT / "deploy/helm/generate.py"))

    written = {
        str(path.relative_to(KUSTOMIZE)): path.read_text()
        for path in KUSTOMIZE.rglob("*.*")
        if path.name not in ("kustomization.yaml", "namespace.yaml")
    }

    assert written == generator["manifests"](), "run `make manifests`"


@pytest.mark.parametrize(
    ("name", "values"), [("small", "values.yaml"), ("production", "values-production.yaml")]
)
def test_an_overlay_and_the_chart_give_the_same_objects(name, values):
    by_kustomize = objects_of("kubectl", "kustomize", KUSTOMIZE / "overlays" / name)
    del by_kustomize["Namespace", "taskyard"]

    assert objects_of("helm", "template", CHART, "--values", CHART / values) == by_kustomize


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("runtime.replica=3", "replica"),
        ("gateway.slots=3", "slots"),
        ("runtime.slots=0", "slots"),
        ("database.mode=sqlite", "bundled"),
        ("database.mode=external", "needs database.network"),
        ("settings.TASKYARD_HEALTH_LISTEN=:1", "TASKYARD_HEALTH_LISTEN cannot be changed"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting, words):
    done = subprocess.run(["helm", "template", CHART, "--set", setting], capture_output=True, text=True)

    assert done.returncode
    assert words in done.stderr


def test_the_chart_installs_pushes_with_a_deploy_key_upgrades_and_uninstalls(engine, secrets, tools):
    lab = engine.lab
    api, host = ControlPlane(lab, secrets.folder), GitHost(lab.folder / "host", tools)
    checkout = lab.folder / "checkout"
    shutil.copytree(ROOT / "deploy", checkout / "deploy", ignore=shutil.ignore_patterns("secrets"))
    shutil.copytree(secrets.folder.parent, checkout / "deploy/secrets")
    shutil.copytree(host.ssh_dir, checkout / "git-ssh")
    (lab.programs / "openssl").symlink_to(shutil.which("openssl"))

    def shell(script):
        return run_shell(script, env=lab.env | {"KUBECONFIG": str(api.kubeconfig)}, cwd=checkout)

    def upgrade(values):
        (checkout / "my-values.yaml").write_text(json.dumps(values))
        shell(shell_blocks("kubernetes.md", "Change it")[0])

    values = {"images": {"services": "taskyard", "runtime": "taskyard-runtime"}}
    values |= {service: {"replicas": 1} for service in SERVICES}
    (checkout / "my-values.yaml").write_text(json.dumps(values))
    shell(shell_blocks("kubernetes.md", "Install with Helm")[0])
    shell(shell_blocks("private-repositories.md", "On Kubernetes")[0])
    eventually(lambda: api.list("deployments")["runtime"]["status"].get("replicas") == 2)
    kubelet = Kubelet(api, engine)
    kubelet.wait(lambda: [pod.ready for pod in kubelet.pods.values()] == [True] * 6)
    host.start(engine, kubelet.of("runtime")[0].container.address)

    token = secrets.tokens["TASKYARD_MEMBER_TOKEN"]
    with Client("scheduler:7600", token, retry_for=PATIENCE, tls_ca=secrets.ca) as client:
        task = client.wait_for_task(submit_a_push(client, host.url), timeout=PATIENCE)
    assert task.status == TASK_STATUS_COMPLETED, task.failure_message
    assert host.project.show(task.work.repositories[0].branch, "greeting.txt") == "hello\nworld"

    before = set(api.list("pods"))
    placement = {"nodeSelector": {"pool": "agents"}, "tolerations": [{"key": "agents", "operator": "Exists"}]}
    egress = [{"to": [{"ipBlock": {"cidr": "192.0.2.7/32"}}], "ports": [{"port": 22, "protocol": "TCP"}]}]
    values["runtime"] |= placement | {"egress": egress, "env": [{"name": "TASKYARD_SLOTS", "value": "9"}]}
    values["images"] |= {"tag": "next", "pullSecrets": ["registry"]}
    upgrade(values | {"settings": {"TASKYARD_MAX_CHECKPOINT_SIZE": 100_000_000}})

    def new_pods():
        pods = [pod for name, pod in api.list("pods").items() if name not in before]
        return {pod["metadata"]["labels"][ROLE]: pod["spec"] for pod in pods}

    runtime = eventually(new_pods, lambda pods: len(pods) == len(SERVICES))["runtime"]
    [container] = runtime["containers"]
    assert (container["image"], runtime["imagePullSecrets"]) == (
        "taskyard-runtime:next",
        [{"name": "registry"}],
    )
    assert [each["value"] for each in container["env"] if each["name"] == "TASKYARD_SLOTS"] == ["9"]
    assert runtime["nodeSelector"] == placement["nodeSelector"]
    assert placement["tolerations"][0] in runtime["tolerations"]
    assert api.list("networkpolicies")["runtime-more-egress"]["spec"]["egress"] == egress
    assert api.list("configmaps")["settings"]["data"]["TASKYARD_MAX_CHECKPOINT_SIZE"] == "100000000"

    shell("helm uninstall taskyard --namespace taskyard")
    assert api.list("deployments") == {}
    assert list(api.list("persistentvolumeclaims")) == ["data-postgres-0"]


def test_a_changed_setting_changes_the_pods_of_every_service():
    def templates(*options):
        documents = yaml.safe_load_all(subprocess.check_output(["helm", "template", CHART, *options]))
        return [each["spec"]["template"] for each in documents if each["kind"] == "Deployment"]

    pairs = zip(templates(), templates("--set=settings.TASKYARD_LOG_LEVEL=debug"), strict=True)

    assert [old != new for old, new in pairs] == [True] * len(SERVICES)


def objects_of(*argv):
    """What the command prints, by kind and name, but for the ways in which Helm and kustomize must differ."""

    def plain(value):
        if isinstance(value, dict):
            return {k: plain(v) for k, v in value.items() if k not in ("namespace", "checksum/settings")}
        if isinstance(value, list):  # A patch puts its variables, mounts and volumes first.
            items = [plain(item) for item in value]
            is_named = all(isinstance(item, dict) and "name" in item for item in items)
            return sorted(items, key=lambda item: item["name"]) if is_named else items
        return "settings" if str(value).startswith("settings-") else value

    documents = map(plain, yaml.safe_load_all(subprocess.check_output(argv)))
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}
