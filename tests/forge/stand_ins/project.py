"""A repository in memory, and what people and CI do in it. Each stand-in shows it in its forge's own way."""

import hashlib
from types import SimpleNamespace as Record


class Project:
    """It has the methods of `tests.forge.gitea.Project` that the contract needs, and serves no git."""

    def __init__(self, forge, path):
        self.forge, self.path, self.id = forge, path, forge.next_id()
        self.former_paths, self.is_deleted, self.approvals_needed = [], False, 0
        self.access = dict.fromkeys(("owner", "bot", "alice", "bob"), "write")
        self.tickets, self.pulls, self.checks = {}, {}, []
        self.settings = {}  # Fields that replace those of the forge's answer about the repository.
        first = Record(id="0" * 39 + "1", parent=None, files={}, message="Begin")
        self.commits, self.branches = {first.id: first}, {"main": first.id}

    @property
    def url(self):
        return f"{self.forge.url}/{self.path}.git"

    def grant(self, who, access):
        self.access[who] = access

    def file_ticket(self, title="Fix the cart", body="It is empty.", by="alice"):
        ticket = self._thread(title, body, by, labels=[])
        self.tickets[ticket.number] = ticket
        return str(ticket.number)

    def edit_ticket(self, key, by="alice", **fields):
        ticket = self.tickets[int(key)]
        vars(ticket).update(fields)
        for field in fields:
            self.note(ticket, field, by)

    def label(self, key, label="agent", by="alice"):
        self.tickets[int(key)].labels.append(label)
        self.note(self.tickets[int(key)], "label", by, label)

    def unlabel(self, key, label="agent", by="alice"):
        self.tickets[int(key)].labels.remove(label)
        self.note(self.tickets[int(key)], "unlabel", by, label)

    def comment(self, key, body, by="alice", **fields):
        return self.note(self.tickets[int(key)], "comment", by, body, **fields).id

    def comment_on_pull(self, number, body, by="alice"):
        self.note(self.pulls[number], "comment", by, body)

    def commit(self, branch, files, message="Change some files", by="alice"):
        parent = self.commits[self.branches.get(branch, self.branches["main"])]
        name = hashlib.sha1(str(self.forge.next_id()).encode()).hexdigest()
        self.commits[name] = Record(id=name, parent=parent, files=parent.files | files, message=message)
        self.branches[branch] = name
        for pull in self.pulls.values():
            if (pull.branch, pull.state) == (branch, "open"):
                pull.head = self.note(pull, "push", by, name).body
        return name

    def set_check(self, commit, state, name="tests", log="", **fields):
        self.checks.append(
            Record(id=self.forge.next_id(), commit=commit, state=state, name=name, log=log, **fields)
        )

    def review(self, number, verdict, body="", lines=(), by="alice"):
        pull, review = self.pulls[number], self.forge.next_id()
        for path, line, text in lines:
            self.note(pull, "line", by, text, path=path, line=line, review=review, first=None)
        if body:
            self.note(pull, "summary", by, body)
        return self.note(pull, "review", by, body, verdict=verdict, review=review, commit=pull.head)

    def protect(self, approvals):
        self.approvals_needed = approvals

    def rename(self, name):
        self.former_paths.append(self.path)
        self.path = f"team/{name}"

    def delete(self):
        self.is_deleted = True

    def note(self, thread, kind, by, body="", **fields):
        """Add to the history of a ticket or a pull request."""
        thread.updated = self.forge.now()
        note = Record(id=self.forge.next_id(), kind=kind, by=by, body=body, time=thread.updated, **fields)
        thread.notes.append(note)
        return note

    def open_pull(self, branch, base, title, body, by):
        """A new pull request, or None if the branch has an open one."""
        if any(
            (each.branch, each.base, each.state) == (branch, base, "open") for each in self.pulls.values()
        ):
            return None
        pull = self._thread(title, body, by, labels=[], branch=branch, base=base, merge=None, merged_by=None)
        pull.head, pull.start = self.note(pull, "push", by, self.branches[branch]).body, self.branches[base]
        self.pulls[pull.number] = pull
        return pull

    def answer(self, pull, first, body, by):
        """Reply to the comment on a line that begins a thread."""
        place = {"path": first.path, "line": first.line}
        return self.note(pull, "line", by, body, **place, review=self.forge.next_id(), first=first.id)

    def merge(self, pull, message, by):
        pull.state, pull.merged_by = "merged", by
        pull.merge = self.commit(pull.base, self.commits[pull.head].files, message, by)

    def commits_of(self, pull):
        """Those that the base did not have, oldest first."""
        return [each for each in self._history(pull.head) if each.id not in self._ids(pull.start)][::-1]

    def has_conflict(self, pull):
        start = self.commits_of(pull)[0].parent.files
        ours, theirs = self.commits[pull.head].files, self.commits[self.branches[pull.base]].files
        return any(len({start.get(path), ours[path], theirs.get(path)}) == 3 for path in ours)

    def approvers(self, pull):
        verdicts = {each.by: each.verdict for each in notes(pull, "review") if each.verdict != "comment"}
        return [who for who, verdict in verdicts.items() if verdict == "approve"]

    def lacks_approval(self, pull):
        return len(self.approvers(pull)) < self.approvals_needed

    def latest_checks(self, commit):
        return list({each.name: each for each in self.checks if each.commit == commit}.values())

    def read(self, path):
        return self.commits[self.branches["main"]].files[path]

    def _history(self, name):
        commit = self.commits[name]
        while commit:
            yield commit
            commit = commit.parent

    def _ids(self, name):
        return {each.id for each in self._history(name)}

    def _thread(self, title, body, by, **fields):
        now, number = self.forge.now(), len(self.tickets) + len(self.pulls) + 1
        return Record(
            number=number,
            title=title,
            body=body,
            by=by,
            state="open",
            time=now,
            updated=now,
            notes=[],
            **fields,
        )


def notes(thread, *kinds):
    return [note for note in thread.notes if note.kind in kinds]
