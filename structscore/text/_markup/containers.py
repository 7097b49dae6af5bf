"""Keep the values of JSON and the replies of a chat. What is blanked is filled with NUL."""

from __future__ import annotations

import re

from .questions import QUESTION

_FLAGS = re.IGNORECASE | re.MULTILINE
_JSON = re.compile(
    r"(?:\A\s*|```\w*\s*|(?<=:)\s*\n|(?<=assistant)\W{0,3}|(?<=</think>)\s*)"
    r"((?:\[\s*)?\{\s*(?![\"']error\b)[\"'][^\n\"']{1,60}[\"']\s*:|\[\s*[\"'])",
    re.IGNORECASE,
)
# A string may lack its closing quote, where the model ran out of tokens.
_TOKEN = re.compile(r"([\"'])((?:\\.|(?!\1)[^\\])*)(?:\1(\s*:)?|\\?\Z)|[\[\]{}]", re.DOTALL)
ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")
_UNASSERTED_KEY = re.compile(
    r"negative|absent|missing|reason|thought|confidence|(?:\b|_)(?:not?|id|url|path|file)(?:\b|_)",
    re.IGNORECASE,
)
_NO_CONTENT = ("", "false", "image", "none", "null", "text", "true", "unknown")


def _marker(roles: str, alone: str = "") -> str:
    """Match a role's name before a colon, as a special token, or on a line of its own."""
    return (
        rf"(?:\#+[ ]?|\*\*)?(?<![\w'-])(?:{roles})[ ]?:(?:\*\*)?|<\|(?:{roles})\|>"
        rf"|(?:^|<\|\w{{1,30}}\|>|<start_of_turn>)(?:{roles}{alone})(?:\r?$|<\|end_header_id\|>)"
    )


_ASK = r"\[INST\]|\A(?=A chat between|You are )|" + _marker(
    "system|user|human|instruction|question|q"
)
_REPLY = r"\[/INST\]|" + _marker("assistant|gpt|response|(?:short )?answer|a", "|model")
EXCHANGE = re.compile(
    rf"(?P<ask>{_ASK})(?P<prompt>(?s:.*?))"
    rf"(?:(?:{_REPLY})(?P<reply>(?s:.*?))(?={_ASK}|\Z)|\Z)",
    _FLAGS,
)
_LAST_QUESTION = re.compile(r"(?s:.*)(?:\A|[.?!:>\n\0]|,(?= (?:is|are|do|does) ))([^.?!:>\n\0]+\?)")


def without_containers(text: str) -> str:
    """Blank out the syntax and keys of JSON, and all of a chat but its replies and questions."""
    return EXCHANGE.sub(_exchange, _json_values(text))


def _json_values(text: str) -> str:
    """Keep the strings that are values, with a full stop after each object."""
    if not (opening := _JSON.search(text)):
        return text
    pieces, done, keys, last = [text[: opening.start(1)]], opening.start(1), [""], 0
    for token in _TOKEN.finditer(text, done):
        kept = ""
        if token[0] in "[{":
            keys.append("")
        elif token[0] in "]}":
            keys.pop()
            if token[0] == "}" and last:
                pieces[last] = pieces[last].removesuffix(";").ljust(len(pieces[last]), ".")
        elif token[3]:
            keys[-1] = token[2]
        elif keys[-1] in ("role", "from"):
            kept = f"\n{token[2]}\n"
        elif _is_content(token[2].lower(), keys[-3:]):
            stop = "\0" if token[2].endswith((".", "!", "?")) else ";"
            kept, last = "\0" + ESCAPE.sub(_unescaped, token[2]) + stop, len(pieces) + 1
        pieces += ["\0" * (token.start() - done), kept.ljust(len(token[0]), "\0")[: len(token[0])]]
        done = token.end()
        if len(keys) == 1:
            return "".join(pieces) + text[done:]
    return "".join(pieces).ljust(len(text), "\0")


def _is_content(value: str, keys: list[str]) -> bool:
    if value in ("yes", "no"):
        return keys[-1] in ("answer", "content", "response", "text", "value")
    return value not in _NO_CONTENT and not any(map(_UNASSERTED_KEY.search, keys))


def _unescaped(escape: re.Match[str]) -> str:
    meant = chr(int(escape[1], 16)) if escape[1] else escape[0][1].replace("n", "\n")
    if escape[1] and meant.isalpha():
        return meant.ljust(len(escape[0]))
    return (meant if meant in "\n\"'/\u2019\u201c\u201d" else "").rjust(len(escape[0]))


def _exchange(match: re.Match[str]) -> str:
    """Keep the reply, and the user's last question, to which it may say yes or no."""
    if match["reply"] is None:  # One label makes no chat, but a last turn may lack its reply.
        is_turn = EXCHANGE.search(match.string, 0, match.start())
        return "\0" * len(match[0]) if is_turn else match[0]
    prompt = match["prompt"] + "?" * ("?" not in match["prompt"])
    question = _LAST_QUESTION.match(prompt)
    question = question if question and QUESTION.match(question[1].lstrip()) else None
    kept = "\0" * question.start(1) + question[1] if question else ""
    asked = "\0" * len(match["ask"]) + kept
    return asked.ljust(match.start("reply") - match.start(), "\0") + match["reply"]
