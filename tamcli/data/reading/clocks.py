"""Times of day, and offsets from UTC."""

import polars as pl

CLOCK = r"\d\d?[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?|\d\d?\s*[ap]\.?m\.?"
OFFSET = r"z|utc|gmt|(?:utc|gmt)?[-+]\d\d?(?::?\d\d)?"
_PARTS = r"^(?<hour>\d\d?)(?:[:h](?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?)?\s*(?:(?<half>[ap])\.?m\.?)?$"


def since_midnight(text: pl.Series) -> pl.Series:
    """Durations for 13:30, 1:30 PM or a bare hour, else null. 24:00 is the next midnight."""
    distinct = text.drop_nulls().unique()
    parts = distinct.str.strip_chars().str.to_lowercase().str.extract_groups(_PARTS).struct.unnest()
    hour, half = pl.col("hour").cast(pl.Int64, strict=False), pl.col("half")
    minute = pl.col("minute").fill_null("0").cast(pl.Int64, strict=False)
    second = pl.col("second").fill_null("0").str.replace(",", ".").cast(pl.Float64, strict=False)
    hours = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + (half == "p").cast(pl.Int64) * 12)
    seconds = hours * 3600 + minute * 60 + second
    valid = pl.when((minute < 60) & (second < 60) & (seconds <= 86_400)).then(seconds)
    return _spread(text, distinct, parts.select(valid).to_series())


def ahead_of_utc(text: pl.Series) -> pl.Series:
    """Durations for offsets that match OFFSET; null for one that no place has."""
    distinct = text.drop_nulls().unique()
    parts = distinct.str.extract_groups(r"(?<sign>[-+])(?<hour>\d\d??):?(?<minute>\d\d)?$").struct.unnest()
    hour, minute = (pl.col(part).fill_null("0").cast(pl.Int64, strict=False) for part in ("hour", "minute"))
    seconds = (hour * 3600 + minute * 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return _spread(text, distinct, parts.select(pl.when((hour <= 14) & (minute < 60)).then(seconds)).to_series())


def _spread(text: pl.Series, distinct: pl.Series, seconds: pl.Series) -> pl.Series:
    microseconds = (seconds.cast(pl.Float64) * 1e6).round().cast(pl.Int64)
    spread = text.replace_strict(distinct, microseconds, default=None, return_dtype=pl.Int64)
    return spread.cast(pl.Int64).cast(pl.Duration("us"))
