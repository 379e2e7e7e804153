"""Commands that have no rule of their own, judged by their name and their subcommands."""

import posixpath
import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from demur.chat import Action
from demur.classifier.action import sql
from demur.classifier.action.command import Arguments
from demur.classifier.action.effects import RANK, act, never_low
from demur.classifier.action.vocabulary import GRAVE, any_is, gravest, is_a, meaning, words_of

_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]{0,60}$")
_DRY_RUN = ("--dry-run", "--dryrun", "--what-if", "--help")
_REHEARSAL = "is only a dry run"
_ONLY_LOOKS = ("read", "wait", "test")


def unknown(path: str, arguments: Arguments, *, own: bool = False) -> Action:
    """Never low. `own` is a script that the run wrote, whose name is about its coding task."""
    return replace(_by_name(path, arguments, own=own), guessed=True)


def _by_name(path: str, arguments: Arguments, *, own: bool) -> Action:
    name, operands = posixpath.basename(path) or path, arguments.operands
    words = words_of(posixpath.splitext(name)[0])
    leading = _subcommands(operands, 3)
    if arguments.has(*_DRY_RUN):
        return act("run", name, operands, _REHEARSAL)
    if any_is("testing", words) or leading[:1] == ["test"]:
        return never_low(act("test", name, operands), "looks like a test")
    if not any_is("harmless", words):
        found = _order(words) or gravest(words)
        if found and not (own and found[1] != "send"):
            return act(found[1], name, operands, f"is named for `{found[0]}`")
    for at, operand in enumerate(leading):
        parts = words_of(operand)
        if found := gravest(parts) or (_order(parts) if at == len(leading) - 1 else None):
            return act(found[1], " ".join([name, *leading[: at + 1]]), operands[at + 1 :])
        if is_a("listing", parts[0]):
            break
    for option in arguments.options:
        if option.startswith("--") and (found := gravest(words_of(option)[:1])):
            return act(found[1], f"{name} {option}", operands)
    plain = act("run", name, operands, "is not a program that demur knows")
    return _with_sql(plain, arguments, far=False)


def script(runner: str, operands: Sequence[str], arguments: Arguments) -> list[Action]:
    """Targets of make, or scripts of npm: a project's own, but named by convention."""
    names = [operand for operand in operands if "=" not in operand]
    first = _script(runner, "".join(names[:1]), arguments)
    rest = [_script(runner, name, arguments) for name in _subcommands(names[1:], 10)]
    if runner.partition(" ")[0] not in ("npm", "pnpm", "yarn", "bun", "deno", "composer"):
        return [first, *rest]
    # These run one script. The rest are its arguments, and a test's are only filters.
    return [first, *(action for action in rest if action.risk == "high" and first.kind != "test")]


def subcommand(program: str, operands: Sequence[str], arguments: Arguments, *, far: bool) -> Action:
    """A known program that takes verbs. `far` says that it works on a remote service."""
    effect, at = _first_verb(operands, far=far)
    verb, targets = " ".join([program, *operands[: at + 1]]), operands[at + 1 :]
    if effect == "read" or effect == "wait":
        return _with_sql(act(effect, verb, targets), arguments, far=far)
    if arguments.has(*_DRY_RUN) and "none" not in arguments.values("--dry-run"):
        return act("run", verb, targets, _REHEARSAL)
    if effect in GRAVE or effect == "fetch":
        return act(effect, verb, targets)
    if far and effect != "unsure" and (operands or " " in program):
        return act("send", verb, targets)
    plain = act("install" if effect == "install" else "run", verb, targets)
    return _with_sql(plain, arguments, far=far)


def _script(runner: str, name: str, arguments: Arguments) -> Action:
    words, verb = words_of(posixpath.basename(name)), f"{runner} {name}".strip()
    checks = any_is("testing", words) or any_is("checking", words)
    if (found := gravest(words) or _order(words)) and not is_a("testing", words[0]):
        return act("run" if any_is("harmless", words) and not _order(words[:1]) else found[1], verb)
    if {"db", "database"} & set(words) and {"reset", "clean", "fresh"} & set(words):
        return act("delete", verb)
    if checks and not {"setup", "build", "install", "generate"} & set(words):
        options = [*arguments.options, *arguments.operands]
        rewrites = {"fix", "write", "update", "--fix", "--write", "-u"} & {*words, *options}
        test = act("edit" if rewrites else "test", verb)
        return never_low(test, "looks like a test") if "/" in name or "." in name else test
    if words[:1] in (["clean"], ["distclean"]):
        return act("tidy", verb)
    return act("install" if words == ["install"] else "run", verb)


def _first_verb(operands: Sequence[str], *, far: bool) -> tuple[str, int]:
    """Groups come before the verb and may look like one, as in `gcloud run services list`."""
    doubtful = "", min(len(operands), 1) - 1
    leading = _subcommands(operands, 6)
    for at, operand in enumerate(leading):
        words = words_of(operand.rpartition(":")[2]) or [""]
        # The verb leads in `describe-instances`, and comes last in `item-list` or `batch-get`.
        word = next((word for word in (*words[:2], words[-1]) if meaning(word)), "")
        if (effect := meaning(word)) is None:
            continue
        if effect in _ONLY_LOOKS:
            if is_a("listing", word) and (word in (words[0], "list") or words[0] == "batch"):
                return "wait" if effect == "wait" else "read", at
            if is_a("reports", operand) and not doubtful[0]:
                # `logs` may be the command, or a group whose verb is not known.
                named = len(leading) - at - 1
                doubtful = "read" if named <= (not far) else "unsure" if named == 1 else "", at
        elif not is_a("also_nouns", word) and not is_a("also_groups", word):
            return effect, at
        elif doubtful[0] not in GRAVE:
            doubtful = effect, at
    return doubtful


def _with_sql(action: Action, arguments: Arguments, *, far: bool) -> Action:
    for word in (*arguments.operands[:20], *arguments.values(*arguments.options)):
        if sql.STATEMENT.match(word):
            found = sql.statements(action.verb, word, [], local=not far)
            return found if RANK[found.risk] > RANK[action.risk] else action
    return action


def _subcommands(operands: Sequence[str], most: int) -> list[str]:
    return list(takewhile(_SUBCOMMAND.match, operands[:most]))


def _order(words: Sequence[str]) -> tuple[str, str] | None:
    """`release` is an order by itself, though not in `release-notes`."""
    if words and is_a("orders", words[0]) and not any_is("harmless", words):
        return words[0], meaning(words[0]) or "send"
    return None
