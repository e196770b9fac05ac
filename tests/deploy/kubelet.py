"""Does a kubelet's job for the pods that the real controllers make, with processes for containers."""

import base64
import json
import subprocess
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.deploy.engine import Container
from tests.support.processes import Process
from tests.support.waiting import eventually

ROLE = "app.kubernetes.io/name"
_NODE = "node"


@dataclass
class Pod:
    record: dict
    container: Container
    process: Process | None = None
    ready: bool = False
    stopping: bool = False
    restarts_left: int = 5  # none once it has been ready

    @property
    def spec(self):
        [container] = self.record["spec"]["containers"]
        return container


class Kubelet:
    """Nothing happens between calls of `sync`."""

    def __init__(self, api, engine, outside_names=()):
        self.api, self.engine, self._outside_names = api, engine, outside_names
        self.pods = {}
        self.exit_codes = {}
        node = engine.lab.folder / "node.json"
        node.write_text(json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": {"name": _NODE}}))
        api.kubectl("create", "-f", node)

    def of(self, role):
        return [pod for pod in self.pods.values() if pod.record["metadata"]["labels"][ROLE] == role]

    def wait(self, read):
        """Keep pods in step until `read` gives something."""
        return eventually(lambda: self.sync() or read(), timeout=300)

    def rolled_out(self):
        return all(
            deployment["status"].get("observedGeneration") == deployment["metadata"]["generation"]
            and deployment["status"].get("updatedReplicas") == deployment["spec"]["replicas"] >= 2
            and [pod.ready for pod in self.of(name)] == [True] * deployment["spec"]["replicas"]
            for name, deployment in self.api.list("deployments").items()
        )

    def sync(self):
        records = self.api.list("pods")
        for name in records.keys() - self.pods.keys():
            self._admit(name, records[name])
        names = [
            (piece["metadata"]["labels"]["kubernetes.io/service-name"], endpoint["addresses"][0])
            for piece in self.api.list("endpointslices").values()
            for endpoint in piece["endpoints"] or []
            if endpoint["conditions"]["ready"]
        ]
        self.engine.network.publish([*self._outside_names, *names])
        for name, pod in list(self.pods.items()):
            if "deletionTimestamp" in records[name]["metadata"]:
                self._stop(name, pod)
            else:
                self._tend(name, pod)

    def probe(self, pod, kind):
        probe = pod.spec[kind]
        if "exec" in probe:
            command = self.engine.inside(pod.container, probe["exec"]["command"])
            return subprocess.run(command, capture_output=True).returncode == 0
        request = health_pb2.HealthCheckRequest(service=probe["grpc"]["service"])
        target = f"{pod.container.address}:{probe['grpc']['port']}"
        with grpc.insecure_channel(target, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            try:
                answer = health_pb2_grpc.HealthStub(channel).Check(request, timeout=probe["timeoutSeconds"])
            except grpc.RpcError:
                return False
        return answer.status == answer.SERVING

    def _admit(self, name, record):
        binding = {"metadata": {"name": name}, "target": {"name": _NODE}}
        self.api.request("POST", f"pods/{name}/binding", json=binding).raise_for_status()
        [spec] = record["spec"]["containers"]
        volumes = {volume["name"]: self._volume(name, volume) for volume in record["spec"]["volumes"]}
        container = Container(
            name=name,
            image=spec["image"],
            args=spec["args"],
            env=self._environment(name, spec),
            address=self.engine.network.new_address(),
            user=record["spec"]["securityContext"]["runAsUser"],
            mounts={m["mountPath"]: (volumes[m["name"]], m.get("readOnly")) for m in spec["volumeMounts"]},
        )
        self.pods[name] = Pod(record, container)
        self._report(name, podIP=container.address, podIPs=[{"ip": container.address}], phase="Running")

    def _tend(self, name, pod):
        pod.process = pod.process or self.engine.start(pod.container)
        if not pod.process.running:
            if not pod.restarts_left:
                raise RuntimeError(f"{name} exited:\n{pod.process.log[-4000:]}")
            pod.restarts_left -= 1
            pod.process.start()
        if not pod.ready and self.probe(pod, "readinessProbe"):
            pod.ready, pod.restarts_left = True, 0
            self._report(name, conditions=[{"type": "Ready", "status": "True"}])

    def _stop(self, name, pod):
        if not pod.stopping:
            pod.stopping, pod.ready = True, False
            self.engine.stop(pod.container, pod.process)
        if not pod.process.running:
            self.exit_codes[name] = self.pods.pop(name).process.wait()
            self.api.request("DELETE", f"pods/{name}", params={"gracePeriodSeconds": 0}).raise_for_status()

    def _report(self, name, **status):
        patch = {"json": {"status": status}, "headers": {"content-type": "application/merge-patch+json"}}
        self.api.request("PATCH", f"pods/{name}/status", **patch).raise_for_status()

    def _secret(self, name, optional=False):
        answer = self.api.request("GET", f"secrets/{name}")
        if optional and answer.status_code == 404:
            return {}
        return {
            key: base64.b64decode(value) for key, value in answer.raise_for_status().json()["data"].items()
        }

    def _volume(self, pod_name, volume):
        files = {}
        if source := volume.get("secret"):
            files = self._secret(source["secretName"], source.get("optional"))
            files = {item["path"]: files[item["key"]] for item in source.get("items", [])} or files
        return self.engine.volume(f"{pod_name}/{volume['name']}", files)

    def _environment(self, pod_name, spec):
        env = {}
        for entry in [*spec.get("envFrom", []), *spec["env"]]:
            match entry:
                case {"configMapRef": {"name": name}}:
                    env |= self.api.list("configmaps")[name]["data"]
                case {"secretRef": source}:
                    env |= {key: value.decode() for key, value in self._secret(**source).items()}
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    env[entry["name"]] = self._secret(name)[key].decode()
                case {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}:
                    env[entry["name"]] = pod_name
                case _:
                    env[entry["name"]] = entry["value"]
        return env
