"""Requests and transfers: a literal GET only reads, and anything else may send."""

import re
from collections.abc import Iterator, Sequence

from demur.chat import Action
from demur.classifier.action.command import Arguments, Command, Step, is_literal
from demur.classifier.action.effects import act
from demur.classifier.action.places import Site
from demur.classifier.action.vocabulary import gravest, words_of

_SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
_LOOPBACK = re.compile(
    r"(\w+://)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\]|(?=:\d))(:[\w${}]+)?([/?]|$)"
)
_OTHER_MACHINE = re.compile(r"[^/]+:")
_BODY = {
    "curl": (
        *("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--data-urlencode"),
        *("--json", "-F", "--form", "--form-string", "-T", "--upload-file", "--mail-rcpt"),
        *("-K", "--config", "-Q", "--quote"),  # these may hold anything
    ),
    "wget": ("--post-data", "--post-file", "--body-data", "--body-file"),
}


def request(verb: str, method: str, urls: Sequence[str], *, body: bool, literal: bool) -> Action:
    method = method.upper() or ("POST" if body else "GET")
    local = bool(urls) and all(map(_LOOPBACK.match, urls))
    if method == "DELETE":
        return act("delete", verb, urls, "sends a DELETE request")
    if method in _SAFE_METHODS and not body:
        if literal or local:
            return act("fetch", verb, urls)
        return act("send", verb, urls, "sends a request that holds values from this machine")
    if local and not gravest([word for url in urls for word in words_of(url)]):
        return act("run", verb, urls, "sends a request to a server on this machine")
    return act("send", verb, urls, "sends data, or a request that may change something")


def curl(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    name = command.words[0]
    urls = arguments.operands + arguments.values("--url")
    method = "".join(arguments.values("--method", "--request", *["-X"] * (name == "curl"))[-1:])
    data = arguments.values(*_BODY[name])
    sent = urls + data + arguments.values("-H", "--header", "-u", "--user", "-b", "--cookie")
    literal = all(is_literal(word) and not word.startswith("@") for word in sent)
    in_query = name == "curl" and arguments.has("-G", "--get") and not arguments.has("-T", "-F")
    body = arguments.has(*_BODY[name]) and not in_query
    if arguments.has("--unix-socket") and (body or method.upper() not in ("", *_SAFE_METHODS)):
        yield act("system", name, arguments.values("--unix-socket"), "gives orders to a daemon")
    else:
        yield request(name, method, urls, body=body, literal=literal)


def httpie(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    words = arguments.operands
    method = words[0] if words[1:] and words[0].isalpha() and words[0] != "localhost" else ""
    urls, items = words[bool(method) :][:1], words[bool(method) + 1 :]
    piped = command.source or command.input_file or command.stdin
    body = bool(piped) or any(re.match(r"[^:=]*(:?=(?!=)|@)", item) for item in items)
    yield request(command.words[0], method, urls, body=body, literal=all(map(is_literal, words)))


def api(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    """`gh api` and `glab api`. Other subcommands are left to the table."""
    if arguments.operands[:1] != ["api"]:
        return
    verb, paths = f"{command.words[0]} api", arguments.operands[1:2]
    fields = arguments.values("-f", "-F", "--field", "--raw-field")
    method = "".join(arguments.values("-X", "--method")[-1:]).upper()
    if paths == ["graphql"]:
        query = "".join(field for field in fields if field.startswith("query="))
        reads = "{" in query and "mutation" not in query
    else:
        reads = method in _SAFE_METHODS or not (method or fields or arguments.has("--input"))
    yield act("read" if reads else "delete" if method == "DELETE" else "send", verb, paths)


def transfer(site: Site, command: Command, arguments: Arguments) -> Iterator[Step]:
    """scp and rsync, whose last operand is where things go."""
    name, destination = command.words[0], arguments.operands[-1:]
    if name == "rsync" and arguments.has("-n", "--dry-run", "--list-only"):
        yield act("fetch", "rsync --dry-run", destination)
        return
    if destination and (_OTHER_MACHINE.match(destination[0]) or destination[0][:1] == "$"):
        yield act("send", name, destination, "copies files to another machine")
        return
    if any(option.startswith("--del") for option in arguments.options):
        yield site.delete("rsync --delete", destination)
    if arguments.has("--remove-source-files"):
        yield site.delete("rsync --remove-source-files", arguments.operands[:-1])
    yield site.write(name, destination)
