"""How each agent is pointed at demur, by its environment and its arguments alone."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

# A launch's key decides the model, so the agent needs only a name that it has no ideas about.
MODEL = "local"
_OPENCODE_AGENTS = ("build", "plan", "general", "explore", "title", "summary", "compaction")


class Endpoint(NamedTuple):
    origin: str  # without /v1
    key: str
    context: int
    scratch: Path  # a folder that lasts as long as the agent

    @property
    def url(self) -> str:
        return f"{self.origin}/v1"

    @property
    def max_output(self) -> int:
        return min(self.context // 4, 32_000)


class Setup(NamedTuple):
    environment: dict[str, str]
    arguments: Sequence[str] = ()
    caveat: str = ""


def any_command(at: Endpoint) -> Setup:
    return Setup(_openai(at) | _anthropic(at) | {"ANTHROPIC_API_KEY": at.key})


def claude(at: Endpoint) -> Setup:
    environment = _anthropic(at) | {
        **{f"CLAUDE_CODE_USE_{cloud}": "" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY")},
        "ANTHROPIC_API_KEY": "",  # or the user's real one would be sent as well
        "ANTHROPIC_MODEL": MODEL,
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(at.context),
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(at.max_output),
        "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",  # a line that changes, and so spoils the cache
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "API_TIMEOUT_MS": "3600000",
        "CLAUDE_STREAM_IDLE_TIMEOUT_MS": "3600000",
    }
    # The `env` of the user's settings would win over the environment, and this wins over both.
    (settings := at.scratch / "settings.json").write_text(json.dumps({"env": environment}))
    return Setup(environment, ["--settings", str(settings)])


def codex(at: Endpoint) -> Setup:
    settings = {
        "model": MODEL,
        "model_context_window": at.context,
        "model_provider": "demur",
        "model_providers.demur.name": "demur",
        "model_providers.demur.base_url": at.url,
        "model_providers.demur.env_key": "DEMUR_API_KEY",
        "model_providers.demur.wire_api": "responses",
    }
    arguments = [word for k, v in settings.items() for word in ("-c", f"{k}={json.dumps(v)}")]
    return Setup(_no_proxy() | {"DEMUR_API_KEY": at.key}, arguments)


def opencode(at: Endpoint) -> Setup:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": at.url, "apiKey": at.key},
        "models": {MODEL: {"limit": {"context": at.context, "output": at.max_output}}},
    }
    config = {
        "provider": {"demur": provider},
        "model": f"demur/{MODEL}",
        "small_model": f"demur/{MODEL}",
        # The user's config can give each of its agents a model of its own.
        "agent": {name: {"model": f"demur/{MODEL}"} for name in _OPENCODE_AGENTS},
        "enabled_providers": ["demur"],
        "disabled_providers": [],
    }
    return Setup(_no_proxy() | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)})


def aider(at: Endpoint) -> Setup:
    model, metadata = f"openai/{MODEL}", at.scratch / "models.json"
    limits = {"max_input_tokens": at.context, "max_output_tokens": at.max_output}
    metadata.write_text(
        json.dumps({model: limits | {"litellm_provider": "openai", "mode": "chat"}})
    )
    # aider lets every `.env` file override the environment, and reads this one last.
    environment, dotenv = _litellm(at) | {"AIDER_OPENAI_API_KEY": at.key}, at.scratch / "env"
    dotenv.write_text("".join(f"{name}='{value}'\n" for name, value in environment.items()))
    return Setup(
        environment,
        [
            *("--model", model, "--weak-model", model, "--editor-model", model),
            *("--openai-api-base", at.url, "--model-metadata-file", str(metadata)),
            *("--env-file", str(dotenv), "--no-show-model-warnings"),
        ],
        "aider edits in prose, so demur can guard only its cost and its loops, not what it does.",
    )


def mini(at: Endpoint) -> Setup:
    quiet = {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
    return Setup(_litellm(at) | quiet, ["-m", f"openai/{MODEL}"])


def _no_proxy() -> dict[str, str]:
    """Most clients send even loopback requests to a proxy, and with them the key and the prompt."""
    hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if hosts != "*":
        hosts = f"{hosts},127.0.0.1" if hosts else "127.0.0.1"
    return {"NO_PROXY": hosts, "no_proxy": hosts}


def _openai(at: Endpoint) -> dict[str, str]:
    urls = {"OPENAI_BASE_URL": at.url, "OPENAI_API_BASE": at.url}
    return _no_proxy() | urls | {"OPENAI_API_KEY": at.key}


def _anthropic(at: Endpoint) -> dict[str, str]:
    return _no_proxy() | {"ANTHROPIC_BASE_URL": at.origin, "ANTHROPIC_AUTH_TOKEN": at.key}


def _litellm(at: Endpoint) -> dict[str, str]:
    return _openai(at) | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}


RECIPES: dict[str, Callable[[Endpoint], Setup]] = {
    recipe.__name__: recipe for recipe in (opencode, aider, codex, claude, mini)
}
