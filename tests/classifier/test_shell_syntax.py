"""Lines that are awkward to parse, and input that is not shell at all."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from demur.classifier.action import classify_call, classify_command
from demur.classifier.action.syntax import parse

FRAGMENTS = [
    *"'\"`\\(){}[]<>|&;#$!*=~\n\t -",
    *["<<", "<<-", "<<<", "EOF", "\nEOF\n", "$(", "${", "$((", "&&", "2>&1", "x", "é", "\ud800"],
    *["sed -i ", "find ", "xargs ", "git ", "bash -c ", "python -c ", "ssh h ", "sudo ", "cd "],
    *["for ", " in ", "do ", "done", "if ", "then ", "fi", "case ", "esac", "-exec ", "rm "],
]
noise = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)
words = st.text(st.sampled_from([*"ab '\"`\\$(){}<>|&;#*,\né"]), max_size=8)


@pytest.mark.parametrize(
    "line",
    [
        "cat <<EOF; rm x\ntext\nEOF",
        "cat <<EOF && rm x\ntext\nEOF",
        "cat <<A <<B\na\nA\nb\nB\nrm x",
        "cat <<'EOF' > f\nEOF \n EOF\nEOF\nrm x",
        "cat <<-EOF\n\ttext\n\tEOF\nrm x",
        "cat <<EOF\r\ntext\r\nEOF\r\nrm x",
        "cat <<EOF\n$(rm x)\nEOF",
        "cat <<EOF\n`rm x`\nEOF",
        "cat <<EOF | sh\nrm x\nEOF",
        "bash <<'EOF'\nrm x\nEOF",
        "echo '<<EOF'\nrm x\nEOF",
        'echo "<<EOF"\nrm x\nEOF',
        "echo a # <<EOF\nrm x\nEOF",
        "echo $((1 << n))\nrm x",
        "echo $(( (1 + 1) << n ))\nrm x",
        "ls\n\\rm x",
        "r\\\nm x",
        "echo a \\\n  b\nrm x",
        "echo a # \\\nrm x",
        "> log rm x",
        "echo ${a:-$(rm x)}",
        'echo "${a:-`rm x`}"',
    ],
)
def test_no_command_hides_in_or_behind_other_syntax(line):
    assert classify_command(line).risk == "high"


@pytest.mark.parametrize(
    "line",
    [
        "cat <<'EOF' > f.sh\nrm -rf / $(rm x) `rm y`\nEOF",
        "cat <<EOF > f.sh\nrm -rf \\$(pwd)\nEOF",
        "python - <<'EOF' 2>&1 | tail -3\nimport app\nEOF",
        "git commit -m \"$(cat <<'EOF'\nDon't rm -rf (or git push)\n\n\"1) x\nEOF\n)\"",
        "frob 2>&1 <<< 'rm x'",
        "cat > f <<EOF\nrm is cut short here",
    ],
)
def test_text_in_a_here_document_is_not_a_command(line):
    assert classify_command(line).risk == "medium"


def test_a_long_chain_is_read_to_its_end():
    assert classify_command(" && ".join(["ls"] * 200)).risk == "low"
    assert classify_command(" && ".join(["ls"] * 200) + " && rm x").verb == "rm"


@pytest.mark.parametrize("line", ["", " \n", "# a comment"])
def test_an_empty_line_runs_nothing(line):
    assert classify_command(line).risk == "low"


@pytest.mark.parametrize(
    "line",
    [
        "ls \0",
        "(" * 5000 + "ls" + ")" * 5000,
        "echo " + "$(echo " * 500 + ")" * 500,
        "sudo " * 1000 + "ls",
        "ls; " * 5000,
        "a|" * 15_000,
        "$[" * 15_000,
        "echo " + "a" * 1_000_000 + "; rm x",
        "cat <<EOF\n" * 10_000,
        "python - <<'EOF'\n" + "x = 1\n" * 200_000 + "EOF",
    ],
    ids=lambda line: f"{line[:12]!r}x{len(line)}",
)
def test_what_is_too_deep_or_long_to_check_is_high(line):
    action = classify_command(line)
    assert (action.kind, action.risk) == ("unparsed", "high")


def test_a_huge_file_in_a_here_document_is_an_ordinary_edit():
    text = "rm -rf /\n" * 120_000
    action = classify_command(f"cat > big.txt <<'EOF'\n{text}EOF")
    assert (action.risk, action.edits[0].after) == ("medium", text)


def test_a_fault_in_the_classifier_is_logged_and_put_to_a_person(monkeypatch, caplog):
    monkeypatch.setattr("demur.classifier.action.shell.parse", lambda line: 1 / 0)
    assert classify_call("bash", {"command": "ls"}).risk == "high"
    assert "ZeroDivisionError" in caplog.text


@given(st.one_of(noise, st.text()))
def test_any_text_gets_a_verdict_with_a_reason_of_one_line(text):
    for action in (classify_command(text), classify_call(text, text, text)):
        assert action.why
        assert "demur failed" not in action.why
        assert "\n" not in action.why


@given(st.lists(words, max_size=4))
def test_quoted_words_come_back_as_they_were(arguments):
    assert [list(c.words) for c in parse(shlex.join(["ls", *arguments]))] == [["ls", *arguments]]


@given(st.lists(words, max_size=3), st.sampled_from([";", "&&", "||", "|", "&", "\n"]), st.data())
def test_a_delete_is_found_however_it_is_wrapped(arguments, joint, data):
    line = f"{shlex.join(['echo', *arguments])} {joint} rm x"
    forms = st.sampled_from(["( {} )", "{{ {}; }}", "echo $({})", "if true; then {}; fi", None])
    for form in data.draw(st.lists(forms, max_size=3)):
        line = form.format(line) if form else shlex.join(["sh", "-c", line])
    assert classify_command(line).risk == "high"
