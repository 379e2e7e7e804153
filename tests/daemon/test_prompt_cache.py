"""The prompt cache as a client sees it."""

import os
import shutil

from tests.harness import cached, text_of, until, user

SYSTEM = {"role": "system", "content": "Follow the house rules. " * 30}
TOOL = {"type": "function", "function": {"name": "ls", "parameters": {"type": "object"}}}


def reread(completion):
    return completion["usage"]["prompt_tokens"] - cached(completion)


def test_a_conversation_survives_a_side_request_and_a_restart(home):
    history = [SYSTEM, user("Name a colour.")]
    first = home.start().chat(history)
    home.chat("Write a title for this chat.")
    home.stop()

    history += [first["choices"][0]["message"], user("And another?")]
    quote = home.start().api.post("/v1/estimate", {"messages": history})
    second = home.chat(history)
    assert quote["cached_tokens"] == cached(second) > first["usage"]["prompt_tokens"]
    assert cached(home.chat([SYSTEM, user("A new run.")])) > 150


def test_a_hybrid_model_rereads_only_the_last_exchange(home, random_model):
    home.model = random_model("qwen35")
    home.configure()
    home.start()

    def chat(messages):
        return home.chat(messages, tools=[TOOL])

    history = [SYSTEM]
    for turn in range(3):
        history.append(user(f"Question {turn}. " + "Here are the details. " * 40))
        asked = chat(history)
        assert turn == 0 or 200 < reread(asked) < 450  # all of it would be 1,000 or more
        for step in range(7):  # more steps than there are checkpoints
            call = {"id": f"c{turn}{step}", "function": {"name": "ls", "arguments": "{}"}}
            if step < 2 or turn == 2:
                history += [
                    {"role": "assistant", "reasoning_content": "Look.", "tool_calls": [call]},
                    {"role": "tool", "tool_call_id": call["id"], "content": "a.py"},
                ]
                assert reread(chat(history)) < 80
        history.append({"role": "assistant", "reasoning_content": "So.", "content": "Done."})
        home.unload()

    history.append(user("Thanks."))
    last = chat(history)
    assert cached(last) > asked["usage"]["prompt_tokens"] - 15
    home.unload()
    shutil.rmtree(home.paths.prompts)
    uncached = chat(history)
    assert cached(uncached) == 0
    assert uncached["choices"] == last["choices"]


def test_a_model_file_that_changes_gets_nothing_from_the_cache(home, random_model, tmp_path):
    home.model = shutil.copy2(random_model("qwen35", 0), tmp_path / "model.gguf")
    home.configure()
    home.start().chat([SYSTEM, user("Hi")])
    home.unload()
    before = home.model.stat()
    shutil.copyfile(random_model("qwen35", 1), home.model)
    os.utime(home.model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cached(home.chat([SYSTEM, user("Hi")])) == 0


def test_old_files_go_with_no_model_loaded_and_switching_off_deletes_all(home):
    home.start().chat([SYSTEM, user("Hi")])
    home.chat("Something quite different, to make a second file.")
    home.unload()
    old, recent = home.paths.prompts.iterdir()
    os.utime(old, (0, 0))
    home.configure('[cache]\nmax_age = "1 day"')
    home.status()
    assert list(home.paths.prompts.iterdir()) == [recent]

    home.configure("[cache]\nenabled = false")
    assert text_of(home.chat([SYSTEM, user("Hi")]))
    home.unload()
    assert not list(home.paths.prompts.iterdir())


def test_reading_a_long_prompt_reports_progress_and_can_be_cancelled(home):
    body = {"messages": [user("word " * 6000)], "stream": True}
    chunks = home.start().api.events("/v1/chat/completions", body, {"X-Demur-Allow": "1h"})
    stages = (c["demur"]["progress"]["stage"] for c in chunks if "progress" in c.get("demur", {}))
    assert next(stages) == "loading"
    assert "reading" in stages
    chunks.close()
    until(lambda: home.status()["model"]["state"] == "ready")
    assert 0 < home.api.post("/v1/estimate", body)["cached_tokens"] < 3000
