"""`demur ask` and `demur estimate`."""

from typing import Annotated, Any

import msgspec
import typer

from demur.cli import HANDED_BACK
from demur.cli.follow import Follower
from demur.cli.obtain import obtain_model, warn_of_unused_card
from demur.cli.options import Allow, ModelName, NoWait
from demur.cli.output import AsJson, note, print_json, show
from demur.cli.piped import piped_text
from demur.client import Connection
from demur.forecast.quote import Quote

Words = Annotated[
    list[str] | None, typer.Argument(metavar="TEXT", help="Piped input is added after it.")
]
System = Annotated[str | None, typer.Option(help="A system prompt.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="A ceiling on the reply's length.")]
Download = Annotated[bool, typer.Option("--download", help="Fetch the model without asking.")]


def ask(
    words: Words = None,
    model: ModelName = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    temperature: Annotated[float | None, typer.Option(min=0, help="0 is repeatable.")] = None,
    seed: Annotated[int | None, typer.Option(help="Makes sampling repeatable.")] = None,
    allow: Allow = 0,
    no_wait: NoWait = False,
    download: Download = False,
    as_json: AsJson = False,
) -> None:
    """Quote a prompt, ask if it is costly, and stream the answer."""
    headers = {"X-Demur-Allow": f"{allow:f}", "X-Demur-Notes": "no"}
    if no_wait:
        headers["X-Demur-Wait"] = "no"
    daemon = Connection()
    body = _body(daemon, words, model, system, max_tokens, download=download)
    body |= {"stream": True, "temperature": temperature, "seed": seed}
    follower = Follower(daemon, wait=not no_wait, echo=not as_json)
    result = follower.follow(daemon.events("/v1/chat/completions", body, headers))
    if as_json:
        print_json(result)
    if result["stop_reason"]:
        note(result["card"])
        raise typer.Exit(HANDED_BACK)


def estimate(
    words: Words = None,
    model: ModelName = None,
    system: System = None,
    max_tokens: MaxTokens = None,
    download: Download = False,
    as_json: AsJson = False,
) -> None:
    """Quote a prompt, without loading the model's weights."""
    daemon = Connection()
    body = _body(daemon, words, model, system, max_tokens, download=download)
    answer = daemon.post("/v1/estimate", body)
    quote = msgspec.convert(answer, Quote)
    if quote.device == "CPU":
        warn_of_unused_card()
    if as_json:
        print_json(answer)
        return
    tokens = quote.reply_tokens
    show(quote.sentence())
    show(
        f"{quote.prompt_tokens:,} tokens in ({quote.cached_tokens:,} cached), "
        f"about {tokens.typical:,.0f} out ({tokens.low:,.0f}-{tokens.high:,.0f})."
    )


def _body(
    daemon: Connection,
    words: list[str] | None,
    model: str | None,
    system: str | None,
    max_tokens: int | None,
    *,
    download: bool,
) -> dict[str, Any]:
    text = "\n\n".join(filter(str.strip, [" ".join(words or ()), piped_text(optional=bool(words))]))
    if not text:
        raise typer.BadParameter("There is no text. Give it as an argument, or pipe it in.")
    messages = [{"role": "system", "content": system}] if system else []
    return {
        "model": obtain_model(model, daemon.paths, agreed=download),
        "messages": [*messages, {"role": "user", "content": text}],
        "max_tokens": max_tokens,
    }
