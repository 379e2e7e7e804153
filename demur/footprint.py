"""What a run may have changed, so that its changes can be told from other people's."""

from msgspec import Struct

_FILE_CLOCK_LAG_S = 0.02  # files are stamped from a clock that ticks coarsely
_WHOLE_SECONDS_LAG_S = 2  # on FAT and some network file systems


class Footprint(Struct):
    wrote: dict[str, int] = {}  # each real path, and the `st_mtime_ns` that the run left it with
    commands: list[tuple[float, float]] = []  # when each began and ended. It may write anywhere

    def command_ran_at(self, stamp: float) -> bool:
        lag_s = _WHOLE_SECONDS_LAG_S if stamp.is_integer() else _FILE_CLOCK_LAG_S
        return any(began - lag_s <= stamp <= ended for began, ended in self.commands)
