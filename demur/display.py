"""Other people's text, made fit to show or to keep."""

import re

PREVIEW_CHARS = 120

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET = r"""(?ix)
    -----BEGIN[ A-Z]*PRIVATE[ ]KEY.*
  | (?P<label>
        (?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|authorization|cookie)
            ["']?[ ]?(?:[:=]|[ ]is[ ])[ ]?(?:bearer[ ]|basic[ ])?
      | --(?:password|token|secret|api-key)[ ]
      | \bbearer[ ]
      | (?:[ ]-u|--user)[ ][^ :]+:
      | \bmysql\w*[ ].{0,80}?(?<=[ ])-p
    ) (?:"[^"]*"?|'[^']*'?|\S+)
  | (?P<scheme>://[^/ :@]*:) [^ ]+(?=@)
  | \b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|pypi)[-_][\w-]{8,}
  | \b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{12,}
  | (?<![\w+=-])(?=[\w+=-]*\d)[\w+=-]{24,}  # any long word with a digit in it
"""


def printable(text: str) -> str:
    """The text with everything that a terminal would obey written out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def preview(text: str, length: int = PREVIEW_CHARS) -> str:
    """The start of a text, on one line, with whatever looks like a secret masked."""
    # Masking sees more than is shown, so that a secret which straddles the cut is still known.
    line = " ".join(text[: length * 8].split())
    line = printable(re.sub(_SECRET, r"\g<label>\g<scheme>***", line))
    return line if len(line) <= length else line[: length - 3] + "..."
