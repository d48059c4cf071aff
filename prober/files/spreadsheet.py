"""Users' text in a CSV that a spreadsheet will open."""

import polars as pl

# Excel spills a cell of over 32,767 UTF-16 units into the next row, where the rest could start a formula.
MAX_CELL_UNITS = 32_000
_FORMULA = r"^[\t\r\n]|^\s*[=+\-@＝＋－＠]"
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?$"


def inert(rows: pl.DataFrame) -> pl.DataFrame:
    """Every text as a cell that a spreadsheet shows and never evaluates."""
    texts = []
    for name, dtype in rows.schema.items():
        if not (dtype.is_numeric() or dtype == pl.Boolean):
            text = rows[name].list.join(" | ") if dtype == pl.List else rows[name].cast(pl.String)
            texts.append(_defused(_within_a_cell(text)).alias(name))
    return rows.with_columns(texts)


def _within_a_cell(text: pl.Series) -> pl.Series:
    if not (text.str.len_bytes() > MAX_CELL_UNITS).any():
        return text
    room = pl.when(text.str.contains(r"[\x{10000}-\x{10FFFF}]")).then(MAX_CELL_UNITS // 2).otherwise(MAX_CELL_UNITS)
    cut = pl.when(text.str.len_chars() > room).then(pl.lit(text).str.head(room) + "…").otherwise(text)
    return pl.select(cut).to_series()


def _defused(text: pl.Series) -> pl.Series:
    live = text.str.contains(_FORMULA)
    if not live.any():
        return text
    return pl.select(pl.when(live & ~text.str.contains(_NUMBER)).then("'" + pl.lit(text)).otherwise(text)).to_series()
