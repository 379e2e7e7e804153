"""A scripted agent, put through a `Watch` as the gateway would put it."""

import itertools
import json

from demur.chat import Message, ToolCall
from demur.classifier.action import Workspace
from demur.config import GuardSettings, Settings
from demur.fingerprint import Fingerprinter
from demur.guards.replay import replay
from demur.guards.watch import Watch

_ids = itertools.count()
THOUGHTS = ("Let me try that.", "Checking once more.", "That should work now.", "Another look.")


def call(name, /, **arguments):
    return ToolCall(f"call_{next(_ids)}", name, json.dumps(arguments))


def sh(command):
    return call("bash", command=command)


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def write(path, content):
    return call("write_file", path=path, content=content)


def reply(*calls, text=""):
    return Message("assistant", text, tool_calls=calls)


def exited(code, output=""):
    return f"<returncode>{code}</returncode>\n<output>\n{output}</output>"


def new_watch(rules=(), cwd="/app", **settings):
    workspace = Workspace(cwd=cwd, home="/home/me", protected=("/home/me/.config/demur",))
    return Watch(GuardSettings(**settings), rules, Fingerprinter(), workspace, 0.0)


def said(verdict):
    return verdict and (verdict.kind, verdict.reason)


def recording(steps, task="Fix the build."):
    """A step is a call and its output, or a reply's text and the harness's answer."""
    messages = [Message("user", task)]
    for number, (act, output) in enumerate(steps):
        if isinstance(act, str):
            messages += [reply(text=act), Message("user", output)]
        else:
            result = Message("tool", output, tool_call_id=act.id)
            messages += [reply(act, text=THOUGHTS[number % len(THOUGHTS)]), result]
    return [*messages, reply(text="All done.")]


def replayed(steps, task="Fix the build."):
    return replay(recording(steps, task), Settings(), Workspace())


class Agent:
    """A nudged or stopped reply is withheld. An ask is granted, once."""

    def __init__(self, watch=None, task="Fix the build.", system="You are an agent.", **settings):
        self.watch = watch or new_watch(**settings)
        self.history = [Message("system", system), Message("user", task)]
        self.now = 0.0
        self.thread = None

    def propose(self, message):
        self.now += 1.0
        self.thread = self.watch.follow(self.history, self.now)
        return self.watch.judge(message, (), self.now, thread=self.thread)

    def do(self, act, output="ok", *, for_run=False):
        message = reply(text=act) if isinstance(act, str) else reply(act)
        verdict = self.propose(message)
        if verdict and verdict.kind != "ask":
            return said(verdict)
        if verdict:
            self.watch.grant(verdict, for_run=for_run)
        self.watch.deliver(message, self.now, thread=self.thread)
        if message.tool_calls:
            self.history += [message, Message("tool", output, tool_call_id=act.id)]
        else:
            self.history += [message, Message("user", output)]
        return said(verdict)
