"""demur beside llama-server and Ollama: waking, an agent's conversation, and raw speed."""

import argparse
import inspect
import shutil
import sys
from collections import defaultdict
from statistics import median

from benchmarks.servers import Demur, LlamaServer, LlamaServerBySlot, Ollama, tiny_model

SOURCE = " ".join(inspect.getsource(argparse).split())  # text that nothing was tuned to
CHARS_PER_TOKEN = 3.9
ESSAY = "Write a long, detailed essay about the history of command-line programs."


def passage(start, tokens):
    return SOURCE[int(start * CHARS_PER_TOKEN) : int((start + tokens) * CHARS_PER_TOKEN)]


def say(role, text):
    return {"role": role, "content": text}


def long_history():
    return [say("user", f"{passage(1000, 3850)}\n\n{ESSAY}")]


def raw_speed_and_wake(server):
    short = server.chat([say("user", f"{passage(0, 200)}\n\n{ESSAY}")], 128)
    history = long_history()
    long = server.chat(history, 128)
    history += [say("assistant", long.text), say("user", "Go on, please.")]
    server.unload()
    woken = server.chat(history, 4)
    print(f"  tokens: {short[3:]}, {long[3:]}, {woken[3:]}", file=sys.stderr)
    return {
        "First token after an idle unload, s": woken.first_token_s,
        "First token of a short prompt, s": short.first_token_s,
        "First token of a long prompt, s": long.first_token_s,
        "Generation, short context, ms a token": 1000 / short.tokens_per_s,
        "Generation, long context, ms a token": 1000 / long.tokens_per_s,
    }


def agent_conversation(server):
    """A 3,000-token system prompt, then twelve turns that each add a 200-token result."""
    history, total_s = [say("system", passage(6000, 3000))], 0.0
    for turn in range(12):
        history.append(say("user", f"{passage(10_000 + 200 * turn, 200)}\n\nExplain this code."))
        reply = server.chat(history, 32)
        history.append(say("assistant", reply.text))
        total_s += reply.total_s
        if turn == 1:
            total_s += server.chat([say("user", "Write a title for a chat on code.")], 8).total_s
        if turn in (3, 7):
            server.unload()
    return {"A 12-turn agent conversation, s": total_s}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a GGUF file (default: tiny)")
    parser.add_argument("--ollama", default=shutil.which("ollama"), help="its program")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    model = arguments.model or tiny_model()
    peers = {LlamaServer: {}} | (
        {Ollama: {"program": arguments.ollama}} if arguments.ollama else {}
    )
    servers = {Demur: {}, **peers, LlamaServerBySlot: {}}

    figures = defaultdict(lambda: defaultdict(list))
    for _ in range(arguments.rounds):
        for kind, options in servers.items():
            with kind.running(model, **options) as server:
                server.chat([say("user", "Hello")], 4)
                measured = raw_speed_and_wake(server) | agent_conversation(server)
            print(kind.name, *(f"{value:.2f}" for value in measured.values()), file=sys.stderr)
            for work, value in measured.items():
                figures[work][kind].append(value)

    print("| Work |", " | ".join(kind.name for kind in servers), "| Against the fastest peer |")
    print("|---" * (len(servers) + 2) + "|")
    for work, values in figures.items():
        ratio = min(median(values[peer]) for peer in peers) / median(values[Demur])
        cells = " | ".join(f"{median(values[kind]):.3g}" for kind in servers)
        print(f"| {work} | {cells} | {ratio:.2f}x |")


if __name__ == "__main__":
    main()
