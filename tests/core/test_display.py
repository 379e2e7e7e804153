import pytest

from demur.display import preview, printable


@pytest.mark.parametrize(
    "line",
    [
        "export API_KEY={}",
        "my password is {}",
        '{{"token": "{} x"}}',
        "curl -H 'Authorization: Bearer {}'",
        "psql postgres://app:{}@db/prod",
        "curl -u admin:{} host",
        "login --password {}",
        "mysql -uroot -p{}",
        "use ghp_{}abcdef",
        "-----BEGIN RSA PRIVATE KEY-----\n{}",
        "the value 0123456789abcdef0123{}",
        "x" * 50 + " " + "y " * 30 + "{}0123456789abcdef0123",
    ],
)
def test_a_preview_masks_secrets(line):
    masked = preview(line.format("hunter2"))
    assert "hunt" not in masked
    assert "***" in masked


def test_a_preview_leaves_prose_alone_and_is_one_short_line():
    assert (
        preview("Fix the  token\nparser in src/lexer_v2.py")
        == "Fix the token parser in src/lexer_v2.py"
    )
    assert len(preview("word " * 10**6)) == 120


def test_only_what_a_terminal_would_obey_is_escaped():
    assert printable("é\t日本\r\n\x1b[2J\r\x9b\u202e") == "é\t日本\n\\x1b[2J\\r\\x9b\\u202e"
