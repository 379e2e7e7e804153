"""A shell line to an action: each command is looked up, and the riskiest names the whole."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from demur.chat import Action
from demur.classifier.action import file_commands, interpreters, names, network, sql
from demur.classifier.action.command import Arguments, Command, Script, Step, is_literal, split
from demur.classifier.action.effects import (
    SELF,
    act,
    against_demur,
    chain,
    never_low,
    parts_of,
    unparsed,
)
from demur.classifier.action.heredocs import UnreadableError
from demur.classifier.action.places import Site, is_sink
from demur.classifier.action.programs import Program, Rule
from demur.classifier.action.syntax import parse
from demur.classifier.action.vocabulary import meaning
from demur.classifier.action.workspace import Workspace

Reader = Callable[[Site, Command, Arguments], Iterator[Step]]

# Programs whose arguments are a language of their own. If one yields nothing, the table decides.
_READERS: dict[str, Reader] = {
    name: reader
    for programs, reader in {
        "sed gsed": file_commands.sed,
        "awk gawk mawk nawk": file_commands.awk,
        "find": file_commands.find,
        "fd fdfind": file_commands.fd,
        "xargs parallel": file_commands.xargs,
        "tee sponge": file_commands.tee,
        "patch apply_patch applypatch": file_commands.patch,
        "dd": file_commands.dd,
        "mv": file_commands.move,
        "tar bsdtar": file_commands.tar,
        "git": file_commands.git,
        "curl wget": network.curl,
        "http https xh": network.httpie,
        "gh glab": network.api,
        "scp rsync": network.transfer,
        "psql mysql mariadb sqlite3 sqlite duckdb sqlcmd clickhouse-client cqlsh": sql.client,
        "sh bash zsh dash ksh ash fish": interpreters.shell,
        "source .": interpreters.source,
        "eval trap su": interpreters.evaluate,
        "bun deno mongosh mongo": interpreters.evaluator,
        "python pypy ipython": interpreters.python,
        "node nodejs tsx ts-node ruby perl php lua Rscript osascript": interpreters.other,
    }.items()
    for name in programs.split()
}

_MAX_DEPTH = 12
_MAX_STEPS = 600
_NO_RULES = Program((), frozenset(), ())
_VERSIONED = re.compile(r"(python|pypy|pip|ipython|ruby|perl|php|lua|gcc|clang)-?[\d.]+t?$")
_INSTALLED = re.compile(
    r"(/(?!tmp/).*/|/|~/.*/|\$.*/|(.*/)?\.?v?env\w*/)s?bin/|.*node_modules/\.bin/"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# With one of these set, a program that only reads can be made to run anything.
_HIJACKS = re.compile(
    r"(LD|DYLD)_(PRELOAD|AUDIT|INSERT\w+)$|BASH_ENV$|LESSOPEN$|PROMPT_COMMAND$"
    r"|GIT_(SSH\w*|EXTERNAL_DIFF|EXEC_PATH|CONFIG\w*)$"
)
_PRINTERS = ("cat", "echo", "printf", ":", "true")
_RUN_PROGRAMS_TOO = ("yarn", "pnpm", "bun")
_SELF_MANAGERS = ("systemctl", "pkill", "killall", "kill", "service")


def classify_command(line: str, workspace: Workspace = Workspace()) -> Action:  # noqa: B008
    """What a shell line would do. Any text gets a verdict: what cannot be read is high."""
    return judge([Script(line)], Site(workspace))


def judge(steps: Iterable[Step], site: Site) -> Action:
    try:
        return chain(_Shell(site).follow(steps, 0))
    except Exception:
        # A fault here must neither let a call through nor end the run: a person decides.
        import logging

        logging.getLogger(__name__).exception("Could not classify a call")
        return unparsed("sh", "demur failed while reading this call")


class _Shell:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.steps_left = _MAX_STEPS

    def follow(self, steps: Iterable[Step], depth: int) -> list[Action]:
        actions: list[Action] = []
        for step in steps:
            self.steps_left -= 1
            if depth > _MAX_DEPTH or self.steps_left < 0:
                return [*actions, unparsed("sh", "the line has too many parts to check")]
            if isinstance(step, Action):
                actions.append(step)
                self.site.workspace = self.site.workspace.after(step)
            elif isinstance(step, Command):
                actions += self.command(step, depth)
            else:
                actions += self.script(step.text, depth)
        return actions

    def script(self, text: str, depth: int) -> list[Action]:
        try:
            commands = parse(text)
        except UnreadableError as error:
            action = unparsed("sh", f"the line {error}")
            ours = "demur approve" in text or self.site.mentions_demurs(text[:65_536])
            return [against_demur(action) if ours else action]
        site, actions = self.site, []
        start = site.here
        folders: dict[tuple[int, ...], str] = {(): start}  # a `cd` lasts as long as its subshell
        for command in commands:
            scope = command.scope
            while scope not in folders:
                scope = scope[:-1]
            site.here = folders[scope]
            actions += self.follow([command], depth + 1)
            folders[command.scope] = site.here
        site.here = start
        return actions

    def command(self, command: Command, depth: int) -> list[Action]:
        site, words = self.site, command.words
        outputs = [
            file_commands.write(
                site,
                output.path,
                command.text_out() if output.stdout else None,
                append=output.append,
            )
            for output in command.outputs
            if not is_sink(output.path)
        ]
        actions = []
        if words and not (outputs and words[0] in _PRINTERS):
            actions = self.program(command, depth)
        if any(map(_HIJACKS.match, command.variables)):
            why = "sets a variable that makes programs run other code"
            actions = [never_low(a, why) for a in actions or [act("read", "export")]]
        if words and any(action.risk != "low" and action.verb != SELF for action in actions):
            actions = self.guard_self(words, actions)
        return actions + self.follow(outputs, depth)

    def program(self, command: Command, depth: int) -> list[Action]:
        path = command.words[0]
        folder, slash, name = path.rpartition("/")
        if not is_literal(name) or "*" in name or "?" in name:
            return [_computed(command)]
        if name in ("cd", "pushd") and not slash:
            target = "".join(split(command.words).operands[:1]) or "~"
            self.site.here = self.site.resolve("$OLDPWD" if target == "-" else target)
            return [act("read", "cd", [self.site.here], "changes folder")]
        if name[-1:].isdigit() and (versioned := _VERSIONED.match(name)):
            name = versioned[1]
        if name != path:
            command = command.running([name, *command.words[1:]])
        known = self.site.workspace.programs.lookup(name)
        if known is None and name not in _READERS:
            own = bool(slash) and self.site.is_own(self.site.resolve(path))
            return [names.unknown(path, split(command.words), own=own)]
        users, shipped = known or (_NO_RULES, _NO_RULES)
        arguments = split(command.words, shipped.valued, leading=users.wraps() or shipped.wraps())
        if name != SELF and (rule := users.rule_for(arguments)):
            return self.apply(rule, shipped, command, arguments, depth)
        actions = self.known(shipped, command, arguments, depth)
        if slash and not _INSTALLED.fullmatch(folder + slash):
            # A project's own `bin/test` or `./sort` is not the system's.
            return [names.unknown(path, arguments) if a.kind == "read" else a for a in actions]
        return actions

    def known(
        self, program: Program, command: Command, arguments: Arguments, depth: int
    ) -> list[Action]:
        name, rule = command.words[0], program.rule_for(arguments)
        if _asks_for_help(command.words, rule):
            return [act("read", name, (), "prints its help or version")]
        settled = rule is not None and rule.closed  # as `node -v` is
        if (
            not settled
            and name in _READERS
            and (steps := list(_READERS[name](self.site, command, arguments)))
        ):
            return self.follow([*steps, *self.outputs(program, name, arguments)], depth + 1)
        if rule is None:
            return [names.unknown(name, arguments)]
        actions = self.apply(rule, program, command, arguments, depth)
        if name == SELF:
            return [against_demur(a) if a.risk == "high" else a for a in actions]
        if name == "git" and any(map(_runs_code, arguments.values("-c"))):
            return [
                never_low(action, "is given a setting that runs a command") for action in actions
            ]
        return actions

    def apply(
        self, rule: Rule, program: Program, command: Command, arguments: Arguments, depth: int
    ) -> list[Action]:
        site, name = self.site, command.words[0]
        verb, rest = rule.verb(name, arguments), arguments.operands[len(rule.words) :]
        steps: Sequence[Step]
        match rule.key:
            case "wrapper" | "remote" if rest:
                words = command.words[arguments.positions[len(rule.words)] :]
                inner = _wrapped(command, words, as_line=rule.key == "remote")
                if rule.key == "remote":
                    return [self.elsewhere(verb, arguments.operands[0], inner, depth)]
                own = split(command.words[: -len(words)], program.valued)
                return self.follow([inner, *self.outputs(program, name, own)], depth + 1)
            case "remote" if (text := command.text_in()) is not None:
                return [self.elsewhere(verb, "".join(arguments.operands), Script(text), depth)]
            case "remote":
                steps = [
                    act("send", verb, arguments.operands, "opens a session on another machine")
                ]
            case "wrapper":
                steps = [act("run", verb)]
            case "local" | "service":
                steps = [names.subcommand(verb, rest, arguments, far=rule.key == "service")]
            case "script":
                steps = names.script(verb, rest, arguments)
                if rest and verb in _RUN_PROGRAMS_TOO and self.is_tool(rest[0]):
                    steps = [command.running(command.words[arguments.positions[0] :])]
            case "edit":
                steps = [site.write(verb, rest)]
            case "copy":
                steps = [
                    site.write(verb, arguments.values("-t", "--target-directory") or rest[-1:])
                ]
            case "remove":
                steps = [site.delete(verb, rest)]
            case effect:
                steps = [act(effect, verb, rest)]
        return self.follow([*steps, *self.outputs(program, name, arguments)], depth + 1)

    def is_tool(self, name: str) -> bool:
        """Whether `yarn NAME` means a package's program, and not a script named like a command."""
        known = self.site.workspace.programs.lookup(name)
        rule = known and known[1].rule_for(split([name]))
        return bool(known) and not meaning(name) and not (rule and rule.key in ("read", "wrapper"))

    def outputs(self, program: Program, name: str, arguments: Arguments) -> list[Action]:
        paths = [p for p in arguments.values(*program.outputs) if p != "-" and not is_sink(p)]
        return [self.site.write(name, paths)] if paths else []

    def elsewhere(self, verb: str, host: str, step: Step, depth: int) -> Action:
        """On another machine, whatever is not a read is a change beyond this one."""
        here, self.site = self.site, Site(Workspace(programs=self.site.workspace.programs))
        inner = chain(self.follow([step], depth + 1))
        self.site = here
        why = f"runs `{inner.verb}` on another machine"
        grave = (part for part in parts_of(inner) if part.risk == "high")
        targets = [host, *(target for part in grave for target in part.targets)]
        return act("fetch" if inner.risk == "low" else "send", f"{verb} {inner.verb}", targets, why)

    def guard_self(self, words: Sequence[str], actions: list[Action]) -> list[Action]:
        """Whatever is given demur's socket or files, and is not known to only read them."""
        site = self.site
        # A word with a space in it is prose or code, as in a commit message.
        if any(" " not in word and site.mentions_demurs(word) for word in words[1:]) or (
            words[0] in _SELF_MANAGERS and any(re.search(r"\bdemur\b", word) for word in words)
        ):
            return [a if a.risk == "low" or a.verb == SELF else against_demur(a) for a in actions]
        return actions


def _wrapped(command: Command, words: Sequence[str], *, as_line: bool) -> Step:
    variables = []
    while words[1:] and (_ASSIGNMENT.match(words[0]) or words[0] == "--"):
        variables.append(words[0].partition("=")[0])
        words = words[1:]
    if as_line and command.words[0] == "ssh":  # which joins its words for the far shell
        return Script(" ".join(words))
    if " " in words[0] or _ASSIGNMENT.match(words[0]):
        return Script(" ".join(words))
    # `npx eslint@9` runs eslint.
    inner = command.running([re.sub(r"(?<=\w)@[\w.^~-]+$", "", words[0]), *words[1:]])
    inner.variables = tuple(variables)
    return inner


def _computed(command: Command) -> Action:
    name = command.words[0]
    if re.fullmatch(r"\$\{?(PY\w*|CC|CXX|NODE|EDITOR|PAGER|MAKE|\w*_?(BIN|CLI))\}?", name):
        return names.unknown(name, split(command.words))
    return unparsed(name, "the line works out its program's name as it runs")


def _asks_for_help(words: Sequence[str], rule: Rule | None) -> bool:
    takes_verbs = rule is not None and rule.key in ("local", "service")
    if len(words) == 2:
        spellings = ("--help", "--version", "-version", *(["-h"] if takes_verbs else []))
        return words[1] in spellings
    # Elsewhere it may be a value, or be meant for a command that this one starts.
    plain = not any(word.startswith("-") for word in words[1:-1])
    passes_on = rule is None or rule.key in ("wrapper", "remote", "script", "remove")
    return words[-1] == "--help" and plain and not passes_on


def _runs_code(setting: str) -> bool:
    harmless = r"(color|advice|user|safe|log|status)\.|core\.(quotepath|pager=(cat)?$)"
    return not re.match(harmless, setting, re.IGNORECASE)
