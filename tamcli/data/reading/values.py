"""The types of keys, targets and inputs."""

from collections.abc import Collection, Mapping

import polars as pl

from tamcli.data.reading import numbers
from tamcli.data.reading.options import FileOptions
from tamcli.data.reading.table import Table
from tamcli.errors import Problem

_PADDED = r"^\s*0\d+\s*$"


def key(column: pl.Series, table: Table) -> pl.Series | Problem:
    name = column.name
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return Problem("wrong-type", f"The key '{name}' is of type {column.dtype}. Make it text or whole numbers.")
    if table.is_text:
        column = trimmed(column)
    if column.has_nulls() or (column.dtype.is_float() and column.is_nan().any()):
        empty = column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()
        message = f"The key '{name}' is empty in {empty.sum()} row(s). Fill it in, or remove those rows."
        return table.problem("null-key", message, column, empty)
    return column


def trimmed(text: pl.Series) -> pl.Series:
    """Text without stray spaces and in one Unicode form, so that what looks the same is the same."""
    distinct = text.unique()
    if distinct.equals(_trim(distinct)):
        return text
    return _trim(text)


def typed_values(
    columns: Mapping[str, pl.Series],
    table: Table,
    options: FileOptions,
    *,
    numeric: Collection[str] = (),
    categorical: Collection[str] = (),
) -> dict[str, pl.Series | Problem]:
    """Each column as numbers, booleans or text, or else what is wrong with it."""
    results: dict[str, pl.Series | Problem] = {}
    pending: dict[str, tuple[pl.Series, dict[str, numbers.Reading]]] = {}
    for name, column in columns.items():
        if not isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
            results[name] = _already_typed(column, options, name in numeric)
            continue
        text = _without_markers(column.cast(pl.String), options)
        is_category = name not in numeric and (name in categorical or column.dtype != pl.String)
        if not is_category and (flags := _booleans(text)) is not None:
            results[name] = flags.cast(pl.Int8) if name in numeric else flags
            continue
        if name in numeric or not (is_category or numbers.is_words(text)):
            found = numbers.readings(text, options.decimal)
            if name in numeric or not _is_labels(next(iter(found.values())), table):
                pending[name] = text, found
                continue
        results[name] = trimmed(text) if table.is_text else text
    proven = {next(iter(found)) for _, found in pending.values() if len(found) == 1 and table.has_one_decimal_mark}
    for name, (text, found) in pending.items():
        results[name] = _numbers(text, found, proven, table, options, name in numeric)
    return {name: results[name] for name in columns}


def is_padded(text: pl.Series) -> bool:
    """Whether a column has codes such as 007."""
    return bool(text.filter(text.str.starts_with("0")).str.contains(_PADDED).any())


def _trim(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.normalize("NFC").replace("", None)


def _without_markers(text: pl.Series, options: FileOptions) -> pl.Series:
    if not options.missing:
        return text
    markers = [marker if isinstance(marker, str) else f"{marker:.15g}" for marker in options.missing]
    return text.set(text.str.strip_chars().is_in(markers).fill_null(False), None)


def _masked(values: pl.Series, options: FileOptions) -> pl.Series:
    """Numbers without the numeric markers, however those were spelt: -200, -200.0 or -200,0."""
    if not options.missing:
        return values
    markers = pl.Series([str(marker) for marker in options.missing]).cast(pl.Float64, strict=False).drop_nulls()
    # Compared in the column's own precision: -999.9 is another number in 32 bits.
    dtype = values.dtype if values.dtype.is_float() else pl.Float64
    marked = values.cast(dtype).is_in(markers.cast(dtype).implode()).fill_null(False)
    return values.set(marked, None) if marked.any() else values


def _already_typed(column: pl.Series, options: FileOptions, must_be_numeric: bool) -> pl.Series | Problem:
    if column.dtype == pl.Boolean:
        return column.cast(pl.Int8) if must_be_numeric else column
    if column.dtype.is_decimal() or column.dtype == pl.Null:
        column = column.cast(pl.Float64)
    if column.dtype.is_numeric():
        return _masked(column, options)
    wanted = "numbers" if must_be_numeric else "numbers or text"
    return Problem("wrong-type", f"'{column.name}' is of type {column.dtype}. Convert it to {wanted}.")


def _booleans(text: pl.Series) -> pl.Series | None:
    def only_flags(cells: pl.Series) -> bool:
        return bool((cells.str.contains(r"(?i)^\s*(true|false)\s*$") | numbers.is_missing(cells)).all())

    if not (only_flags(text.head(20)) and only_flags(text.unique())):
        return None
    flags = text.str.strip_chars().str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    return flags if flags.count() else None


def _is_labels(reading: numbers.Reading, table: Table) -> bool:
    """Mostly words; or whole numbers that a typed source chose to keep as text, as it does ids."""
    if not table.is_text and reading.values.dtype.is_integer() and not reading.wrong.any():
        return True
    return bool(reading.wrong.sum() > reading.values.count())


def _numbers(
    text: pl.Series,
    found: Mapping[str, numbers.Reading],
    proven: set[str],
    table: Table,
    options: FileOptions,
    must_be_numeric: bool,
) -> pl.Series | Problem:
    name, reading = text.name, numbers.settle(text, found, proven, table.point_is_usual)
    if reading is None:
        point, comma = found["."].values, found[","].values
        row = (point != comma).arg_true()[0]
        message = (
            f"'{name}' is ambiguous: {text[row].strip()} may be {point[row]:.15g} or {comma[row]:.15g}. "
            "Set schema.decimal to '.' for the first or ',' for the second."
        )
        return table.problem("ambiguous-number", message, text, point != comma)
    if reading.wrong.any():
        message = (
            f"'{name}' has {reading.wrong.sum()} cell(s) that are not numbers"
            + (f" with schema.decimal '{options.decimal}'" if options.decimal else "")
            + ". Correct them, or list them in schema.missing"
            + ("." if must_be_numeric else "; if the column holds categories, say categorical: true.")
        )
        return table.problem("bad-number", message, text, reading.wrong)
    values = reading.values.alias(name)
    if not must_be_numeric and values.dtype.is_integer() and is_padded(text):
        codes = text.filter(values.is_not_null()).str.strip_chars()
        if codes.n_unique() > values.drop_nulls().n_unique():
            message = f"'{name}' has codes that differ only by leading zeros. Say categorical: true to keep them apart."
            return table.problem("ambiguous-number", message, text, text.str.contains(_PADDED))
    # A column that says "none" throughout is a category, as in a week without promotions.
    if not (must_be_numeric or values.count()) and text.str.contains("(?i)none").any():
        return trimmed(text)
    return _masked(values, options)
