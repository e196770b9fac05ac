"""Real projects install their dependencies from an index on loopback, and pass their tests, in a sandbox."""

import io
import json
import tarfile
import zipfile

from tests.sandbox.servers import PUBLIC

PYTHON_PROJECT = {
    ".gitignore": ".venv/\n__pycache__/\n",
    "requirements.txt": "doubler==1.0\n",
    "test_app.py": (
        "import unittest, doubler\n"
        "class Test(unittest.TestCase):\n"
        "    def test_it(self): self.assertEqual(doubler.double(21), 42)\n"
    ),
}
NODE_PROJECT = {
    ".gitignore": "node_modules/\n",
    "package.json": json.dumps({"dependencies": {"doubler": "1.0.0"}, "scripts": {"test": "node --test"}}),
    "app.test.js": (
        "require('node:test')('it', () => require('node:assert').equal(require('doubler')(21), 42));\n"
    ),
}


def wheel():
    files = {
        "doubler.py": "def double(number): return 2 * number\n",
        "doubler-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: doubler\nVersion: 1.0\n",
        "doubler-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "doubler-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarball(description):
    files = {"package.json": json.dumps(description), "index.js": "module.exports = (number) => 2 * number;"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def build(rig, files, setup, test, host, env):
    rig.runtime(env={"PATH": "/usr/local/bin:/usr/bin:/bin"})
    rig.agent(f"found = sh('{test} 2>&1')", env=env, sandbox={"allow_hosts": [host]})
    rig.register(rig.repository(files=files), setup=setup)
    return rig.found(rig.run(repositories=[{"name": "project"}]))


def test_a_python_project(rig, serve):
    index, name = serve(), "doubler-1.0-py3-none-any.whl"
    index.files = {"/simple/doubler/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": wheel()}
    host = f"127.0.0.1:{index.port}"
    setup = "/usr/bin/python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"
    env = {"PIP_INDEX_URL": f"http://{host}/simple", "PIP_CONFIG_FILE": "/dev/null"}

    printed = build(rig, PYTHON_PROJECT, setup, ".venv/bin/python -m unittest", host, env)

    assert "Ran 1 test" in printed


def test_a_node_project(rig, serve):
    index = serve(PUBLIC)  # by name, so that npm must find its way through the proxy
    host, description = f"public.test:{index.port}", {"name": "doubler", "version": "1.0.0"}
    versions = {"1.0.0": description | {"dist": {"tarball": f"http://{host}/doubler.tgz"}}}
    listing = {"name": "doubler", "versions": versions, "dist-tags": {"latest": "1.0.0"}}
    index.files = {"/doubler": json.dumps(listing).encode(), "/doubler.tgz": tarball(description)}
    env = {"npm_config_registry": f"http://{host}", "npm_config_update_notifier": "false"}

    printed = build(rig, NODE_PROJECT, "npm install --no-audit --no-fund", "npm test", host, env)

    assert "pass 1" in printed
    assert list(rig.workspace.folder.glob("a-data/**/.npm/_cacache"))
    assert not (rig.home / ".npm").exists()
