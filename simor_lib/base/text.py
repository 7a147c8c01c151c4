"""Which differences between two texts count."""

import re
import unicodedata

# An escaped quote opens nothing, so a literal that is never closed is searched only once.
# An apostrophe inside a word neither opens one nor closes it.
QUOTED = (
    r'(?<!\\)"(?:[^"\\]|\\.)*+"'
    r"|(?:(?<![\w\\])|(?<=\b[bfru]))'(?:[^'\\]|\\.|(?<=\w)'(?=\w))*+'(?!\w)"
    r"|“[^“”]*+”"
)
# Scripts that put no spaces between words.
HAN, KANA = "[\u3400-\u9fff\uf900-\ufaff]", "[\u3040-\u30ff\uff66-\uff9f]"
OTHER_UNSPACED = "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]"  # Thai, Lao, Tibetan, Burmese, Khmer
UNSPACED = f"{HAN}|{KANA}|{OTHER_UNSPACED}"
WORD = re.compile(rf"{UNSPACED}|\w+|[^\w\s]")  # or a sign, or one character of such a script
_SPACING = re.compile(rf"({QUOTED}|^[ \t]++(?=\S))|[^\S\n]+", re.MULTILINE)
# In SQL every quote counts, whatever stands beside it, and so do the other ways to quote a name.
_SQL = re.compile(
    r"(?is)[\s(]*((with\b.*?\()?select\b.*\bfrom|insert into|update\b.*\bset|delete from)\b"
)
_SQL_SPACING = re.compile(
    r"""('[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|^[ \t]++(?=\S))|[^\S\n]+""", re.MULTILINE
)
_QUOTES = re.compile("[\"'`´‘’‚“”„«»‹›「」\u00ad\u200b-\u200f\ufeff]")  # noqa: RUF001
# Each begins with its sign, so that a search skips all other characters.
_STOPS = re.compile(r"[,.;:!?¿¡。、](?:(?<!\d.)|(?!\d))")  # but not between digits
_HYPHENS = re.compile(r"[-‐–—](?<=[^\W\d].)(?=[^\W\d])")  # noqa: RUF001  # between letters


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def tidy(text: str) -> str:
    """With single spaces, but for line breaks, indentation and the inside of quotes.

    Tidy text is not copied.
    """
    if (text.isprintable() and "  " not in f" {text} ") or single_spaced(text) == text:
        return text
    lines = "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")
    spacing = _SQL_SPACING if _SQL.match(text) and "{" not in text else _SPACING
    return spacing.sub(lambda found: found[1] or " ", lines if "\n" in lines else lines.strip())


def wording(text: str) -> str:
    """The same for texts that differ only in case, spacing, Unicode form, quotes or punctuation."""
    plain = unicodedata.normalize("NFKC", _QUOTES.sub("", text)).casefold()
    return single_spaced(_STOPS.sub(" ", _HYPHENS.sub(" ", plain))) or text
