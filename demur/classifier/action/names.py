"""Commands that have no rule of their own, judged by their name and their subcommands."""

import posixpath
import re
from collections.abc import Sequence

from demur.chat import Action
from demur.classifier.action.command import Arguments
from demur.classifier.action.effects import act, never_low
from demur.classifier.action.vocabulary import GRAVE, gravest, is_a, meaning, words_of

_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]{0,60}$")
_DRY_RUN = ("--dry-run", "--dryrun", "--what-if", "--help")
_REHEARSAL = "is only a dry run"


def unknown(path: str, arguments: Arguments, *, own: bool = False) -> Action:
    """Never low. `own` is a script that the run wrote, whose name is about its coding task."""
    name = posixpath.basename(path) or path
    words = words_of(posixpath.splitext(name)[0])
    leading = _subcommands(arguments.operands, 3)
    flags = [option[2:] for option in arguments.options if option.startswith("--")]
    if arguments.has(*_DRY_RUN):
        return act("run", name, arguments.operands, _REHEARSAL)
    if any(is_a("testing", word) for word in words):
        return never_low(act("test", name, arguments.operands), "looks like a test")
    if not any(is_a("harmless", word) for word in words):
        found = _leading_verb(words) or gravest(words)
        if found and not (own and found[1] != "send"):
            return act(found[1], name, arguments.operands, f"is named for `{found[0]}`")
    for at, operand in enumerate(leading):
        parts = words_of(operand)
        if found := gravest(parts) or (_leading_verb(parts) if at == len(leading) - 1 else None):
            verb = " ".join([name, *leading[: at + 1]])
            return act(found[1], verb, arguments.operands[at + 1 :])
        if parts and meaning(parts[0]) in ("read", "test") and not is_a("also_nouns", parts[0]):
            break
    if found := gravest(flags):
        return act(found[1], f"{name} --{found[0]}", arguments.operands)
    if leading[:1] == ["test"]:
        return never_low(act("test", f"{name} test", arguments.operands[1:]), "looks like a test")
    return act("run", name, arguments.operands, "is not a program that demur knows")


def script(runner: str, names: Sequence[str], arguments: Arguments) -> list[Action]:
    """Targets of make, or scripts of npm: a project's own, but named by convention."""
    actions = []
    for name in [name for name in names if "=" not in name] or [""]:
        words, verb = words_of(name), f"{runner} {name}".strip()
        found = gravest(words) or _leading_verb(words)
        checks = any(is_a("testing", word) or meaning(word) == "test" for word in words)
        if found and not (checks and meaning(words[0]) == "test"):
            actions.append(act(found[1], verb))
        elif {"db", "database"} & set(words) and {"reset", "clean", "fresh"} & set(words):
            actions.append(act("delete", verb))
        elif checks and not {"fix", "write", "update", "setup", "build"} & set(words):
            rewrites = arguments.has("--fix", "--write", "-u") or "--fix" in arguments.operands
            actions.append(act("edit" if rewrites else "test", verb))
        elif words[:1] in (["clean"], ["distclean"]):
            actions.append(act("tidy", verb))
        else:
            actions.append(act("install" if words == ["install"] else "run", verb))
    return actions


def subcommand(program: str, operands: Sequence[str], arguments: Arguments, *, far: bool) -> Action:
    """A known program that takes verbs. `far` says that it works on a remote service."""
    effect, at = _first_verb(operands)
    verb, targets = " ".join([program, *operands[: at + 1]]), operands[at + 1 :]
    if effect in ("read", "wait", "test"):
        return act(effect, verb, targets)
    if arguments.has(*_DRY_RUN) and "none" not in arguments.values("--dry-run"):
        return act("run", verb, targets, _REHEARSAL)
    if effect in GRAVE or effect == "fetch":
        return act(effect, verb, targets)
    if far and operands:
        return act("send", verb, targets)
    return act("install" if effect == "install" else "run", verb, targets)


def _first_verb(operands: Sequence[str]) -> tuple[str, int]:
    """Groups come before the verb and may look like one, as in `gcloud run services list`."""
    doubtful = "", min(len(operands), 1) - 1
    for at, operand in enumerate(_subcommands(operands, 6)):
        words = words_of(operand)
        if words[0] in ("batch", "admin") and words[1:]:
            words = words[1:]
        if (effect := meaning(words[0])) is None:
            continue
        if not is_a("also_nouns", words[0]) and not is_a("also_groups", words[0]):
            return effect, at
        # A word that may be a noun cannot excuse a change, and reads only near the front.
        reads = effect in ("read", "wait", "test")
        if reads and (doubtful[0] or len(operands) > at + 2 or len(words) > 1):
            continue
        if doubtful[0] not in GRAVE:
            doubtful = effect, at
    return doubtful


def _subcommands(operands: Sequence[str], most: int) -> list[str]:
    leading = []
    for operand in operands[:most]:
        if not _SUBCOMMAND.match(operand):
            break
        leading.append(operand)
    return leading


def _leading_verb(words: Sequence[str]) -> tuple[str, str] | None:
    """`release` and `publish` are orders by themselves, though not in `release-notes`."""
    if words and is_a("orders", words[0]) and not any(is_a("harmless", word) for word in words):
        return words[0], meaning(words[0]) or "send"
    return None
