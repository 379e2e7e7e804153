"""The five real agents, at the versions that docs/agents.md names."""

import shutil
import subprocess
from pathlib import Path

# By the command that each package installs.
NPM = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "opencode": "opencode-ai@1.19.5",
}
PYPI = {"aider": "aider-chat==0.86.2", "mini": "mini-swe-agent==2.4.6"}
_PROGRAMS = {
    "claude": "node_modules/@anthropic-ai/claude-code-linux-*/claude",
    "codex": "node_modules/.bin/codex",
    "opencode": "node_modules/opencode-linux-*/bin/opencode",
}


def folder_of(name: str, downloads: Path) -> Path:
    package = (NPM | PYPI)[name]
    return downloads / "agents" / f"{name}-{package.replace('==', '@').rpartition('@')[2]}"


def program(name: str, downloads: Path) -> Path:
    return min(folder_of(name, downloads).glob(_PROGRAMS.get(name, f"bin/{name}")))


def install(name: str, downloads: Path) -> None:
    folder = folder_of(name, downloads)
    if (done := folder / "installed").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if name in NPM:
        # Their install scripts would run outside the namespace, and only copy a binary.
        steps = [
            ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", NPM[name]]
        ]
    else:
        steps = [
            ["uv", "venv", "--python", "3.11", folder],
            ["uv", "pip", "install", "--compile-bytecode", "--python", folder, PYPI[name]],
        ]
    for step in steps:
        subprocess.run(step, check=True, cwd=folder.parent)
    done.touch()
