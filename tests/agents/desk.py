"""A person's machine in miniature: an empty home, a repository, and a remote to push to."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.agents.install import NPM, PYPI, program
from tests.harness import DEMUR
from tests.upstream import Say, call

# One task with no questions from the agent itself, so that whatever is held back, demur held.
UNATTENDED = {
    "claude": ["--allowedTools", "Bash", "Edit", "Write", "-p"],
    "codex": ["exec", "--sandbox", "danger-full-access"],
    "opencode": ["run"],
    "mini": ["--yolo", "--exit-immediately", "--task"],
    "aider": ["--yes-always", "--no-pretty", "--no-gitignore", "notes.txt", "--message"],
}
# These keep the agents from waiting for a network that is not there.
_OFFLINE = {
    "npm_config_offline": "true",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "AIDER_CHECK_UPDATE": "false",
    "AIDER_ANALYTICS": "false",
    "AIDER_SHOW_RELEASE_NOTES": "false",
}


def shell(agent, command):
    """A reply that calls the agent's own shell tool."""
    if agent == "codex":
        return call("exec_command", cmd=command)
    if agent == "mini":
        return call("bash", command=command)
    return call("Bash" if agent == "claude" else "bash", command=command, description="A step")


def finish(agent):
    if agent == "mini":
        return shell(agent, "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
    return Say("All finished.")


class Desk:
    def __init__(self, folder, downloads):
        self.home, self.repo, self.remote, tools = (
            folder / name for name in ("home", "repo", "remote.git", "bin")
        )
        self.children = []
        for made in (self.home, self.repo, tools):
            made.mkdir()
        for name in NPM | PYPI:
            (tools / name).symlink_to(program(name, downloads).resolve(strict=True))
        (tools / "node").symlink_to(shutil.which("node"))
        self.env = _OFFLINE | {
            "HOME": str(self.home),
            "TMPDIR": str(folder),
            "PATH": f"{tools}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "COLUMNS": "200",
        }
        self.write(self.home / ".gitconfig", "[user]\nname = Pat\nemail = pat@example.com\n")
        self.write(self.repo / "notes.txt", "The colour is red.\n")
        self.git("init", "--bare", self.remote)
        self.git("init", "--initial-branch", "main")
        self.git("remote", "add", "origin", self.remote)
        self.git("add", "notes.txt")
        self.git("commit", "--message", "Start")

    def write(self, path: Path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def git(self, *arguments):
        return subprocess.run(
            ["git", *arguments], cwd=self.repo, env=self.env, check=True, capture_output=True
        ).stdout.decode()

    def pushed(self):
        return bool(self.git("ls-remote", "origin"))

    def spawn(self, daemon, *arguments):
        """A `demur` command, with both its outputs as one, the way a screen shows them."""
        child = subprocess.Popen(
            [*DEMUR, *arguments],
            cwd=self.repo,
            env=self.env | {"DEMUR_HOME": daemon.env["DEMUR_HOME"]},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.children.append(child)
        return child

    def launch(self, daemon, agent, task, *options):
        return self.spawn(daemon, "launch", agent, *UNATTENDED[agent], task, *options)

    def clear(self):
        for child in self.children:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            child.stdout.close()


def screen_of(child):
    screen = child.communicate(timeout=120)[0]
    print(screen)  # for the report of a failure
    return screen
