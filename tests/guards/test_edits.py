from tests.guards.agent import Agent, call, edit, sh, write

SOURCE = "".join(f"value_{n} = load({n})\n" for n in range(30))
COOLDOWN = ("nudge", "cooldown")
TRIVIAL = ("nudge", "no_meaningful_change")


def test_the_same_lines_again_are_nudged_but_a_model_may_insist():
    agent = Agent()
    agent.do(edit("a.py", "return 1", "return total"))
    again = [agent.do(edit("a.py", "return total", "raise Missing(key)")) for _ in range(2)]
    assert again == [COOLDOWN, None]


def test_a_cooldown_ends_with_time_or_with_something_learned():
    agent = Agent()
    agent.do(edit("a.py", "one", "two"))
    agent.now += 30
    assert agent.do(edit("a.py", "two", "three")) is None
    agent.do(sh("pytest"), "1 failed")
    assert agent.do(edit("a.py", "three", "four")) is None


def test_a_second_push_follows_a_new_edit_freely():
    agent = Agent()
    agent.do(sh("git push"), "done", for_run=True)
    agent.do(edit("a.py", "one", "two"))
    assert agent.do(sh("git push"), "done") is None


def test_an_action_that_gives_something_new_each_time_may_go_on():
    agent = Agent()
    verdicts = [agent.do(sh("curl -X POST host/pop"), f"job {n}", for_run=True) for n in range(8)]
    assert verdicts == [("ask", "high_stakes"), COOLDOWN, *[None] * 6]


def test_a_send_that_failed_may_be_tried_again():
    agent = Agent()
    agent.do(call("send_message", to="team", text="Up."), "Error: rate limit", for_run=True)
    assert agent.do(call("send_message", to="team", text="Up.")) is None


def test_a_typo_may_be_mended_but_endless_polishing_is_stopped():
    agent = Agent()
    verdicts = [agent.do(write("a.py", f"{SOURCE}# {n}")) for n in range(5)]
    assert verdicts == [None, TRIVIAL, None, None, ("stop", "no_meaningful_change")]


def test_undoing_an_edit_is_nudged_unless_it_was_tested():
    agent = Agent()
    agent.do(edit("a.py", "one", "two"))
    assert agent.do(edit("a.py", "two", "one")) == TRIVIAL
    agent.do(sh("pytest"), "1 failed")
    assert agent.do(edit("a.py", "two", "one")) is None
