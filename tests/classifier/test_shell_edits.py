"""The text before and after, and code given inline."""

import shlex

import pytest

from demur.chat import Edit
from demur.classifier.action import classify_command

DIFF = "--- a/f.py\n+++ b/f.py\n@@ -1,2 +1,2 @@\n keep\n-old\n+new\n@@ -9 +9 @@\n-x\n+y\n"
HUNKS = [Edit("f.py", "keep\nold\n", "keep\nnew\n"), Edit("f.py", "x\n", "y\n")]


def python(code):
    return classify_command(f"python3 - <<'EOF'\n{code}\nEOF")


@pytest.mark.parametrize(
    ("line", "edits"),
    [
        ("cat > f <<'EOF'\n$a\nEOF", [Edit("f", None, "$a\n")]),
        ("cd /app && cat <<EOF >> f\n\\$a\nEOF", [Edit("/app/f", "", "$a\n")]),
        ("cat <<-EOF | tee f >/dev/null\n\ta\n\tEOF", [Edit("f", None, "a\n")]),
        ("echo a b > f; printf 'c\\n' >> g", [Edit("f", None, "a b\n"), Edit("g", "", "c\n")]),
        ("make > f", []),
        ("echo a 2> f", []),
        (r"sed -i 's/a\.b/c\nd/g' f", [Edit("f", "a.b", "c\nd")]),
        ("sed -i.bak -e 's|a|b|' -e '3,5d' f", [Edit("f", "a", "b"), Edit("f", "3,5", "")]),
        ("sed -i '' -E '/x/{s/a/b/;}' f g", [Edit("f", "a", "b"), Edit("g", "a", "b")]),
        ("sed -i '7a\\\n  one\\\n  two' f", [Edit("f", "", "  one\n  two\n")]),
        ("sed -i '2,4c new' f", [Edit("f", "2,4", "new\n")]),
        ("perl -pi -e 's/a/b/' f", [Edit("f", "a", "b")]),
        (f"git apply <<'EOF'\n{DIFF}EOF", HUNKS),
        (f"patch -p1 <<'EOF'\n{DIFF}EOF", HUNKS),
        (
            "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: n.py\n+a\n"
            "*** Update File: f.py\n@@ def f():\n-x\n+y\n*** End Patch\nEOF",
            [Edit("n.py", None, "a\n"), Edit("f.py", "x\n", "y\n")],
        ),
    ],
)
def test_an_edit_shows_its_text(line, edits):
    action = classify_command(line)
    assert (action.kind, list(action.edits)) == ("edit", edits)


def test_a_patch_that_deletes_a_file_is_high():
    action = classify_command("git apply <<EOF\n--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\nEOF")
    assert (action.kind, action.risk, action.targets) == ("delete", "high", ("f",))


def test_python_that_rewrites_a_file_is_an_edit_whatever_its_strings_say():
    action = python(
        "path = 'app.py'\nold = 'os.remove(x)'\ntext = open(path).read()\n"
        "with open(path, 'w') as f:\n    f.write(text.replace(old, 'shutil.rmtree(x)'))"
    )
    assert (action.kind, action.risk) == ("edit", "medium")
    assert action.edits == (Edit("app.py", "os.remove(x)", "shutil.rmtree(x)"),)


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("import os; os.remove('data.csv')", "delete"),
        ("from shutil import rmtree as go; go(folder)", "delete"),
        ("from pathlib import Path\nfor p in Path('.').glob('*'): p.unlink()", "delete"),
        ("__import__('os').unlink('x')", "delete"),
        ("import os; o = os; o.remove('x')", "delete"),
        ("import os; os.system('rm -rf src')", "delete"),
        ("import sqlite3; sqlite3.connect('a.db').execute('DROP TABLE t')", "delete"),
        ("import subprocess; subprocess.run(['git', 'push'])", "send"),
        ("import requests; s = requests.Session(); s.post('https://example.com')", "send"),
        ("from urllib.request import urlopen; urlopen('https://example.com', b'x')", "send"),
        ("import smtplib; smtplib.SMTP('h').sendmail('a', 'b', 'c')", "send"),
        ("import os; os.kill(12, 9)", "kill"),
        ("from pathlib import Path; (Path.home() / '.zshrc').write_text('x')", "edit"),
        ("print 'old'; os.remove('x')", "delete"),
    ],
)
def test_python_is_read_for_deletes_and_sends(code, kind):
    action = python(code)
    assert (action.kind, action.risk) == (kind, "high")


@pytest.mark.parametrize(
    "code",
    [
        "import tempfile, shutil; d = tempfile.mkdtemp(); shutil.rmtree(d)",
        "import os; open('probe', 'w').close(); os.remove('probe')",
        "import requests; print(requests.get('https://example.com').text)",
        "import app; items = [1]; items.remove(1)",
        "import os; os.chmod('f', 0)",
        "from pathlib import Path; Path('a').replace('b')",
        "exec(open('x.py').read())",
    ],
)
def test_python_that_may_change_something_is_medium(code):
    assert python(code).risk == "medium"


@pytest.mark.parametrize(
    "words",
    [
        ["node", "-e", "require('fs').rmSync('src', {recursive: true})"],
        ["node", "-e", "fetch('https://example.com', {method: 'POST'})"],
        ["bun", "-e", "require('child_process').execSync('git push')"],
        ["ruby", "-e", "FileUtils.rm_rf(dir)"],
        ["perl", "-e", "unlink 'notes.txt'"],
        ["awk", '{ system("rm " $1) }', "list"],
    ],
)
def test_other_languages_are_read_for_deletes_and_sends(words):
    assert classify_command(shlex.join(words)).risk == "high"
