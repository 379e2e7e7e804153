import time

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
        "sshpass -p {} ssh me@box",
        "sshpass -p'{}' ssh -p 22 me@box",
        "docker login -u me -p {} reg.io",
        "redis-cli -h db -a {} flushall",
        "sqlcmd -U sa -P {}",
        "echo {} | sudo -S reboot",
        "printf '%s\\n' '{} x' | sudo -k -S reboot",
        "sudo -S reboot <<< {}",
        "echo me:{} | chpasswd",
        "echo {} | docker login --password-stdin",
        'curl -H "X-Auth: {}" https://a.b',
        'curl -H "X-Session-Id: {}" https://a.b',
        'curl -H "Authorization: token {}" https://a.b',
        "tool --client-secret {}",
        "DB_PASSWORD  =  {} deploy",
        "git push https://{}@github.com/a/b",
        "curl https://hooks.slack.com/services/T01/B02/{} -d x",
        "curl https://discord.com/api/webhooks/1/{}",
        "curl https://a.b/c?sig={}",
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


@pytest.mark.parametrize(
    "line",
    [
        "mkdir -p src/auth && ssh -p 2222 me@box ls -a docs",
        "redis-cli -p 6379 ping; docker run -p 80:80 web",
        "echo hello | sudo tee /etc/motd",
        "git clone ssh://git@github.com/a/b https://example.com/@me/services/x",
        "curl -H 'Accept: text/html' https://a.b",
        "Author: Ann. Fix the auth module and the webhooks page",
    ],
)
def test_a_preview_leaves_ordinary_options_and_paths_alone(line):
    assert preview(line) == line


@pytest.mark.parametrize("unit", ["sshpass ", "echo ", "://a:", "https://", " -H auth", "--a-"])
def test_masking_takes_time_in_step_with_the_text(unit):
    started = time.process_time()
    preview(unit * 40_000, 20_000)
    assert time.process_time() - started < 3


def test_only_what_a_terminal_would_obey_is_escaped():
    assert printable("é\t日本\r\n\x1b[2J\r\x9b\u202e") == "é\t日本\n\\x1b[2J\\r\\x9b\\u202e"
