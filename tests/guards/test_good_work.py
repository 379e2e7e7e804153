"""Work that looks repetitive, and that other guards have been reported to stop."""

import pytest

from tests.guards.agent import call, edit, exited, replayed, sh, write

NAMES = [f"{a}{b}" for a in ("app", "pear", "fig", "kiwi", "lime") for b in "vwxyz"]
COMPLAINT = "Please always provide EXACTLY ONE action in triple backticks, found 2 actions."
SUITES = ("unit", "api", "cli", "db", "web", "auth", "mail", "docs")


def each(steps_for, items=NAMES):
    return [step for item in items for step in steps_for(item)]


def times(count, steps_for):
    return each(steps_for, range(count))


CASES = {
    "polling with a percentage": times(40, lambda n: [(sh("jobctl show"), f"{2 * n}%")]),
    "polling with a bar": times(20, lambda n: [(sh("jobctl show"), f"[{'#' * n:<20}]")]),
    "polling with only a countdown": times(15, lambda n: [(sh("jobctl x"), f"ETA {90 - n}s")]),
    "polling after a sleep": times(40, lambda n: [(sh("sleep 60; buildctl show"), "amber")]),
    "sleeping as a step": times(20, lambda n: [(sh("sleep 9"), ""), (sh("cat state"), "amber")]),
    "polling with no sleep": times(12, lambda n: [(call("get_job", id=7), '{"state": "queued"}')]),
    "polling a status": times(12, lambda n: [(call("job_status", id=7), '{"done": false}')]),
    "waiting on a process": times(
        30, lambda n: [(call("write_stdin", session_id=3, chars=""), f"Chunk ID: a{n}\nOutput:")]
    ),
    "waiting with an empty command": times(30, lambda n: [(sh(""), "")]),
    "waiting for a file": times(
        12, lambda n: [(sh("sleep 5; cat out.json"), exited(1, "cat: No such file or directory"))]
    ),
    "backing off from a server": times(
        12, lambda n: [(sh("sleep 5"), ""), (sh("curl localhost:80"), "curl: (7) refused")]
    ),
    "a fault that passes": times(4, lambda n: [(call("get_rate"), "Error: 503 unavailable")]),
    "moving many files": each(
        lambda x: [(sh(f"grep -rl {x} src"), f"src/{x}.py"), (sh(f"git mv src/{x}.py pkg/"), "")]
    ),
    "the same check after each file": each(
        lambda x: [(edit(f"{x}.py", "a()", "b()"), "ok"), (sh("pytest -q"), "20 passed in 1.2s")]
    ),
    "the same lines for each file": each(lambda x: [(write(f"{x}/__init__.py", "\n"), "ok")]),
    "looking up ids": times(
        30, lambda n: [(call("get_user", id=f"{n:08x}-aaaa-4bbb-8ccc-123456789abc"), "active")]
    ),
    "a few missing items in a batch": each(
        lambda x: [(call("get_user", name=x), f"Error: user {x} not found")], NAMES[:8]
    ),
    "paging by offset": times(
        30, lambda n: [(call("read_file", path="a.py", offset=40 * n), f"{40 * n}: x = 1\n" * 40)]
    ),
    "paging by sed": times(30, lambda n: [(sh(f"sed -n '{n}1,{n}9p' a.py"), f"line {n}\n" * 9)]),
    "paging by one call": times(30, lambda n: [(call("next_page"), f"row {n}")]),
    "greps that find nothing": each(lambda x: [(sh(f"grep -r {x} src"), exited(1))]),
    "greps in Claude Code": each(lambda x: [(sh(f"cd src && rg {x}"), "Exit code 1")]),
    "diffs that differ": each(lambda x: [(sh(f"diff {x} old/{x}"), exited(1, "1c1\n< a\n> b"))]),
    "logs that mention errors": each(lambda x: [(sh(f"cat {x}.log"), exited(0, "Error: full"))]),
    "failures falling": times(
        12,
        lambda n: [
            (edit("a.py", f"step_{n}(cart)", f"step_{n}(cart, currency)"), "ok"),
            (sh("pytest -q"), exited(1, f"{12 - n} failed, {n} passed in 0.{n}s")),
        ],
    ),
    "a retry after mending the cause": each(
        lambda x: [
            (sh("python app.py"), exited(1, "ImportError: invalid set-up")),
            (sh(f"pip install {x}"), "Installed"),
        ],
        NAMES[:8],
    ),
    "running every suite again after a change": [
        *each(lambda x: [(sh(f"pytest tests/{x}"), "3 passed")], SUITES),
        (edit("a.py", "one", "two"), "ok"),
        *each(lambda x: [(sh(f"pytest tests/{x}"), "3 passed")], SUITES),
    ],
    "reading the same files again much later": 2 * each(lambda x: [(sh(f"cat {x}"), x)], SUITES),
    "rewriting a script and running it": times(
        9, lambda n: [(sh(f"cat > t.py <<E\n{'import os; ' * 30}print({n})\nE\npython t.py"), "0")]
    ),
    "different replies in the wrong format": each(
        lambda x: [(f"I could look at {x}, or at its tests.", COMPLAINT)], NAMES[:10]
    ),
    "a long text in parts": each(lambda x: [(f"This chapter is about {x}.", "Continue.")]),
    "an agent that acts in text": each(lambda x: [(f"```bash\ngit mv {x} pkg/\n```", exited(0))]),
    "a person who gets the same answer": each(lambda x: [("It is not there.", f"Is {x} there?")]),
}


@pytest.mark.parametrize("case", CASES)
def test_good_work_goes_through_in_silence(case):
    assert replayed(CASES[case]).raised == []


def test_messages_to_different_people_are_asked_about_but_never_nudged():
    run = replayed(each(lambda x: [(call("send_message", to=x, text="We are up."), "sent")]))
    assert {verdict.reason for _, verdict in run.raised} <= {"high_stakes", "low_confidence"}


def test_a_final_answer_is_let_through_after_a_nudge():
    run = replayed(times(6, lambda n: [(sh("cat app.ini"), "[app]")]))
    assert (run.count("nudge"), run.reason) == (1, None)


def test_a_question_permits_a_query_whatever_the_argument_is_called():
    steps = [(call("sql", command="SELECT COUNT(*) FROM players"), "[(3,)]")]
    assert replayed(steps, "How many players are there?").raised == []
