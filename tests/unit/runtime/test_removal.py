import os
import subprocess
import sys

from taskyard.runtime_agent.system.removal import remove_tree


def test_a_folder_goes_however_deep_it_is(tmp_path, request):
    request.addfinalizer(lambda: subprocess.run(["rm", "-rf", tmp_path], check=True))  # pytest could not
    (tmp_path / "top").mkdir()
    deepen = "import os\nfor _ in range(3000): os.mkdir('down'); os.chdir('down'); open('file', 'w').close()"
    subprocess.run([sys.executable, "-c", deepen], cwd=tmp_path / "top", check=True)

    remove_tree(tmp_path / "top")

    assert not list(tmp_path.iterdir())


def test_locked_folders_and_odd_files_go_but_not_what_a_link_points_at(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "kept").touch()
    locked = tmp_path / "top" / "locked"
    locked.mkdir(parents=True)
    os.mkfifo(locked / "pipe")
    for link in (locked / "link", tmp_path / "link"):
        link.symlink_to(tmp_path / "outside")
    locked.chmod(0)

    for name in ("top", "link", "absent"):
        remove_tree(tmp_path / name)

    assert sorted(path.name for path in tmp_path.rglob("*")) == ["kept", "outside"]
