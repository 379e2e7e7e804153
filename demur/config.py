"""The settings. `config.toml` is optional, and so is each line of it."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct


class Seconds(float):
    """A duration, written as `90`, `"90s"` or `"1h30m"`."""


class Bytes(int):
    """A size, written as `"500 MB"` or `"8 GiB"`."""


def about(description: str) -> Meta:
    return Meta(description=description)


Positive = Annotated[int, Meta(gt=0, lt=2**31)]
Natural = Annotated[int, Meta(ge=0, lt=2**31)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Guard = Literal[
    "low_confidence",
    "high_stakes",
    "cooldown",
    "change_too_large",
    "iteration_limit",
    "no_meaningful_change",
    "max_steps_exceeded",
    "deadline_exceeded",
    "repeated_permanent_failure",
    "retry_storm_detected",
    "similar_prompt_loop",
    "no_progress",
    "repetitive_output",
]


class BudgetSettings(Struct, frozen=True):
    free_under: Annotated[Seconds, about("Never ask about less engine time")] = Seconds(120)
    ask_over: Annotated[Seconds, about("Always ask about more")] = Seconds(300)
    answer_within: Annotated[Seconds, about("How long a question waits")] = Seconds(600)


class CacheSettings(Struct, frozen=True):
    enabled: Annotated[bool, about("Keep prompts on disk. Off also deletes those kept")] = True
    max_size: Annotated[Bytes, about("The least recently used go first")] = Bytes(8 * 10**9)
    max_age: Annotated[Seconds, about("Counted from the last use")] = Seconds(7 * 86400)


class LedgerSettings(Struct, frozen=True):
    max_size: Annotated[Bytes, about("Past it, the oldest days keep only totals")] = Bytes(10**9)


class GuardSettings(Struct, frozen=True):
    off: Annotated[tuple[Guard, ...], about("Guards to switch off, by their reason")] = ()
    max_steps: Annotated[Positive, about("Ask after this many replies in a run")] = 100
    deadline: Annotated[Seconds, about("Ask once a run has lasted this long")] = Seconds(7200)
    max_changed_lines: Annotated[Positive, about("Ask once a run has changed more")] = 400
    max_test_cycles: Annotated[Positive, about("Edit-and-test cycles with no improvement")] = 3
    cooldown: Annotated[Seconds, about("Before the same lines or target again")] = Seconds(30)


class Rule(Struct, frozen=True):
    """A standing yes for a high-risk action."""

    verb: Annotated[str, about("As `demur classify` names it, such as `git push`")]
    targets: Annotated[tuple[str, ...], about("Patterns; each target must match one")] = ("*",)
    folder: Annotated[str | None, about("Only for runs in this folder, or below it")] = None


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """Hard limits. No answer can lift them."""

    tokens: Annotated[Positive | None, about("Read and generated; cached ones are free")] = None
    time: Annotated[Seconds | None, about("Spent on the model")] = None
    watt_hours: Annotated[Amount | None, about("Used by the local model")] = None
    money: Annotated[Amount | None, about("In the currency of `[prices]`")] = None


class LimitSettings(Struct, frozen=True):
    run: Limits = Limits()
    day: Limits = Limits()


class Price(Struct, frozen=True):
    input: Annotated[Amount, about("For a million tokens read")]
    output: Annotated[Amount, about("For a million tokens generated")]


class DraftSettings(Struct, frozen=True):
    min_confidence: Annotated[Natural, about("Of 100, as the model states it")] = 60
    max_chars: Annotated[Positive, about("A longer draft is handed back")] = 2000
    forbidden: Annotated[tuple[str, ...], about("Verbs that no task or draft may call for")] = (
        "delete",
        "overwrite",
        "publish",
    )


class TaskSettings(Struct, frozen=True):
    name: Annotated[str, Meta(min_length=1), about("Unique among the tasks")]
    prompt: Annotated[str, Meta(min_length=1), about("What the agent is to do")]
    folder: Annotated[str, about("Where it works")]
    every: Annotated[Seconds | None, about("The time between two looks")] = None
    cron: Annotated[str | None, about("Or a cron line, in local time")] = None
    active_hours: Annotated[str | None, about('Such as `"08:00-20:00"`')] = None
    probe: Annotated[str | None, about("A command. The task runs when its output changes")] = None
    watch: Annotated[tuple[str, ...], about("Paths. The task runs when they change")] = ()
    until: Annotated[str | None, about("As for `demur run`")] = None
    budget: Annotated[Seconds, about("A hard limit on each run's engine time")] = Seconds(300)
    model: Annotated[str | None, about("Unset: the default")] = None


class ModelSettings(Struct, frozen=True):
    path: Annotated[str | None, about("A GGUF file. A relative path starts at the config")] = None
    hf: Annotated[str | None, about("`owner/repo:quant` on Hugging Face")] = None
    url: Annotated[str | None, about("An OpenAI-compatible server, up to `/v1`")] = None
    command: Annotated[tuple[str, ...] | None, about("Starts one. `{port}` is a free port")] = None
    upstream_name: Annotated[str | None, about("The server's name for it. Unset: `NAME`")] = None
    api_key: Annotated[str | None, about("The server's key, if it needs one")] = None
    context: Annotated[Positive | None, about("In tokens. Unset: what fits")] = None
    gpu_layers: Annotated[Natural | None, about("Unset: what fits")] = None
    gpus: Annotated[tuple[str, ...], about("UUIDs from `nvidia-smi -L`. Unset: every card")] = ()
    threads: Annotated[Positive | None, about("Unset: one for each physical core")] = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.path, self.hf, self.url or self.command))) != 1:
            raise ValueError('a model needs one source, such as path = "~/some.gguf"')
        if not all(re.fullmatch(r"GPU-[0-9a-fA-F-]+", uuid) for uuid in self.gpus):
            raise ValueError('gpus takes UUIDs as `nvidia-smi -L` gives them, like ["GPU-8f6e"]')
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError('url has to look like "http://host:8000/v1"')
        if self.command and not self.url and "{port}" not in " ".join(self.command):
            raise ValueError('a command needs "{port}" among its words, or a url beside it')


class Settings(Struct, frozen=True):
    default_model: Annotated[str | None, about("For a request that names no model")] = None
    idle_ttl: Annotated[Seconds, about("Unload this long after the last work")] = Seconds(300)
    heartbeat: Annotated[Seconds, about("Time between heartbeats. 0: none")] = Seconds(30)
    port: Annotated[
        Annotated[int, Meta(ge=0, le=65535)] | Literal[False],
        about("The loopback port, or `false` for none. 0 picks a free one"),
    ] = 7734
    tariff: Annotated[Amount | None, about("Money for each kWh, for `demur report`")] = None
    notify_command: Annotated[
        tuple[str, ...] | str, about("Run for each question, with the question on standard input")
    ] = ()
    mode: Annotated[
        Literal["enforce", "observe"],
        about("`observe` records the guards' verdicts and acts on none"),
    ] = "enforce"
    budget: BudgetSettings = BudgetSettings()
    guards: GuardSettings = GuardSettings()
    rules: tuple[Rule, ...] = ()
    limits: LimitSettings = LimitSettings()
    draft: DraftSettings = DraftSettings()
    tasks: tuple[dict[str, Any], ...] = ()  # read one by one, so that a fault spoils only its own
    prices: dict[str, Price] = {}
    cache: CacheSettings = CacheSettings()
    ledger: LedgerSettings = LedgerSettings()
    models: dict[str, ModelSettings] = {}


TABLES: dict[str, type[Struct]] = {
    "": Settings,
    "budget": BudgetSettings,
    "cache": CacheSettings,
    "ledger": LedgerSettings,
    "models.NAME": ModelSettings,
    "guards": GuardSettings,
    "[rules]": Rule,
    "limits.run": Limits,
    "limits.day": Limits,
    "prices.MODEL": Price,
    "draft": DraftSettings,
    "[tasks]": TaskSettings,
}
