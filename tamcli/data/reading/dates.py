"""Calendar dates in any usual spelling, and which of day and month comes first."""

import polars as pl

# English, French, German, Spanish, Italian, Portuguese and Dutch, in full or cut short.
_MONTHS = {
    "jan": "jan|january|janv|janvier|januar|jän|jänner|ene|enero|gen|gennaio|janeiro|januari",
    "feb": "feb|february|fév|févr|février|februar|febrero|febbraio|fev|fevereiro|februari",
    "mar": "mar|march|mars|mär|mrz|märz|marzo|março|mrt|maart",
    "apr": "apr|april|avr|avril|abr|abril|aprile",
    "may": "may|mai|mayo|mag|maggio|maio|mei",
    "jun": "jun|june|juin|juni|junio|giu|giugno|junho",
    "jul": "jul|july|juil|juillet|juli|julio|lug|luglio|julho",
    "aug": "aug|august|août|ago|agosto|augustus",
    "sep": "sep|sept|september|septembre|septiembre|set|settembre|setembro",
    "oct": "oct|october|octobre|okt|oktober|octubre|ott|ottobre|out|outubro",
    "nov": "nov|november|novembre|noviembre|novembro",
    "dec": "dec|december|déc|décembre|dez|dezember|dic|diciembre|dicembre|dezembro",
}
_FILLERS = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|st|nd|rd|th|er|of|de|at"
DATE_WORDS = rf"\b(?:{'|'.join(_MONTHS.values())}|{_FILLERS})\b"

# Each is the shape of a date's tokens, its rewriting, and the pattern that then reads it. The shapes are needed
# because %Y alone would take 24 for the year 24.
Spelling = tuple[str, str, str]
_PLAIN: list[Spelling] = [
    (r"\d{4} \d\d? \d\d?", "$0", "%Y %m %d"),
    (r"\d{8}", "$0", "%Y%m%d"),
    (r"\d\d? [a-z]{3} \d{4}", "$0", "%d %b %Y"),
    (r"[a-z]{3} \d\d? \d{4}", "$0", "%b %d %Y"),
    (r"[a-z]{3} \d\d? \d\d", "$0", "%b %d %y"),
    (r"\d{4} [a-z]{3} \d\d?", "$0", "%Y %b %d"),
    (r"(\d{4})(?: m)? (\d\d?)", "$1 $2 1", "%Y %m %d"),
    (r"\d\d? \d{4}", "1 $0", "%d %m %Y"),
    (r"[a-z]{3} \d{4}", "1 $0", "%d %b %Y"),
    (r"[a-z]{3} \d\d", "1 $0", "%d %b %y"),
    (r"\d{4} [a-z]{3}", "$0 1", "%Y %b %d"),
    (r"(\d{4}) w (\d\d?)", "$1 $2 1", "%G %V %u"),
    (r"(\d{4}) w (\d\d?) (\d)", "$1 $2 $3", "%G %V %u"),
]
_SHORT = r"\d\d? \d\d? \d\d"
_ORDERED: dict[str, list[Spelling]] = {
    "day-first": [
        (r"\d\d? \d\d? \d{4}", "$0", "%d %m %Y"),
        (_SHORT, "$0", "%d %m %y"),
        (r"\d\d? [a-z]{3} \d\d", "$0", "%d %b %y"),
    ],
    "month-first": [(r"\d\d? \d\d? \d{4}", "$0", "%m %d %Y"), (_SHORT, "$0", "%m %d %y")],
    "year-first": [(r"\d\d \d\d \d\d", "$0", "%y %m %d"), (r"\d\d [a-z]{3} \d\d", "$0", "%y %b %d")],
}


def readings(text: pl.Series, order: str | None = None) -> dict[str, pl.Series]:
    """The dates under each order of day, month and year that the column allows: one, unless it is ambiguous."""
    distinct = text.drop_nulls().unique()
    tokens = _tokens(distinct)
    orders = [order] if order else list(_ORDERED)
    parsed = tokens.to_frame("tokens").select(
        pl.coalesce(map(_parsed, _PLAIN + _ORDERED[name])).alias(name) for name in orders
    )
    fewest = min(dates.null_count() for dates in parsed)
    found: dict[str, pl.Series] = {}
    for dates in parsed:
        if dates.null_count() == fewest and not any(map(dates.equals, found.values())):
            found[dates.name] = dates
    if len(found) > 1:
        found = {name: found[name] for name in _likeliest(found, distinct)}
    return {
        name: text.replace_strict(distinct, dates, default=None, return_dtype=pl.Date).cast(pl.Date)
        for name, dates in found.items()
    }


def _tokens(text: pl.Series) -> pl.Series:
    """Numbers and English month names with one space between them: 1st Févr. 2024 is `1 feb 2024`."""
    tokens = text.str.to_lowercase().str.normalize("NFC").str.replace_all(r"\p{L}+", " $0 ")
    tokens = tokens.str.replace_all(rf"\b(?:{_FILLERS})\b|[-/.,_年月日]", " ")
    if tokens.str.contains(r"\p{L}{3}").any():
        for month, spellings in _MONTHS.items():
            tokens = tokens.str.replace(rf"\b(?:{spellings})\b", month)
    tokens = tokens.str.replace_all(r"\s+", " ").str.strip_chars()
    if tokens.str.contains("q").any():
        for quarter in range(1, 5):
            either_way = rf"^(\d{{4}}) q {quarter}$|^(?:q {quarter}|{quarter} q) (\d{{4}})$"
            tokens = tokens.str.replace(either_way, f"${{1}}${{2}} {3 * quarter - 2}")
    return tokens


def _parsed(spelling: Spelling) -> pl.Expr:
    shape, rewriting, pattern = spelling
    tokens = pl.col("tokens").str.extract(f"^{shape}$", 0)
    return tokens.str.replace(f"^{shape}$", rewriting).str.to_date(pattern, strict=False)


def _likeliest(found: dict[str, pl.Series], text: pl.Series) -> list[str]:
    """The orders left once custom and the calendar have spoken."""
    # Wherever 01.02.2024 or 01-Feb-24 is written, the day is first.
    if "day-first" in found and text.str.contains(r"^\d\d?\. ?\d\d?\. ?\d{4}$|^\d\d?-\p{L}{3}-\d\d$").all():
        return ["day-first"]
    # The firsts of 24 months fill a monthly grid; read the other way, they are 12 days of each January.
    fills = {name: _fill(dates) for name, dates in found.items()}
    best = max(fills.values())
    return [name for name, fill in fills.items() if best < 0.5 or fill > best / 3]


def _fill(dates: pl.Series) -> float:
    """The share of a regular grid, as fine as their smallest gap, that the dates take up."""
    gaps = dates.drop_nulls().unique().sort().cast(pl.Int32).diff().drop_nulls().to_numpy()
    return float(gaps.min() / gaps.mean()) if len(gaps) > 2 else 0.0
