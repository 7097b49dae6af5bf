"""Read the weights of an image generator's prompt, and blank out its flags and any credits."""

from __future__ import annotations

import re

from .._offsets import blank

_WEIGHT = r"(?P<weight>-?(?:\d+(?:\.\d+)?|\.\d+))"
_WEIGHTED = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<open>[(\[{{])(?P<words>[^()\[\]{{}}:]{{1,200}}): ?{_WEIGHT} ?(?P<close>[)\]}}])",
        rf"(?P<open>\()(?P<words>[^()]{{1,200}})(?P<close>\)){_WEIGHT}",
        rf"(?P<open>)(?P<words>(?:(?!::)(?s:.))*):(?P<close>:){_WEIGHT}?|(?s:.+)",
    )
]
_MEDIUM = r"(?:photo|photograph|image|picture|illustration|art|artwork)"
_BY = r"by(?! (?:an?|the|his|her|its|itself|their|some|two|\d)\b)"
_REST = r"[^.,;()|\n]*"
_NAME = r"[A-Z][\w.'-]*(?: (?:[A-Z][\w'-]*|van|von|de|da)){1,3}"
# Picture libraries, art sites and renderers.
_SOURCES = """alamy artstation behance cgsociety deviantart dreamstime flickr getty istock
    midjourney octane pexels pinterest pixabay pixiv ray.?trac(?:ed|ing) redshift reuters
    shutterstock unreal unsplash v-?ray wikimedia wikipedia zbrush"""
_NOISE = re.compile(
    "|".join(
        [
            r"\b(?:https?://|www\.)\S+|<[^<>]{1,200}>",
            r"(?<!\S)(?:--|\u2014)(?!no\b)[a-z]+(?: [^\s-]\S*)?",  # --ar 2:3
            r"\bsteps: \d(?s:.*)",  # An image generator's settings close its prompt.
            r"(?<!:): ?\d+(?:\.\d+)?(?= ?[)\]}])|(?<=[)\]])\d+(?:\.\d+)?",  # around nested brackets
            rf"(?:\u00a9|\b{_MEDIUM} (?:{_BY}|courtesy|credit)\b|\b(?:credits?|source):){_REST}",
            rf"\b(?:in the style of|inspired by|trending on|click (?:here|to))\b{_REST}",
            rf"(?<=[,|(-]) ?{_BY} {_REST}",
            rf"(?-i:(?<=[a-z.] )by {_NAME}(?:(?:,| and| &) {_NAME})*)",
            rf"\b(?:(?:from|in|on|via) )?(?:{'|'.join(_SOURCES.split())})\b(?:/{_REST})?"
            r"(?: (?:commons|engine|images|photo|render\w*|stock|\d)\b)*",
            r"\bcc[ -]by\b[\w -]*(?:\.\d)?",
        ]
    ),
    re.IGNORECASE,
)
_BREAK = re.compile(r"(?<![A-Z] )\bBREAK\b")


def without_prompt_syntax(text: str) -> str:
    """Blank out what describes nothing, and write a negative weight as "giraffe:no;"."""
    for pattern in _WEIGHTED:
        text = pattern.sub(_weighted, text)
    return blank(_BREAK, blank(_NOISE, text), ";")


def _weighted(match: re.Match[str]) -> str:
    if not match["close"]:
        return match[0]
    weight, close = float(match["weight"] or 1), match["close"].replace(":", ";")
    if weight < 0:
        kept = ";" * len(match["open"]) + match["words"] + ":no;"
    else:
        kept = match["open"] + match["words"] + close if weight else ""
    return kept.ljust(len(match[0]))[: len(match[0])]
