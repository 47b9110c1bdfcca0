"""Numbers with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

# Methods compute in float32, and square their inputs.
_LARGEST = 1e15
_OTHER = {".": ",", ",": "."}
_SPACERS = "'\u2019 \xa0\u202f"
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"


@dataclass(frozen=True)
class NumberStyle:
    """How one table writes numbers, which decides what `1,234` and `1.234` mean.

    `decimal` is None where nothing shows it. `grouped` means that some cell clearly uses the other
    mark as a thousands separator.
    """

    decimal: str | None
    grouped: bool = False

    @classmethod
    def of(cls, cells: Iterable[str], semicolons: bool) -> Self:
        text = "\n".join(cell.strip().strip("<>=≤≥+ ") for cell in cells)

        def count(pattern: str) -> int:
            return len(re.findall(rf"^(?!{_EITHER}$)[+-]?{pattern}$", text, re.MULTILINE))

        grouped = {
            mark: count(rf"[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{mark}]\d+)?")
            for mark, other in _OTHER.items()
        }
        point, comma = (
            grouped[m] + count(rf"[\d{_SPACERS}]*[{m}]\d+(?:[eE][+-]?\d+)?") for m in ".,"
        )
        if semicolons and point == comma:
            return cls(None)
        decimal = "," if comma > point else "."
        return cls(decimal, grouped[decimal] > 0)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        thousands = _SPACERS + (_OTHER[self.decimal or "."] if self.grouped else "")
        whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
        mark = re.escape(self.decimal or "")
        digits = rf"(?:{whole}(?:{mark}\d*)?|{mark}\d+)" if mark else whole
        return re.compile(rf"[+\-\u2212]?{digits}(?:[eE][+-]?\d+)?")

    def parse(self, cell: str) -> float:
        if cell.isdecimal() and len(cell) < 15:
            return float(cell)
        if not self._pattern.fullmatch(cell):
            raise ValueError(self._problem(cell))
        digits = re.sub(rf"[^-+\deE{self.decimal or ''}]", "", cell.replace("\u2212", "-"))
        value = float(digits.replace(",", "."))
        if abs(value) > _LARGEST:
            raise ValueError("which is too large to be a measurement. Correct or rescale it")
        return value

    def _problem(self, cell: str) -> str:
        if re.fullmatch(_EITHER, cell):
            return (
                "where the mark could be a decimal mark or separate thousands. Save the table "
                "with commas between cells, decimal points and no thousands separators"
            )
        if self.decimal and re.fullmatch(r"[+-]?\d*[.,]\d+", cell):
            return f"but the table's decimal mark is {self.decimal!r}. Use one mark throughout"
        return "which is not a number. Write the number alone, or leave the cell blank"
