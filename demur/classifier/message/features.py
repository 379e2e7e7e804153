"""A message as the set of facts that the model weighs."""

import re
from itertools import pairwise


def features(text: str, previous: str | None = None) -> set[str]:
    words = ["^", *re.findall(r"[a-z']+|\?", text[:2000].lower())]
    return {*words, *map(" ".join, pairwise(words))}
