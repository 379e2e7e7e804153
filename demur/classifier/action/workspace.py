"""What is known about where an action takes place."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from demur.chat import Action
from demur.classifier.action.programs import Programs

_SCRATCH_NAME = re.compile(
    r"^/(var/)?tmp/.|(^|[/_.-])(te?mp|scratch|repro\w*|debug|dummy|mock|bak|backup|orig)([_.-]|\d*$)"
    r"|(^|/)test_?(?!s?$|data|ing)[^/]+$|_test$"
)


class Workspace(Struct, frozen=True):
    cwd: str | None = None  # the working folder: writing outside it is high
    home: str | None = None  # what `~` stands for
    own_files: Collection[str] = frozenset()  # the run made these, so it may delete them
    protected: Collection[str] = ()  # demur's own folders
    programs: Programs = Programs()

    def after(self, action: Action) -> "Workspace":
        """This workspace once the action has been carried out, owning what that created."""
        made = frozenset(created(action))
        return replace(self, own_files=made.union(self.own_files)) if made else self


def created(action: Action) -> Iterator[str]:
    """The paths whose whole content comes from this action, so that deleting them loses no more."""
    for part in action.parts or (action,):
        if part.risk != "medium":
            continue
        yield from (edit.path for edit in part.edits if edit.before is None)
        if part.verb in ("write", "mkdir"):
            yield from part.targets
        elif part.verb in ("mkdir -p", "touch", "cp", "append"):
            # These succeed on what is already there, so only a throwaway name shows it to be new.
            yield from filter(_SCRATCH_NAME.search, part.targets)
