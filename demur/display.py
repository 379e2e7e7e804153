"""Other people's text, made fit to show or to keep."""

import re

PREVIEW_CHARS = 120

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]|\r"
_SECRET = r"""(?ix)
    -----BEGIN[ A-Z]*PRIVATE[ ]KEY.*
  | (?P<label>
        (?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|authorization|cookie
            |(?<![a-z])auth|signature|(?<=[?&])sig)
            ["']?[ ]?(?:[:=]|[ ]is[ ])[ ]?(?:bearer[ ]|basic[ ]|token[ ])?
      | --(?:[a-z]{1,20}-){0,3}(?:pass(?:word|wd|phrase)?|token|secret|(?:api|access)-?key|auth)[ ]
      | \bbearer[ ]
      | (?:[ ]-u|--user)[ ][^ :]+:
      | \bmysql\w*[ ].{0,80}?(?<=[ ])-p
      # A short option is a password only to certain programs: to most, `-p` is a port or a path.
      | \b(?:sshpass|mongo\w{0,7}|(?:docker|podman|helm|oc|az|cf)[ ](?:registry[ ])?login)
            [ ](?:[^;|&]{0,80}?[ ])??-p[ ]?
      | \b(?:redis|valkey)-cli[ ](?:[^;|&]{0,80}?[ ])??(?:-a|auth)[ ]
      | \b(?:sqlcmd|ipmitool|mosquitto_[ps]ub|zip|unzip)[ ](?:[^;|&]{0,80}?[ ])??(?-i:-P)[ ]?
      # Text that is fed to a program which reads a password from its input.
      | \b(?:echo|printf)[ ](?:-[ne]{1,2}[ ]|["']?%s(?:\\n)?["']?[ ])?
            (?=[^|;&]{1,200}\|[ ]?(?:sudo[ ](?:-\w{1,9}[ ]){0,3}(?-i:-[a-z]{0,3}S)|su\b
              |[^|;&]{0,100}?(?:passwd\b|--stdin|--password-stdin|--with-token|--passphrase-fd)))
      | \bsudo[ ](?-i:-S)[ ][^|;&<]{0,100}<<<[ ]?
      | (?:[ ]-H|--header)[ =]?["']?[\w-]{0,40}(?:auth|session|csrf|jwt)[\w-]{0,40}:[ ]?
            (?:bearer[ ]|basic[ ]|token[ ])?
      # Whoever knows a webhook's path may post to it.
      | (?:\bhooks\.(?:slack|zapier)\.com|\bwebhook\.office\.com|/api/webhooks)/
      | \bapi\.telegram\.org/bot
    ) (?:"[^"]*"?|'[^']*'?|\S+)
  | (?P<scheme>://[^/ :@]*:) [^ ]{1,256}(?=@)
  | (?:(?<=http://)|(?<=https://)) [^/ :@]+(?=@)  # a token in the place of the user
  | \b(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf|npm|pypi)[-_][\w-]{8,}
  | \b(?:AKIA|ASIA|AIza|eyJ)[\w.-]{12,}
  | (?<![\w+=-])(?=[\w+=-]*\d)[\w+=-]{24,}  # any long word with a digit in it
"""


def printable(text: str) -> str:
    """The text with everything that a terminal would obey written out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def uncoloured(text: str) -> str:
    """A terminal's output without its colours, cursor moves and carriage returns."""
    return re.sub(_COLOUR, "", text)


def preview(text: str, length: int = PREVIEW_CHARS) -> str:
    """The start of a text, on one line, with whatever looks like a secret masked."""
    # Masking sees more than is shown, so that a secret which straddles the cut is still known.
    line = " ".join(text[: length * 8].split())
    line = printable(re.sub(_SECRET, r"\g<label>\g<scheme>***", line))
    return line if len(line) <= length else line[: length - 3] + "..."
