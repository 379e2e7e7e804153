import datetime

import pytest

from demur.config import Settings
from demur.config_file import load_settings
from demur.errors import ConfigError
from demur.units import format_duration_range, parse_duration, parse_size

DOCUMENTED = """
default_model = "mine"
idle_ttl = "5m"
heartbeat = "30s"
port = false

[budget]
free_under = "1m"
ask_over = 90

[models.mine]
path = "~/modèles/some model.gguf"
context = 32768
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (path := tmp_path / "config.toml").write_bytes(text.encode(encoding))
        return load_settings(path)

    return load


def test_no_file_is_needed(tmp_path):
    assert load_settings(tmp_path / "none.toml") == Settings()


def test_a_file_saved_on_windows_reads_the_same(load):
    settings = load(DOCUMENTED)
    assert (settings.budget.free_under, settings.budget.ask_over, settings.port) == (60, 90, False)
    assert settings.models["mine"].context == 32768
    assert load(DOCUMENTED.replace("\n", "\r\n"), "utf-8-sig") == settings
    assert load(DOCUMENTED.replace("32768", '"32768"')) == settings


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('idle_tll = "5m"', "'idle_tll'.*'idle_ttl'"),
        ('[budget]\nidle_ttl = "5m"', "belongs at the top"),
        ('ask_over = "5m"', r"belongs under \[budget\]"),
        ('[budget]\nask_over = "soon"', r"ask_over in \[budget\].*not a duration"),
        ("idle_ttl = 5m", "not valid TOML.*line 1"),
        ('idle_ttl =\u00a0"5m"', "line 1.*no-break space"),
        ("\r\nidle_ttl = \u201c5m\u201d", "line 2.*left double quotation mark"),
        ('tariff = "0,31"', "tariff.*plain number"),
        ('[cache]\nenabled = "no"', "enabled.*true or false"),
        ('[models.a]\ncommand = "serve --port {port}"', "command.*Write a list"),
        ('[[rules]]\nverb = "rm"\nfolder = "$HOME/app"', "folder.*matches no run"),
        ('[[rules]]\nverb = "rm"\nfolder = "app"', "folder.*matches no run"),
        ("budget = 5", r"\[budget\]"),
        ('[models.a]\npath = "x"\ncontext = 0', r"context in \[models.a\]"),
        ('[models.a]\npath = "x"\nhf = "a/b"', "needs one source"),
        ('[models.qwen3.5]\npath = "x"', "needs quotes"),
        ('[models]\npath = "x"', r"\[models.NAME\]"),
    ],
)
def test_a_mistake_is_named_with_its_cure(load, text, said):
    with pytest.raises(ConfigError, match=f"config.toml.*{said}"):
        load(text)


def test_a_link_to_a_config_that_is_gone_is_not_taken_for_no_config(tmp_path):
    (link := tmp_path / "config.toml").symlink_to("dotfiles/demur.toml")
    with pytest.raises(ConfigError, match=r"link to dotfiles/demur\.toml"):
        load_settings(link)


@pytest.mark.parametrize(
    ("seconds", "values"),
    [
        (90, [90, 90.0, "90", "90s", "1.5m"]),
        (300, ["5m", "5 min", "5\u00a0MIN"]),
        (5400, ["1h30m", "1H30M", " 1.5 Hours", "1 h, 30 min", "1 hour and 30 minutes"]),
        (14 * 86400, ["14d", "2 weeks"]),
    ],
)
def test_durations(seconds, values):
    assert {parse_duration(value) for value in values} == {seconds}


@pytest.mark.parametrize(
    ("cause", "values"),
    [
        ("last number has no unit", ["1h30"]),
        ("hours or minutes", ["1:30", datetime.time(0, 5)]),
        ("decimals or thousands", ["1,5h", "1,000"]),
        ("minutes or months", ["5M", "1 M"]),
        ("negative", ["-1", -1, "-5m"]),
        ("start with a number", ["", "never", True, float("nan"), float("inf")]),
        ("'months' is not a unit", ["2 months"]),
        ("no unit may come twice", ["1h30h", "1 000 s"]),
    ],
)
def test_an_unclear_duration_is_refused_with_its_cause(cause, values):
    for value in values:
        with pytest.raises(ValueError, match=f"not a duration: .*{cause}"):
            parse_duration(value)


def test_sizes():
    sizes = ("500 MB", "2GiB", "10 B", 10**6, 0)
    assert [parse_size(size) for size in sizes] == [5 * 10**8, 2**31, 10, 10**6, 0]


@pytest.mark.parametrize(
    ("value", "cause"),
    [(8, "needs a unit"), ("8000", "needs a unit"), ("8G", "'G' is not"), ("1,5 GB", "comma")],
)
def test_an_unclear_size_is_refused_with_its_cause(value, cause):
    with pytest.raises(ValueError, match=f"not a size: .*{cause}"):
        parse_size(value)


def test_a_range_names_its_unit_once_where_it_can():
    assert format_duration_range(240, 900) == "4-15 min"
    assert format_duration_range(45, 150) == "45 s-2.5 min"
