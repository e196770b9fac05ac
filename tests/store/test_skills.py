"""Skills: how they are stored, refused, named by agents, and kept from runtimes that would ignore them."""

import os

import pytest

from taskyard.client.documents import read_documents
from taskyard.core.errors import InvalidArgument
from tests.store.harness import word

MAIN = "---\nname: notes\ndescription: Writes release notes.\n---\nBe brief.\n"


def skill(main=MAIN, *paths):
    return {"name": "notes", "files": [{"path": "SKILL.md", "text": main}, *({"path": p} for p in paths)]}


@pytest.fixture
def folder(tmp_path):
    """A skill as an editor on Windows and git would leave it."""
    top = tmp_path / "Notes"
    (top / "scripts").mkdir(parents=True)
    (top / ".git").mkdir()
    (top / ".git/HEAD").write_text("ref")
    (top / "skill.md").write_bytes(b"\xef\xbb\xbf" + MAIN.replace("\n", "\r\n").encode())
    (top / "logo.png").write_bytes(b"\x89PNG\0\xff")
    (top / "scripts/__init__.py").touch()
    (top / "scripts/log.sh").write_text("git log \n")
    (top / "scripts/log.sh").chmod(0o755)
    (top / "again.sh").symlink_to("scripts/log.sh")
    return top


def test_a_folder_is_stored_whole_by_every_way_in_and_survives_export(store, cli, folder, tmp_path):
    cli(f"skill create {folder}")

    stored = store.GetSkill(skill="notes").skill
    assert stored.description == "Writes release notes."
    assert [(file.path, file.text or file.data, file.executable) for file in stored.files] == [
        ("SKILL.md", MAIN, False),
        ("again.sh", "git log \n", True),
        ("logo.png", b"\x89PNG\0\xff", False),
        ("scripts/__init__.py", b"", False),
        ("scripts/log.sh", "git log \n", True),
    ]
    assert "scripts/log.sh" in cli("skill get notes")
    (tmp_path / "by-path.yaml").write_text("kind: Skill\nname: notes\npath: Notes\n")
    (tmp_path / "exported.yaml").write_text(cli("export skill"))
    (tmp_path / "exported.json").write_text(cli("export skill --json"))
    for source in ("Notes", "by-path.yaml", "exported.yaml", "exported.json"):
        assert "unchanged" in cli(f"apply -f {tmp_path / source}")

    (folder / "logo.png").unlink()
    cli(f"skill update {folder}")
    assert len(store.GetSkill(skill="notes").skill.files) == 4


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (skill("Be brief."), "must begin with front matter"),
        (skill("---\nname: notes\n"), "must begin with front matter"),
        (skill("---\nname: notes\n---\n"), "needs a `description`"),
        (skill("---\n- name\n---\n"), "needs a `name`"),
        (skill(MAIN.replace("Writes", "Use when: writing")), "line 3: its front matter is not YAML"),
        (skill(MAIN.replace("Writes", "x" * 1024)), "`description` is longer than 1,024"),
        (skill(MAIN.replace("Writes", "[" * 3000)), "nests too deep"),
        (skill(MAIN.replace("name:", f"tags: {'[' * 21}{']' * 21}\nname:")), "nests too deep"),
        (skill(MAIN.replace("name:", "name: a\nname:")), "'name' twice"),
        (skill(MAIN.replace("name: notes", "name: No--tes")), "'No--tes' will not do"),
        (skill(MAIN.replace("name: notes", "name: other")), "gives the name 'other'"),
        ({"name": "notes", "files": [{"path": "docs/SKILL.md", "text": MAIN}]}, "needs a SKILL.md"),
        *((skill(MAIN, path), "leaves the skill's folder") for path in ("../x", "a/../../x", "/x", "..\\x")),
        *((skill(MAIN, path), "will not do") for path in ("", "a//b", "a\nb", ".git/config")),
        *((skill(MAIN, *paths), "clashes") for paths in (["a", "A"], ["a", "a/b"], ["a/b", "a"])),
    ],
)
def test_a_bad_skill_is_refused_by_name(store, given, problem):
    with pytest.raises(InvalidArgument, match=f"Skill 'notes': .*{problem}") as refused:
        store.Apply(documents=[{"skill": given}])
    assert refused.value.reason == "BAD_SKILL"


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda top: (top / "key").symlink_to("../outside"), "link 'key' leaves the skill's folder"),
        (lambda top: (top / "loop").symlink_to("."), "'loop' is not a file"),
        (lambda top: os.mkfifo(top / "pipe"), "'pipe' is not a file"),
        (lambda top: (top / "big").write_bytes(bytes(3 << 20)), "with 'big' it passes the limit"),
    ],
)
def test_a_folder_that_cannot_be_stored_is_refused_by_name(cli, folder, spoil, problem):
    (folder.parent / "outside").write_text("private")
    spoil(folder)
    assert problem in " ".join(cli(f"skill create {folder}", 2).split())


def test_a_document_from_elsewhere_reads_no_folder_of_this_machine(folder):
    with pytest.raises(InvalidArgument, match="no folder can be read"):
        read_documents(f"kind: Skill\nname: notes\npath: {folder}".encode(), "a form")


def test_an_agent_with_skills_waits_for_a_runtime_that_knows_them(store, runtime):
    with pytest.raises(InvalidArgument, match="no skill 'notes'"):
        store.agent("coder", skills=["notes"])
    writer = {"name": "writer", "provider": "claude", "skills": ["Notes", "notes"]}
    store.Apply(documents=[{"agent": writer}, {"skill": skill()}])

    task = store.task(store.submit(agent="writer"))
    assert (word(task), runtime.runs) == ("queued", [])
    assert "skills" in task.wait_message
    assert store.runtime("newer", capabilities=["files", "skills"]).run.agent.skills == ["notes"]


def test_deleting_a_skill_takes_it_from_its_agents(store, runtime):
    store.CreateSkill(skill=skill())
    store.agent("coder", skills=["notes"])
    store.submit()

    assert store.DeleteSkill(skill="notes").used_by == ["agent coder"]
    store.sync()
    assert not runtime.run.agent.skills
