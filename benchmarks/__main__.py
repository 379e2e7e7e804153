"""Every figure in the docs, as Markdown. It takes up to an hour, and needs an idle machine."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path


def parts(arguments):
    """Each module, and its arguments. One that needs data that was not given has None."""
    data, ollama = arguments.data, ["--ollama", arguments.ollama] if arguments.ollama else []
    return {
        "peers": ["--rounds", arguments.rounds, *ollama],
        "overhead": [],
        "gateway": [],
        "interfaces": [],
        "load": [],
        "quotes": ["--live", *([data] if data else [])],
        "classify_messages": data and [data / "classify"],
        "classify_actions": data and [data],
        "guards": data and [data],
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PART", help="unset: all")
    parser.add_argument("--data", type=Path, help="the folder with classify/, lengths/ and runs/")
    parser.add_argument("--ollama", default=shutil.which("ollama"), help="its program")
    parser.add_argument("--rounds", type=int, default=3, help="beside the peers, 6-12 minutes each")
    known = parts(arguments := parser.parse_args())
    if unknown := set(arguments.only) - set(known):
        parser.error(f"there is no part {unknown.pop()!r}. Pick from {', '.join(known)}")
    failed = False
    for name in arguments.only or known:
        print(f"\n# {name}\n", flush=True)
        if known[name] is None:
            print("Left out: it needs --data.", flush=True)
            continue
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, known[name])]
        failed |= bool(subprocess.run(command).returncode)
    sys.exit(failed)


if __name__ == "__main__":
    main()
