"""With `--run-as`, the supplies reach the tool's user, and the key and the cache stay with root."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.repositories.registering import SSH_KEYGEN, completed, notices, register, run, write_program


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run tools as another user")
def test_the_tools_user_gets_files_hooks_and_a_cache_but_no_key(workspace):
    app = workspace.repository(files={".gitignore": ".env\nmodules\n", "package.json": "{}"})
    (app.path / ".env").write_text("A=1\n")
    (app.path / ".env").chmod(0o600)
    write_program(app.path / ".git/hooks/commit-msg", 'echo "Hooked-by: $(id -un)" >> "$1"')
    (home := workspace.folder / "a-home").mkdir()
    subprocess.run([SSH_KEYGEN, "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    (home / ".gitconfig").write_text(f"[gpg]\nformat = ssh\n[user]\nsigningKey = {home}/key\n")
    settings = {"copy_files": [".env"], "hooks": True, "sign": True, "cache": ["modules"]}
    register(workspace, app, setup="mkdir modules; echo made > modules/a", **settings)
    script = f"""
        cat .env modules/a; echo spoilt > modules/a; touch new
        for file in {home}/key ../../../../caches/*/files.tar; do test -r $file && echo read $file; done; true
    """
    workspace.create_agent("coder", provider="command", command=["sh", "-c", script])

    with tempfile.TemporaryDirectory() as folder:
        runtime = workspace.runtime(run_as="nobody", data_dir=Path(folder), env={"PATH": os.defpath})
        first, second = run(workspace), run(workspace)
        runtime.terminate()

    assert (first.output, second.output) == ("A=1\nmade", "A=1\nmade")
    assert "need not run" in notices(workspace, second)
    commit = app.git("cat-file", "commit", completed(second))
    assert "Hooked-by: nobody" in commit
    assert "BEGIN SSH SIGNATURE" in commit
