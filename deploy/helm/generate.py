"""Writes the manifests under deploy/kubernetes from the chart. It needs `helm` on the PATH.

Only the kustomization files and the namespace there are written by hand.
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

CHART = Path(__file__).parent / "taskyard"
HEADER = "# Generated from deploy/helm/taskyard by `make manifests`.\n"

_BASE = ("--set", "database.mode=manual")
# For each folder: the values that set it apart from the base, and the file for what they change there.
_VARIANTS = {
    "components/autoscaling": ("runtime.autoscaling.enabled=true", "runtime.yaml"),
    "components/mutual-tls": ("mutualTLS=true", "certificates.yaml"),
    "overlays/small": ("database.mode=bundled", "task-store.yaml"),
    "overlays/production": ("database.mode=external,database.network=192.0.2.0/24", "task-store.yaml"),
}


def manifests() -> dict[str, str]:
    """The text of each generated file, by its path in deploy/kubernetes."""
    base = _render(*_BASE)
    files = {f"base/{name}": text for name, text in base.items()}
    # Kustomize makes this ConfigMap itself, so that overlays can add to it and a change restarts the pods.
    settings = yaml.safe_load(files.pop("base/settings.yaml"))["data"]
    files["base/settings.env"] = "".join(f"{name}={value}\n" for name, value in settings.items())
    for folder, (values, patch_file) in _VARIANTS.items():
        variant = _render(*_BASE, "--set", values)
        files |= {f"{folder}/{name}": text for name, text in variant.items() if name not in base}
        patches = [
            {"apiVersion": new["apiVersion"], "kind": new["kind"], "metadata": new["metadata"]} | change
            for name in base
            for old, new in zip(
                yaml.safe_load_all(base[name]), yaml.safe_load_all(variant[name]), strict=True
            )
            if (change := _patch(old, new))
        ]
        files[f"{folder}/{patch_file}"] = yaml.safe_dump_all(patches, sort_keys=False)
    return {path: HEADER + text for path, text in files.items()}


def _render(*options: str) -> dict[str, str]:
    """What each template gives, by its file's name."""
    printed = subprocess.check_output(["helm", "template", "taskyard", CHART, *options], text=True)
    printed = re.sub(r"^ *checksum/settings: .*\n", "", printed, flags=re.M)
    _, *pieces = re.split(r"^---\n# Source: taskyard/templates/(.*)\n", printed, flags=re.M)
    documents: dict[str, list[str]] = {}
    for name, text in zip(pieces[::2], pieces[1::2], strict=True):
        documents.setdefault(name, []).append(text.strip() + "\n")
    return {name: "---\n".join(texts) for name, texts in documents.items()}


def _patch(old: Any, new: Any) -> Any:
    """The strategic merge patch from `old` to `new`. Lists may only gain or change items that have names."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in old | new if old.get(key) != new.get(key)]
        return {key: _patch(old.get(key), new.get(key)) for key in keys}
    if isinstance(old, list) and isinstance(new, list):
        named = {item["name"]: item for item in old}
        return [
            {"name": item["name"]} | _patch(named.get(item["name"]), item) for item in new if item not in old
        ]
    return new


if __name__ == "__main__":
    for path, text in manifests().items():
        Path(sys.argv[1], path).write_text(text)
