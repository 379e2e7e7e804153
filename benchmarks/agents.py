"""What an agent sends and reads in each dialect, on text that nothing was tuned to."""

import json
from pathlib import Path

SOURCE = "".join(path.read_text() for path in sorted(Path(json.__file__).parents[1].glob("*.py")))
SYSTEM = "You are a coding agent. Read before you write, and keep your changes small. " * 100
SCHEMA = {
    "type": "object",
    "properties": {
        name: {"type": "string", "description": f"The {name} to use, written out in full. " * 3}
        for name in ("command", "path", "pattern", "description")
    },
}
NAMES = "bash read write edit grep glob list patch fetch task todo_read todo_write"
TOOLS = [
    {"name": name, "description": f"Runs {name}, and reports. " * 40} for name in NAMES.split()
]


class Chat:
    name, path = "Chat", "/v1/chat/completions"

    def body(self, task, turns):
        messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}]
        for call_id, arguments, result in turns:
            function = {"name": "bash", "arguments": json.dumps(arguments)}
            call = {"id": call_id, "type": "function", "function": function}
            messages.append({"role": "assistant", "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
        tools = [{"type": "function", "function": tool | {"parameters": SCHEMA}} for tool in TOOLS]
        return {"messages": messages, "tools": tools}

    def call(self, events):
        deltas = (choice["delta"] for event in events for choice in event["choices"])
        calls = [call for delta in deltas for call in delta.get("tool_calls", ())]
        return calls[0]["id"], "".join(call["function"].get("arguments", "") for call in calls)


class Responses:
    name, path = "Responses", "/v1/responses"

    def body(self, task, turns):
        items = [{"role": "user", "content": task}]
        for call_id, arguments, result in turns:
            call = {"name": "bash", "arguments": json.dumps(arguments)}
            items.append({"type": "function_call", "call_id": call_id} | call)
            items.append({"type": "function_call_output", "call_id": call_id, "output": result})
        tools = [tool | {"type": "function", "parameters": SCHEMA} for tool in TOOLS]
        return {"instructions": SYSTEM, "input": items, "tools": tools}

    def call(self, events):
        item = events[-1]["response"]["output"][-1]
        return item["call_id"], item["arguments"]


class Messages:
    name, path = "Messages", "/v1/messages"

    def body(self, task, turns):
        messages = [{"role": "user", "content": task}]
        for call_id, arguments, result in turns:
            use = {"type": "tool_use", "id": call_id, "name": "bash", "input": arguments}
            answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
            messages.append({"role": "assistant", "content": [use]})
            messages.append({"role": "user", "content": [answer]})
        tools = [tool | {"input_schema": SCHEMA} for tool in TOOLS]
        return {"system": SYSTEM, "messages": messages, "tools": tools, "max_tokens": 4096}

    def call(self, events):
        block = next(event["content_block"] for event in events if "content_block" in event)
        return block["id"], "".join(e.get("delta", {}).get("partial_json", "") for e in events)


def passage(chance, length):
    return SOURCE[(start := chance.randrange(len(SOURCE) - length)) : start + length]


def history(chance, turns):
    """Each turn is a call's id, its arguments and its result."""
    numbers = [chance.getrandbits(48) for _ in range(turns)]
    return [(f"call_{n}", {"command": f"cat {n}.py"}, passage(chance, 1500)) for n in numbers]


DIALECTS = Chat(), Responses(), Messages()
