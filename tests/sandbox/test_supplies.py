"""A confined agent gets its repository's supplies, and its hooks are confined with it."""

import subprocess

from tests.repositories.registering import write_program


def test_hooks_run_inside_and_the_key_and_the_cache_stay_outside(rig):
    rig.add_programs("ssh-keygen")
    key = rig.home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    rig.put(
        rig.home / ".gitconfig",
        f"[commit]\ngpgSign = true\n[gpg]\nformat = ssh\n[user]\nsigningKey = {key}\n",
    )
    project = rig.workspace.repository(files={".gitignore": ".env\nmodules\n", "package.json": "{}"})
    write_program(project.path / ".git/hooks/commit-msg", f'test -e {key} || echo "Hooked: confined" >> "$1"')
    rig.put(project.path / ".env", "A=1\n")
    settings = {"copy_files": [".env"], "hooks": True, "sign": True, "cache": ["modules"]}
    rig.register(project, setup="mkdir modules; echo made > modules/a", **settings)
    rig.runtime()
    rig.agent(
        """
        found["read"] = sh("cat .env modules/a; echo spoilt > modules/a").split()
        found["caches"] = Path("../../../../caches").exists()
        sh("touch one; git add one; git commit -qm One; touch two")
        """
    )

    first, second = (rig.run(repositories=[{"name": "project"}]) for _ in range(2))

    assert rig.found(first) == rig.found(second) == {"read": ["A=1", "made"], "caches": False}
    assert "Restored the cache of project, so its set-up need not run." in rig.notices(second)
    commit = project.git("cat-file", "commit", second.work.commit)
    assert "Hooked: confined" in commit
    assert "BEGIN SSH SIGNATURE" in commit
