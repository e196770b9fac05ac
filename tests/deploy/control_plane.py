"""A real etcd, API server and controller manager, on loopback."""

import json
import secrets
import ssl
import subprocess

import httpx

from tests.support.ports import reserve_port
from tests.support.waiting import eventually

_CONTROLLERS = (
    "deployment,replicaset,statefulset,endpointslice,disruption,horizontalpodautoscaling,serviceaccount"
)
_GROUPS = {
    "deployments": "apis/apps/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "networkpolicies": "apis/networking.k8s.io/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "horizontalpodautoscalers": "apis/autoscaling/v2",
}


class ControlPlane:
    """`certificates` were made by deploy/secrets/generate. The gateway's is good for loopback."""

    def __init__(self, lab, certificates):
        self._lab = lab
        token, port = secrets.token_hex(16), reserve_port()
        (lab.folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        etcd, url = f"http://127.0.0.1:{reserve_port()}", f"https://127.0.0.1:{port}"
        ca, key = certificates / "ca.crt", certificates / "gateway.key"
        self.kubeconfig = lab.folder / "kubeconfig"
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(ca)}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))
        self._http = httpx.Client(
            base_url=url,
            verify=ssl.create_default_context(cafile=ca),
            headers={"authorization": f"Bearer {token}"},
            timeout=30,
        )
        self._start(
            "etcd",
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=f"http://127.0.0.1:{reserve_port()}",
        )
        self._start(
            "kube-apiserver",
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=port,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.96.0.0/16",
            tls_cert_file=certificates / "gateway.crt",
            tls_private_key_file=key,
            token_auth_file=lab.folder / "tokens.csv",
            service_account_issuer=url,
            service_account_key_file=certificates / "gateway.crt",
            service_account_signing_key_file=key,
        )
        eventually(self._is_ready)
        self._start(
            "kube-controller-manager",
            kubeconfig=self.kubeconfig,
            controllers=_CONTROLLERS,
            leader_elect="false",
            secure_port=0,
        )

    def kubectl(self, *args):
        """Any warning, such as Pod Security's, is a failure."""
        argv = ["kubectl", f"--kubeconfig={self.kubeconfig}", "--namespace=taskyard", "--warnings-as-errors"]
        done = subprocess.run([*argv, *args], env=self._lab.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def request(self, method, path, **options):
        """A call on the namespace `taskyard`. `path` starts with the kind, in the plural."""
        group = _GROUPS.get(path.partition("/")[0], "api/v1")
        return self._http.request(method, f"/{group}/namespaces/taskyard/{path}", **options)

    def list(self, kind):
        """By name."""
        items = self.request("GET", kind).raise_for_status().json()["items"]
        return {item["metadata"]["name"]: item for item in items}

    def _start(self, program, **flags):
        options = (f"--{name.replace('_', '-')}={value}" for name, value in flags.items())
        self._lab.spawn(program, [program, *options])

    def _is_ready(self):
        if not all(process.running for process in self._lab.processes):
            raise RuntimeError(f"The control plane did not start: {self._lab.logs()}")
        try:
            return self._http.get("/readyz").is_success
        except httpx.TransportError:
            return False
