"""Escaping of users' names for terminals, Markdown, LaTeX and CSV."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    **{character: rf"\texttt{{\char{ord(character)}}}" for character in '"`^~'},
    "\\": r"$\backslash$",
    "\N{EN DASH}": r"\textendash{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "§": r"$^\S$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "·": r"$\cdot$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Δ": r"$\Delta$",
    "β": r"$\beta$",
    "ε": r"$\varepsilon$",
    "τ": r"$\tau$",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def plain(text: object) -> str:
    """One line without control characters, which a terminal would obey and XML forbids."""
    line = " ".join(str(text).split())
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in line)


def markdown(text: object) -> str:
    # Brackets that open no link and an underscore inside a word are no markup, so they stay bare.
    special = r"[\\`*<>|&~$#]|(?<=\])[(:]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", plain(text))


def latex(text: object) -> str:
    """ASCII that pdfLaTeX sets without any package; a character it lacks shows as its code."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", plain(text))))
    signed = re.sub(r"(?<![\w-])-(?=\d)", "$-$", escaped)
    return re.sub("-(?=-)", "-{}", signed)


def spreadsheet(value: object) -> object:
    """A CSV cell that no spreadsheet reads as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write numbers at full precision, and escape text that a spreadsheet would evaluate."""
    _guarded(table).to_csv(path, index=False, lineterminator="\n")


def csv_text(table: pd.DataFrame) -> str:
    """What `write_csv` writes."""
    return _guarded(table).to_csv(index=False, lineterminator="\n")


def _guarded(table: pd.DataFrame) -> pd.DataFrame:
    names = list(map(spreadsheet, table.columns))
    table = table.set_axis(range(len(names)), axis=1)  # names can repeat
    for place in table.select_dtypes(exclude=["number", "bool"]):
        if guarded := {
            v: safe for v in table[place].dropna().unique() if (safe := spreadsheet(v)) != v
        }:
            table[place] = table[place].astype(object).replace(guarded)
    # Python prints the same digits as NumPy, and sooner.
    table = table.astype({place: object for place in table if table[place].dtype == "float64"})
    return table.set_axis(names, axis=1)


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, mark = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{letter}}}"
    return f"{{[U+{ord(character):04X}]}}"
