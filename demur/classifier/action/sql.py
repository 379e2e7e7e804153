"""What statements do to a database."""

import re
from collections.abc import Iterator

from demur.chat import Action
from demur.classifier.action.command import Arguments, Command, Step
from demur.classifier.action.effects import act, unparsed
from demur.classifier.action.places import Site

STATEMENT = re.compile(
    r"[\s(]{0,200}+(select\s|with\s+\w+\s+as\b|insert\s+(or\s+\w+\s+)?into\s|update\s+\S+\s+set\s"
    r"|delete\s+from\s|(drop|create|alter|truncate)\s+(table|database|schema|index|view|user|role)\b)",
    re.IGNORECASE,
)

_MAX_LENGTH = 65_536
_INERT = re.compile(
    r"""'[^']*+'|"[^"]*+"|`[^`]*+`|--[^\n]*+|/\*(?!!)(?:[^*]|\*(?!/))*+(?:\*/|(?P<unclosed>))"""
)
_READS = re.compile(
    r"[\s(]*+((select|with|show|describe|desc|explain|values|table|use|begin|commit|rollback|from"
    r"|summarize)\b|pragma\b[^=]*$|\\[dlxc]\w*\+?(\s|$)|$"
    r"|\.(tables|schema|dump|headers?|mode|indexes|indices|databases|width|quit|exit|help)\b)"
)
_DESTROYS = re.compile(r"\b(drop|delete|truncate)\b(?!\s*\()")
_OVERWRITES = re.compile(r"(?<!for )\b(update|alter|grant|revoke|merge|replace|kill)\b(?!\s*\()")
_ADDS = re.compile(r"\b(insert|into|create|copy|call|setval|nextval|writefile|pg_\w+_backend)\b")
_FILE_DATABASES = ("sqlite3", "sqlite", "duckdb")


def statements(verb: str, text: str, targets: list[str], *, local: bool) -> Action:
    """`local` says that the database is on this machine, where adding to it can be undone."""
    if len(text) > _MAX_LENGTH:
        return unparsed(verb, "the statements are too long to check")
    code = _INERT.sub(lambda found: " " if found["unclosed"] is None else found[0], text)
    bare = re.sub(r"on (delete|update)|show create", "show", code.lower())
    # The statements are a target too, so that a yes to one is not a yes to the whole database.
    named = targets if text[:500] in targets else [*targets, text.strip()]
    if _DESTROYS.search(bare):
        return act("delete", verb, named, "deletes from a database")
    if _OVERWRITES.search(bare):
        return act("system" if local else "send", verb, named, "overwrites data in a database")
    if not _ADDS.search(bare) and all(map(_READS.match, re.split(r";|\n(?=[.\\])", bare))):
        return act("read", verb, targets, "only reads from a database")
    return act("run" if local else "send", verb, targets, "may change a database")


def client(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name = command.words[0]
    texts = arguments.values("-c", "--command", "-e", "--execute", "-q", "-Q", "--query", "-cmd")
    if name in _FILE_DATABASES:
        texts += arguments.operands[1:]
    if (piped := command.text_in()) is not None:
        texts.append(piped)
    places = arguments.values("-h", "--host", "-S") + [
        word for word in arguments.operands[:1] if "://" in word or "$" in word
    ]
    local = name in _FILE_DATABASES or all(re.search(r"localhost|127\.0\.0\.1", p) for p in places)
    targets = arguments.operands[:1] or places
    scripted = command.input_file or arguments.has("-f", "--file", "-i", "-init")
    if texts:
        yield statements(name, ";".join(texts), targets, local=local)
    if scripted or (command.source and piped is None):
        yield act("run" if local else "send", name, targets, "runs statements from a file")
    elif not texts:
        yield act("run", name, targets, "opens a database")
