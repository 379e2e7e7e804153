import json
import random
import re

import pytest

from demur.guards.repetitive_output import CallWatcher, TextWatcher

DOUBTS = [
    "Wait, I should check the index first.",
    "But the index is built from the table, so that cannot be it.",
    "Let me reconsider what the user wants.",
    "Actually, the problem may be in the parser.",
    "Hmm, that is not right either.",
]
WORDS = re.findall(r"\w+", "the index parser reads each row before it checks a new key and stops")


def prose(sentences, seed=0):
    draw = random.Random(seed)
    return " ".join(" ".join(draw.choices(WORDS, k=9)).capitalize() + "." for _ in range(sentences))


def cut_at(text, piece=4, kind=TextWatcher):
    watcher = kind()
    ends = range(piece, len(text) + piece, piece)
    return next((end for end in ends if watcher.feed(text[end - piece : end])), None)


LOOPS = {
    "a sentence": (f"{DOUBTS[0]} " * 400, 2500),
    "a word": ("the " * 4000, 2500),
    "paragraphs": (f"{prose(20)}\n\n" * 30, 5000),
    "pages": (f"{prose(200)}\n\n" * 8, 40_000),
    "after a good start": (prose(100) + f" {DOUBTS[1]}" * 200, 7500),
    "sentences in any order": (" ".join(random.Random(1).choices(DOUBTS, k=600)), 6500),
    "with a counter": ("".join(f"Attempt {n} failed. {DOUBTS[0]} " for n in range(900)), 18_000),
    "prose and code": (f"{DOUBTS[3]}\n\n```bash\nsed -i s/a/b/ x.py\n```\n\n" * 300, 2500),
    "Chinese": ("等等，我应该先检查索引。" * 900, 2500),
    "one character": ("!" * 30_000, 13_000),
    "a line of code": ("```python\n" + "x = x + 1\n" * 3000, 13_000),
}
FINE = {
    "prose": prose(1500),
    "a table": "|---|---|---|\n" + "".join(f"| fig | {n} | 0 | 0 | yes |\n" for n in range(2000)),
    "a table of equal rows": "| not tested | not tested | none |\n" * 200,
    "a wide rule": "|" + "---------------|" * 200,
    "a list with one prefix": "".join(f"- Update the handler for page {n}\n" for n in range(2000)),
    "a numbered list": "".join(f"{n}. I will not skip the tests.\n" for n in range(1000)),
    "sections with the same text": "".join(f"## Item {n}\n{prose(6)}\n" for n in range(200)),
    "a matrix": "[0, 0, 0, 0, 0, 0, 0, 0],\n" * 300,
    "fenced code": "```\n" + "mov eax ebx\nnop\n" * 400 + "```\n",
    "tests": "".join(f"def test_{n}():\n    app = make()\n    assert app\n\n" for n in range(500)),
    "JSON": "".join(f'{{"id": {n}, "state": "active and well"}},\n' for n in range(1000)),
    "a chorus": "".join(f"{prose(4, verse)}\n{prose(4, 99)}\n" for verse in range(12)),
    "counting": " ".join(map(str, range(9000))),
}


@pytest.mark.parametrize("case", LOOPS)
def test_a_loop_of_text_is_cut_early(case):
    text, by = LOOPS[case]
    assert (cut_at(text) or len(text)) <= by


@pytest.mark.parametrize("case", FINE)
def test_tables_lists_and_code_are_left_alone(case):
    assert cut_at(FINE[case], piece=50) is None


def writing(content):
    return json.dumps({"path": "a.txt", "content": content})


@pytest.mark.parametrize("unit", ["!", "x = x + 1\n", f"{DOUBTS[0]} ", prose(100)], ids=len)
def test_a_call_that_repeats_without_end_is_cut(unit):
    assert cut_at(writing(unit * (60_000 // len(unit))), kind=CallWatcher) <= 32_256


FILES = FINE | {
    "a grid of zeros": ("0, " * 100 + "\n") * 100,
    "a sentence, many times": f"{DOUBTS[0]}\n" * 500,
    "long runs with something between": "".join(f"[{n}]\n" + "0\n" * 9000 for n in range(9)),
    "a log": "".join(f"{n} Attempt failed. {DOUBTS[0]}\n" for n in range(5000)),
}


@pytest.mark.parametrize("case", FILES)
def test_a_call_may_write_a_repetitive_file(case):
    assert cut_at(writing(FILES[case]), piece=50, kind=CallWatcher) is None


@pytest.mark.parametrize("piece", [1, 7, 100, 5000])
def test_the_cut_does_not_depend_on_how_the_text_is_split(piece):
    text = LOOPS["sentences in any order"][0]
    assert 0 <= cut_at(text, piece) - cut_at(text, 1) < piece
