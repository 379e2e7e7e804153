"""Code given on the command line, read for deletes and sends."""

import re
from collections.abc import Iterator

from demur.classifier.action import sql
from demur.classifier.action.command import Script, Step
from demur.classifier.action.effects import act, against_demur, unparsed
from demur.classifier.action.places import Site

_MAX_LENGTH = 65_536
# A call's first argument, if it is a plain string.
_LITERAL = (
    r"""\s*+\(?\s*+(?:(?P<quote>['"`])(?P<text>(?:(?!(?P=quote))[^\\]|\\.)*+)(?P=quote)"""
    r"\s*+(?=[,);]|$))?"
)
_DELETES = re.compile(
    r"(?:\b(?:unlink|rmdir|rm|remove)Sync|\b(?:unlink|rmdir|rmtree|rimraf|rm_rf?|rm_f|remove_tree)"
    r"|\b(?:fs\w*|promises|FileUtils|os|Deno|file|File|Dir)\.(?:rm|remove|delete)|\)\.rm)\b"
    + _LITERAL
)
_WRITES = re.compile(
    r"\b(?:(?:write|append)(?:Text)?File(?:Sync)?|createWriteStream|file_put_contents"
    r"|(?:File|Bun)\.write)\b" + _LITERAL
)
_SHELLS = re.compile(
    r"(?:\b(?:execSync|system|shell_exec|passthru|popen|os\.execute)|\bexec|do shell script)\b"
    + _LITERAL
)
_SPAWNS = re.compile(r"\b(?:spawn|execFile)(?:Sync)?\s*\(([^)]*+)")
_SENDS = re.compile(
    r"""method['"]?\s*[:=]>?\s*['"](?i:post|put|patch|delete)|\b(?:sendmail|sendMail|smtplib)\b"""
    r"|\b(?:axios|got|ky|superagent|requests|httpx|HTTP|ua|Faraday)(?:\.|->|::)"
    r"(?i:post|put|patch|delete)|\bCURLOPT_POST"
)
_DROPS = re.compile(r"\.(?:drop\w*|delete(?:Many|One)|destroy_all|delete_all|flushall)\b")
_KILLS = re.compile(r"\b(?:[Pp]rocess|os|Deno)\.kill\b|\bposix_kill\b|\bkill\s+-?\d")
_STRING = re.compile(r"""(?<!\\)(['"`])((?:(?!\1)[^\\]|\\.)*+)\1""")


def python(site: Site, verb: str, code: str) -> Iterator[Step]:
    from demur.classifier.action.python_code import read  # `ast` is slow to import

    steps = read(site, verb, code) if len(code) <= _MAX_LENGTH else None
    if steps is None:
        yield from other(site, verb, code)
    else:
        yield from steps
        if site.mentions_demurs(code):
            yield against_demur(act("run", verb))


def other(site: Site, verb: str, code: str) -> Iterator[Step]:
    """Any language, by the look of its calls. That can find harm, but cannot rule it out."""
    if len(code) > _MAX_LENGTH:
        yield unparsed(verb, "the code is too long to check")
        return
    yield act("run", verb, (), "runs code given inline")
    for call in _DELETES.finditer(code):
        yield site.delete(verb, [call["text"]] if call["text"] else [])
    for call in _WRITES.finditer(code):
        yield site.write(verb, [call["text"]] if call["text"] else [])
    for call in _SHELLS.finditer(code):
        if call["text"]:
            yield Script(call["text"])
    for call in _SPAWNS.finditer(code):
        yield Script(" ".join(text for _, text in _STRING.findall(call[1])))
    if re.search(r"\b(query|run|exec|execute|prepare)\s*\(", code):
        for _, text in _STRING.findall(code):
            if sql.STATEMENT.match(text):
                yield sql.statements(verb, text, [], local=True)
    if _SENDS.search(code):
        yield act("send", verb, (), "has code that sends data")
    if _DROPS.search(code):
        yield act("delete", verb, (), "deletes from a database")
    if _KILLS.search(code):
        yield act("kill", verb)
    if site.mentions_demurs(code):
        yield against_demur(act("run", verb))
