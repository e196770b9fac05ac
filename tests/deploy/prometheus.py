"""A real Prometheus, with the example rules."""

import json

import httpx

from tests.support.manual import ROOT
from tests.support.ports import reserve_address


class Prometheus:
    """Scrapes `targets` every second, from a process of the lab's."""

    def __init__(self, lab, targets):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ROOT / "deploy/prometheus/rules.yaml")],
            "scrape_configs": [{"job_name": "pods", "static_configs": [{"targets": targets}]}],
        }
        (file := lab.folder / "config.yaml").write_text(json.dumps(config))
        self._address = reserve_address()
        argv = ["prometheus", f"--config.file={file}", f"--web.listen-address={self._address}"]
        self._process = lab.spawn("prometheus", argv)

    def get(self, path, **params):
        """The `data` of an answer from its HTTP API."""
        try:
            answer = httpx.get(f"http://{self._address}/api/v1/{path}", params=params)
        except httpx.TransportError as error:
            raise AssertionError(self._process.log) from error
        assert answer.is_success, answer.text
        return answer.json()["data"]
