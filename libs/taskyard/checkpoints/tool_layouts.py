"""Where each coding tool keeps its sessions."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path

from taskyard.checkpoints.layouts import Layout, Site, amended, newest, record_in


class ClaudeLayout(Layout):
    """Claude Code has a project folder for each working folder, with a transcript for each session."""

    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's transcript, and the folder that belongs to it."""
        file = newest(self._projects(site).glob(f"*/{session_id}.jsonl"))
        # The folder of the same name holds subagents' conversations and long tool results.
        return (file.parent, [file, *(file.parent / session_id).rglob("*")]) if file else (site.home, [])

    def folder(self, site: Site, session_id: str) -> Path:
        """The project folder, which Claude Code names after the working folder."""
        return self._projects(site) / re.sub(r"[^A-Za-z0-9]", "-", str(site.cwd.resolve()))[:200]

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """Resume it by its ID."""
        return ["claude", "--resume", session_id]

    def _projects(self, site: Site) -> Path:
        return site.tool_home("CLAUDE_CONFIG_DIR", ".claude") / "projects"


class CodexLayout(Layout):
    """Codex keeps all threads in one folder, whatever their working folder."""

    relocated_files = ("*.jsonl",)

    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The thread's rollout file, which is all that resuming needs."""
        top = self.folder(site, session_id)
        return top, top.glob(f"*/*/*/rollout-????-??-??T??-??-??-{session_id}.jsonl")

    def folder(self, site: Site, session_id: str) -> Path:
        """The folder of all threads."""
        return site.tool_home("CODEX_HOME", ".codex") / "sessions"

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """Name the working folder too, since a resumed thread otherwise works where it began.

        A thread remembers that its agent needed no approvals, which must not carry over to a person.
        Codex's background server would outlive the terminal, with the thread still open in it.
        """
        guarded = ("--config", "sandbox_mode=workspace-write", "--config", "approval_policy=on-request")
        return ["codex", "resume", "--no-daemon", *guarded, "--cd", str(site.cwd), session_id]

    def relocate(self, site: Site, session_id: str, line: bytes) -> bytes:
        """Replace the recorded working folder, which Codex would otherwise ask a person to trust."""
        for record in ("payload", "payload.thread_settings"):
            line = amended(line, f"{record}.cwd", str(site.cwd))
            line = amended(line, f"{record}.runtime_workspace_roots", [str(site.cwd)])
        return line


class CopilotLayout(Layout):
    """Copilot has a folder for each session."""

    relocated_files = ("workspace.yaml", "events.jsonl")

    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's events, its description and its plan."""
        top = self.folder(site, session_id)
        return top, [top / name for name in ("events.jsonl", "workspace.yaml", "plan.md")]

    def folder(self, site: Site, session_id: str) -> Path:
        """The session's own folder."""
        return site.tool_home("COPILOT_HOME", ".copilot") / "session-state" / session_id

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """Resume it by its ID."""
        return ["copilot", f"--resume={session_id}"]

    def relocate(self, site: Site, session_id: str, line: bytes) -> bytes:
        """Replace the recorded working folder, in which Copilot would otherwise resume."""
        field = line.partition(b": ")[0]
        if field in (b"cwd", b"git_root"):
            return b"%s: %s\n" % (field, json.dumps(str(site.cwd), ensure_ascii=False).encode())
        return amended(line, "data.context", {"cwd": str(site.cwd)})


class GeminiLayout(Layout):
    """Gemini has a project folder for each working folder, whose path is in a marker file."""

    _MARKER = ".project_root"

    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's chat files, from the project folder that was written last."""
        # A file's name holds only the start of the ID.
        named = self._projects(site).glob(f"*/chats/session-*-{session_id[:8]}.jsonl")
        files = [file for file in named if record_in(_first_line(site, file)).get("sessionId") == session_id]
        if not (latest := newest(files)):
            return site.home, []
        chats = latest.parent
        return chats, [*(file for file in files if file.parent == chats), *(chats / session_id).rglob("*")]

    def folder(self, site: Site, session_id: str) -> Path:
        """The chats of the project folder that belongs to the working folder, or of a new one."""
        cwd = bytes(site.cwd.resolve())
        for marker in self._projects(site).glob(f"*/{self._MARKER}"):
            if _first_line(site, marker).strip() == cwd:
                return marker.parent / "chats"
        return self._projects(site) / f"taskyard-{hashlib.sha256(cwd).hexdigest()[:16]}" / "chats"

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """Resume it by its ID."""
        return ["gemini", "--resume", session_id]

    def register(self, site: Site, session_id: str) -> None:
        """Write the marker by which Gemini knows which working folder the project folder is for."""
        with site.create(self.folder(site, session_id).with_name(self._MARKER)) as marker:
            marker.write(bytes(site.cwd.resolve()))

    def _projects(self, site: Site) -> Path:
        return site.tool_home("GEMINI_CLI_HOME", "") / ".gemini" / "tmp"


class KimiLayout(Layout):
    """Kimi has a folder for each session, under one that it names after the working folder."""

    relocated_files = ("state.json", "wire.jsonl")

    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's state, and the files of each of its agents."""
        state = newest(self._sessions(site).glob(f"*/{session_id}/state.json"))
        return (state.parent, [state, *(state.parent / "agents").rglob("*")]) if state else (site.home, [])

    def folder(self, site: Site, session_id: str) -> Path:
        """The session's own folder."""
        return self._sessions(site) / self._workspace_id(site) / session_id

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """Resume it by its ID."""
        return ["kimi", "--session", session_id]

    def relocate(self, site: Site, session_id: str, line: bytes) -> bytes:
        """Replace the recorded working folder, and the paths that follow from it."""
        if isinstance(agents := record_in(line).get("agents"), dict):
            folder = self.folder(site, session_id) / "agents"
            for name, agent in agents.items():
                if isinstance(agent, dict) and "homedir" in agent:
                    agent["homedir"] = str(folder / name)
            line = amended(line, "agents", agents)
        return amended(amended(line, "cwd", str(site.cwd)), "workspaceId", self._workspace_id(site))

    def _sessions(self, site: Site) -> Path:
        return site.tool_home("KIMI_CODE_HOME", ".kimi-code") / "sessions"

    def _workspace_id(self, site: Site) -> str:
        name = re.sub(r"[^a-z0-9._-]+", "-", site.cwd.name.lower()).strip("-")[:40].strip("-")
        return f"wd_{name or 'workspace'}_{hashlib.sha256(bytes(site.cwd)).hexdigest()[:12]}"


class PiLayout(Layout):
    """Pi has one file for each session, in a folder that it names after the working folder."""

    relocated_files = ("*.jsonl",)

    def files(self, site: Site, session_id: str) -> tuple[Path, Iterable[Path]]:
        """The session's one file."""
        file = newest(self._sessions(site).glob(f"*/*_{session_id}.jsonl"))
        return (file.parent, [file]) if file else (site.home, [])

    def folder(self, site: Site, session_id: str) -> Path:
        """The folder for the site's working folder."""
        return self._sessions(site) / ("-" + re.sub(r"[/\\:]", "-", str(site.cwd.resolve())) + "--")

    def open_command(self, site: Site, session_id: str) -> list[str]:
        """Resume it by its ID."""
        return ["pi", "--session", session_id]

    def relocate(self, site: Site, session_id: str, line: bytes) -> bytes:
        """Replace the recorded working folder, since Pi will not resume a session from another."""
        return amended(line, "cwd", str(site.cwd.resolve()))

    def _sessions(self, site: Site) -> Path:
        return site.tool_home("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"


def _first_line(site: Site, path: Path) -> bytes:
    with site.open(path) as file:
        return file.readline(65536)


# The keys are the names of the providers.
LAYOUTS: dict[str, Layout] = {
    "claude": ClaudeLayout(),
    "codex": CodexLayout(),
    "copilot": CopilotLayout(),
    "gemini": GeminiLayout(),
    "kimi": KimiLayout(),
    "pi": PiLayout(),
}
