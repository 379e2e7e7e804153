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


@pytest.mark.parametrize(
    ("value", "seconds"),
    [(90, 90), ("90", 90), ("90s", 90), ("5 min", 300), ("1h30m", 5400), (" 1.5 Hours", 5400)],
)
def test_durations(value, seconds):
    assert parse_duration(value) == seconds


@pytest.mark.parametrize("value", ["", "1h30", "1:30", "1,5h", "-1", -1, True, float("nan"), "5x"])
def test_an_unclear_duration_is_refused(value):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(value)


def test_sizes():
    assert [parse_size(size) for size in ("500 MB", "2GiB", 10)] == [5 * 10**8, 2**31, 10]


def test_a_range_names_its_unit_once_where_it_can():
    assert format_duration_range(240, 900) == "4-15 min"
    assert format_duration_range(45, 150) == "45 s-2.5 min"
