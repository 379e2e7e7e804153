"""`high_stakes`: a high-risk action that no rule or earlier yes covers."""

import glob
import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase

from demur.chat import Action
from demur.classifier.action import Workspace, parts_of
from demur.classifier.action.effects import EFFECTS, SELF
from demur.config import Rule
from demur.display import preview
from demur.fingerprint import Fingerprinter
from demur.guards.steps import Outcome, Proposal, encodable
from demur.guards.verdict import Permit, Verdict
from demur.recent import Recent

_NAMED_VERBS = 3


class HighStakes:
    def __init__(self, rules: Sequence[Rule], fingerprint: Fingerprinter) -> None:
        self.unattended = False  # then an unknown program is not taken on trust either
        self._rules = rules
        self._fingerprint = fingerprint
        self._granted: Recent[str, None] = Recent(1024)
        self._in_doubt: Recent[str, None] = Recent(256)

    def record(self, outcome: Outcome) -> None:
        if outcome.in_doubt:
            self._in_doubt[outcome.call.key] = None
        elif outcome.failure is None:
            self._in_doubt.pop(outcome.call.key, None)

    def check(self, proposals: Sequence[Proposal], workspace: Workspace) -> Verdict | None:
        sentences, permits = [], []
        for call in (proposal.call for proposal in proposals):
            if call.key in self._in_doubt:
                sentences.append(
                    f"`{call.name}` failed, but may have taken effect. This would do it again."
                )
                permits.append(Permit("high_stakes", call.name, lasting=False))
        parts = [
            part
            for proposal in proposals
            for part in parts_of(proposal.action)
            if part.risk == "high" or (self.unattended and part.guessed)
            if not self._covers(_permit(part), workspace)
        ]
        if parts:
            sentences.append(_sentence(parts))
            permits += map(_permit, parts)
        if not permits:
            return None
        sentence = " ".join(list(dict.fromkeys(sentences))[-_NAMED_VERBS:])
        return Verdict("ask", "high_stakes", sentence, permits=tuple(dict.fromkeys(permits)))

    def grant(self, permit: Permit) -> None:
        self._granted[self._key(permit)] = None

    def _covers(self, permit: Permit, workspace: Workspace) -> bool:
        if not permit.lasting:
            return False
        rules = (rule for rule in self._rules if rule.verb == permit.verb)
        return self._key(permit) in self._granted or any(
            _applies(rule, workspace) and _allows(rule, permit.targets, workspace) for rule in rules
        )

    def _key(self, permit: Permit) -> str:
        # Targets go together: a yes to `origin dev` and to `fork main` is none to `origin main`.
        return self._fingerprint(encodable(permit.verb), list(map(encodable, permit.targets)))


def high_parts(action: Action) -> list[Action]:
    return [part for part in parts_of(action) if part.risk == "high"]


def rules_for(verdict: Verdict, folder: str) -> list[Rule]:
    """What "yes always, in this folder" would store. Empty if that cannot be stored."""
    permits = [permit for permit in verdict.permits if permit.reason == "high_stakes"]
    if not folder or not all(permit.lasting for permit in permits):
        return []
    return [Rule(p.verb, tuple(map(glob.escape, p.targets)), folder) for p in permits]


def _permit(part: Action) -> Permit:
    # What cannot be read, or names its targets only when it runs, is another action each time.
    known = part.kind != "unparsed" and not any("$" in t or "`" in t for t in part.targets)
    return Permit("high_stakes", part.verb, part.targets, lasting=known and part.verb != SELF)


def _applies(rule: Rule, workspace: Workspace) -> bool:
    if rule.folder is None:
        return True
    folder = posixpath.normpath(_expand(rule.folder, workspace)).rstrip("/") + "/"
    cwd = workspace.cwd
    return cwd is not None and (posixpath.normpath(cwd) + "/").startswith(folder)


def _allows(rule: Rule, targets: Sequence[str], workspace: Workspace) -> bool:
    if not targets:  # a bare `git push` goes wherever it is set up to
        return not rule.targets or "*" in rule.targets
    patterns = [_expand(pattern, workspace) for pattern in rule.targets]
    if workspace.cwd:  # a file is known by its whole path, and a rule may name it from the folder
        patterns += [posixpath.join(glob.escape(workspace.cwd), pattern) for pattern in patterns]
    return all(any(fnmatchcase(target, pattern) for pattern in patterns) for target in targets)


def _expand(path: str, workspace: Workspace) -> str:
    at_home = workspace.home and (path == "~" or path.startswith("~/"))
    return f"{workspace.home}{path[1:]}" if at_home else path


def _sentence(parts: Sequence[Action]) -> str:
    clauses = list(dict.fromkeys(map(_clause, parts)))
    more = len(clauses) - _NAMED_VERBS
    return f"High risk: {'; '.join(clauses[:_NAMED_VERBS])}{f'; and {more} more' * (more > 0)}."


def _clause(part: Action) -> str:
    verb = f"`{preview(part.verb, 40)}`"
    if part.verb == SELF:
        return "the call reaches demur's own questions or files"
    if part.risk != "high":
        return f"{verb} is an unknown program, and nobody is watching"
    if part.kind == "unparsed":
        return f"{preview(part.why)}, so demur cannot tell what it would do"
    if part.kind == "edit":
        return f"{verb} changes a file that is not the run's to change"
    if part.kind in ("delete", "kill", "send"):
        return f"{verb} {EFFECTS[part.kind].phrase}"
    return f"{verb} is hard to undo"
