"""TensorFlow's regular expressions, which have the syntax of RE2, on Python's `re`."""

from __future__ import annotations

import functools
import re
import string
import sys
import unicodedata
from collections.abc import Callable

_TOKENS = re.compile(r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{[^}]*\}|\\[pP]?.|\[:\w+:\]|\[\^?\]?|.", re.DOTALL)
_POSIX = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "ascii": r"\x00-\x7f", "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f", "digit": "0-9", "graph": "!-~", "lower": "a-z", "print": " -~",
    "punct": re.escape(string.punctuation), "space": r"\s", "upper": "A-Z", "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}  # fmt: skip


@functools.cache
def _category(name: str, is_negated: bool) -> str:
    """The members of a Unicode category such as "L" or "Nd", for use between brackets."""
    codes = range(sys.maxunicode + 1)
    marks = bytes(unicodedata.category(chr(code)).startswith(name) for code in codes)
    if not any(marks):
        raise re.error(f"\\p{{{name}}} is no general category, and scripts are not supported")
    runs = re.finditer(b"\0+" if is_negated else b"\1+", marks)
    return "".join(rf"\U{run.start():08x}-\U{run.end() - 1:08x}" for run in runs)


def _translated(pattern: str) -> str:
    parts, in_class = [], False
    is_multiline = re.search(r"\(\?[a-zU]*m", pattern)
    for token in _TOKENS.findall(pattern):
        if token[:2] in (r"\p", r"\P"):
            members = _category(token[2:].strip("{^}"), (token[1] == "P") != ("^" in token))
            token = members if in_class else f"[{members}]"
        elif token.startswith(r"\x{"):
            token = rf"\U{token[3:-1]:0>8}"
        elif token.startswith(r"\Q"):
            token = re.escape(token[2:].removesuffix(r"\E"))
        elif in_class and token.startswith("[:"):
            if (token := _POSIX.get(token[2:-2])) is None:
                raise re.error("a [:class:] is unknown")
        elif in_class:
            in_class = token not in ("]", "[]", "[^]")
            token = "\\" + token if token[0] in "[&~|" else token
        elif token.startswith("["):
            in_class = not token.startswith("[:")
        elif token == r"\z" or (token == "$" and not is_multiline):
            token = r"\Z"  # Python's `$` also matches before a last line end
        parts.append(token)
    return "".join(parts)


@functools.lru_cache(512)
def compiled(pattern: str) -> re.Pattern[str]:
    """The pattern for Python. As in RE2, `\\w`, `\\d`, `\\s` and `\\b` know only ASCII."""
    try:
        return re.compile(_translated(pattern), re.ASCII)
    except re.error as error:
        raise ValueError(f"The pattern {pattern!r} is invalid ({error.msg}); correct it.") from None


@functools.lru_cache(512)
def replacer(pattern: str, rewrite: str, count: int) -> Callable[[str], str]:
    """A function that rewrites `count` matches in a text, or all for 0."""
    regex = compiled(pattern)
    if any(
        not (x.isdigit() and int(x) <= regex.groups)
        for x in re.findall(r"\\(.?)", rewrite.replace("\\\\", ""))
    ):
        raise ValueError(
            f"`rewrite` is {rewrite!r}; after a backslash, put another or the number of a group."
        )
    template = re.sub(r"\\(\d)|\\\\", lambda x: rf"\g<{x[1]}>" if x[1] else x[0], rewrite)
    if not re.search(r"[*?|$]|\{0|\\[bBz]", re.sub(r"\[(?:\\.|[^]])+\]", "", pattern)):
        return functools.partial(regex.sub, template, count=count)  # no match can be empty

    def replace(text: str) -> str:
        end = -1

        def rewritten(match: re.Match[str]) -> str:
            nonlocal end
            touches, end = match.end() == end, match.end()  # RE2 skips such an empty match
            return "" if touches else match.expand(template) if "\\" in template else template

        return regex.sub(rewritten, text, count)

    return replace
