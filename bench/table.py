"""Markdown tables, and the words that their cells share."""

from collections.abc import Sequence

from cases import GIB

ABSENT = "-"
VERDICTS = {True: "met", False: "**missed**", None: "not measured"}

# Column titles and their cells.
Row = dict[str, str]


def gib(size: float | None) -> str:
    return ABSENT if size is None else f"{size / GIB:.1f}"


def small_size(size: float) -> str:
    """Never rounds a size down to nothing."""
    for unit, scale in (("GiB", GIB), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.4g} B"


def section(caption: str, rows: Sequence[Row]) -> str:
    if not rows:
        return ""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return f"{caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)
