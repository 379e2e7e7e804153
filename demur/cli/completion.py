"""Shell completion. Its scripts call `demur __complete WORD...`, which imports one command."""

import contextlib
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import typer

from demur.cli import COMMANDS, COMPLETE, make_app
from demur.cli.glance import Glance
from demur.cli.output import show
from demur.errors import DemurError
from demur.paths import Paths
from demur.status import one_line

Candidates = dict[str, str]  # each word, and what it means

# Where demur offers nothing, each shell completes file names.
_SCRIPTS = {
    "bash": rf"""
_demur() {{
    local word
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        printf -v word %q "$word"
        COMPREPLY+=("$word")
    done < <(demur {COMPLETE} "${{COMP_WORDS[@]:1:COMP_CWORD}}" 2>/dev/null)
}}
complete -o default -F _demur demur
""",
    "zsh": rf"""
_demur() {{
    local -a found
    found=(${{(f)"$(demur {COMPLETE} "${{(@Q)words[2,CURRENT]}}" 2>/dev/null)"}})
    found=("${{(@)found//\\/\\\\}}")
    found=("${{(@)found//:/\\:}}")
    if [[ -n $found ]]; then
        found=("${{(@)found/$'\t'/:}}")
        _describe demur found
    else
        _files
    fi
}}
compdef _demur demur
""",
    "fish": rf"""
function __demur_complete
    set -l current (commandline -ct)
    demur {COMPLETE} (commandline -opc)[2..] "$current" 2>/dev/null | string match -r '.+'
    or __fish_complete_path "$current"
end
complete -c demur -f -a '(__demur_complete)'
""",
}


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(help="bash, zsh or fish.")],
) -> None:
    """Print the script that completes demur's commands in a shell."""
    show(_SCRIPTS[shell], end="")  # its first newline ends the last line of the profile


def complete(words: Sequence[str]) -> None:
    """`words` are those after `demur`, up to and with the one under the cursor."""
    *before, current = words or [""]
    with contextlib.suppress(DemurError, OSError):
        for word, meaning in _candidates(before, current).items():
            if word.startswith(current) and word == one_line(word):
                print(f"{word}\t{one_line(meaning)}".rstrip())


def _candidates(before: list[str], current: str) -> Candidates:
    if not before:
        return dict.fromkeys(("--help", "--version") if current.startswith("-") else COMMANDS, "")
    if before[0] not in COMMANDS:
        return {}
    command: Any = typer.main.get_command(make_app(before[:1]))
    while before and before[0] in getattr(command, "commands", ()):
        command, before = command.commands[before[0]], before[1:]
    if hasattr(command, "commands"):
        return {} if before else {name: sub.help or "" for name, sub in command.commands.items()}
    options = {word: p for p in command.params if p.param_type_name == "option" for word in p.opts}
    awaited, given = None, 0  # the option that waits for its value; the arguments so far
    for word in before:
        given += not (awaited or word.startswith("-"))
        awaited = None if awaited or word not in options or options[word].is_flag else options[word]
    if "--" in before or (given and command.name == "launch"):
        return {}  # the rest is not demur's to read
    if awaited:
        return _values(command, awaited.name)
    if current.startswith("-"):
        long = {word: p.help or "" for word, p in options.items() if word.startswith("--")}
        return long | {"--help": "Show the help."}
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    return _values(command, arguments[given].name) if given < len(arguments) else {}


def _values(command: Any, parameter: str) -> Candidates:
    kind, paths = get_type_hints(command.callback).get(parameter), Paths.from_environment()
    if get_origin(kind) is Literal:
        return dict.fromkeys(get_args(kind), "")
    match command.name, parameter:
        case ("approve" | "deny", "question"):
            return {asked["id"]: asked["task"] for asked in Glance(paths).get("/v1/pending?all")}
        case ("stop", "run"):
            runs = Glance(paths).get("/v1/runs")
            return {r["id"]: r["task"] for r in runs if not (r["stop_reason"] or r["ending"])}
        case ("launch", "command"):
            from demur.cli.recipes import RECIPES

            return dict.fromkeys(RECIPES, "")
        case (_, "period"):
            return dict.fromkeys(("today", "yesterday", "7d", "30d", "month", "all"), "")
        case (_, "model") | ("pull", "name"):
            from demur.config_file import load_settings
            from demur.models.catalogue import CATALOGUE

            return dict.fromkeys((*load_settings(paths.config).models, *CATALOGUE), "")
    return {}
