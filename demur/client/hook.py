"""The hook for Claude Code, Codex and Gemini CLI: one event in, one answer out.

With no objection it answers `{}`, never "allow", which would skip the agent's own permission
prompt. The hosts let a call through when a hook fails or overruns, so it does neither.
"""

import json
import signal
import sys
import zlib
from typing import Any, NamedTuple

from demur.client.connection import Connection
from demur.errors import DemurError
from demur.paths import Paths

Json = dict[str, Any]

# Gemini CLI's own default of 60 s is the shortest of the three.
WAIT_S = 50.0
_ANSWER_S = 4.0  # for the daemon to start, or to answer what needs no person
_PERSON = (None, "user", "sdk")  # Claude Code's wake-ups come as prompts too


class Host(NamedTuple):
    settings_file: str
    prompt: str
    before: str
    after: tuple[str, ...]
    timeout_unit_s: float
    asks: bool = False  # it can put a hook's question to its own user
    ends: bool = True  # it obeys `continue: false` before a call


HOSTS = {
    "claude": Host(
        "~/.claude/settings.json",
        "UserPromptSubmit",
        "PreToolUse",
        ("PostToolUse", "PostToolUseFailure"),
        1,
        asks=True,
    ),
    "codex": Host(
        "~/.codex/hooks.json", "UserPromptSubmit", "PreToolUse", ("PostToolUse",), 1, ends=False
    ),
    "gemini": Host("~/.gemini/settings.json", "BeforeAgent", "BeforeTool", ("AfterTool",), 0.001),
}


def run_hook(name: str, wait_s: float = WAIT_S) -> None:
    try:
        event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"), strict=False)
        print(json.dumps(_answer(name, event, wait_s)))
    except Exception as error:
        print(f"demur could not check this event, so it is held: {_why(error)}", file=sys.stderr)
        sys.exit(2)  # the one exit code that blocks, in all three


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"standard input is not one JSON object ({error})."
    if isinstance(error, KeyError):
        return f"it has no {error}."
    return str(error) if isinstance(error, DemurError) else repr(error)


def _answer(name: str, event: Json, wait_s: float) -> Json:
    host, kind = HOSTS[name], event["hook_event_name"]
    address = {
        "session": f"{name} {event.get('session_id')}"[:200],
        "thread": event.get("agent_id") or "",
        "cwd": event.get("cwd") or None,
    }
    if kind == host.before:
        call = {"tool": event["tool_name"], "arguments": event.get("tool_input"), "id": _id(event)}
        asking = {"on_ask": "caller" if host.asks else "wait", "wait_s": wait_s}
        decision = _ask_daemon(name, "before_action", address | call | asking, wait_s)
        return _before(host, decision or _judge_alone(event))
    if kind == host.prompt and event.get("source") in _PERSON:
        _ask_daemon(name, "start", address | {"task": event.get("prompt") or ""})
    elif kind in host.after:
        report = address | {"ticket": _id(event), "output": _output(event)}
        if decision := _ask_daemon(name, "after_action", report):
            return _after(kind, decision)
    return {}


def _before(host: Host, decision: Json) -> Json:
    verdict = decision["verdict"]
    if verdict == "allow":
        return {}
    reason = decision.get("card") or f"demur: {decision['sentence']}"
    if host.before == "BeforeTool":
        answer: Json = {"decision": "deny", "reason": reason}
    else:
        answer = {
            "hookSpecificOutput": {
                "hookEventName": host.before,
                "permissionDecision": "ask" if verdict == "ask" and host.asks else "deny",
                "permissionDecisionReason": reason,
            }
        }
    ending = verdict == "stop" and host.ends
    return answer | ({"continue": False, "stopReason": reason} if ending else {})


def _after(kind: str, decision: Json) -> Json:
    if decision["verdict"] == "stop":
        return {"continue": False, "stopReason": decision["card"]}
    if decision["verdict"] == "nudge":
        context = f"demur: {decision['sentence']}"
        return {"hookSpecificOutput": {"hookEventName": kind, "additionalContext": context}}
    return {}


def _ask_daemon(name: str, step: str, body: Json, wait_s: float = 0.0) -> Json | None:
    """None if it cannot be reached, or does not answer in time."""

    def give_up(*_: object) -> None:
        raise TimeoutError("The daemon did not answer.")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, wait_s + _ANSWER_S)
    try:
        decision: Json = Connection().post(f"/v1/guard/{step}", body, {"User-Agent": name})
    except (DemurError, OSError) as error:
        print(f"demur: {error}", file=sys.stderr)
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return decision


def _judge_alone(event: Json) -> Json:
    """With no daemon there is no history, but a high-risk action still shows for what it is."""
    from demur.classifier.action import classify_call
    from demur.display import preview
    from demur.workspace import load_workspace

    workspace = load_workspace(Paths.from_environment(), event.get("cwd"))
    action = classify_call(event["tool_name"], event.get("tool_input") or {}, "", workspace)
    if action.risk != "high":
        return {"verdict": "allow"}
    sentence = f"This is high-risk ({preview(action.why)}), and the daemon cannot be reached."
    return {"verdict": "ask", "sentence": f"{sentence} It needs a person's yes."}


def _id(event: Json) -> str:
    """Gemini CLI gives a call no id, but repeats its arguments with the result."""
    call = json.dumps([event.get("tool_name"), event.get("tool_input")], sort_keys=True)
    return event.get("tool_use_id") or str(zlib.crc32(call.encode()))


def _output(event: Json) -> str:
    """The result as its model reads it, with a failure said in the first words."""
    response = event.get("tool_response")
    fields = response if isinstance(response, dict) else {}
    if "stdout" in fields:
        response = f"{fields['stdout']}\n{fields.get('stderr') or ''}".strip()
    parts = [event.get("error") or fields.get("error"), fields.get("llmContent", response)]
    if isinstance(parts[0], dict):
        parts[0] = parts[0].get("message")
    if parts[0] and not str(parts[0]).startswith(("Exit code", "Error")):
        parts[0] = f"Error: {parts[0]}"
    return "\n".join(p if isinstance(p, str) else json.dumps(p) for p in parts if p)
