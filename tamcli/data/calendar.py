"""Calendar fields of local times, and public holidays."""

import numpy as np

from tamcli.data.arrays import Array
from tamcli.data.duration import DAY
from tamcli.errors import did_you_mean


def day_of_week(local: Array) -> Array:
    """0 is Monday. Here and below, `local` is microseconds since 1970 on the local clock."""
    return (local // DAY + 3) % 7


def month_number(local: Array) -> Array:
    """Months since January 1970."""
    return (local // DAY).view("M8[D]").astype("M8[M]").view(np.int64)


def month_start(number: Array) -> Array:
    return number.view("M8[M]").astype("M8[us]").view(np.int64)


def day_of_month(local: Array) -> Array:
    return (local - month_start(month_number(local))) // DAY + 1


def day_of_year(local: Array) -> Array:
    return (local - month_start(month_number(local) // 12 * 12)) // DAY + 1


def add_months(local: Array, months: int) -> Array:
    """The same day and time some months on, clamped to the end of a shorter month."""
    number = month_number(local)
    moved = month_start(number + months) + local - month_start(number)
    return np.minimum(moved, month_start(number + months + 1) - DAY + local % DAY)


def holiday_dates(place: str, years: range) -> Array:
    """The public holidays of a country (`FR`) or a subdivision (`US-CA`), as sorted days since 1970."""
    import holidays  # Slow to import, and most specs never need it.

    country, _, subdivision = place.upper().partition("-")
    try:
        found = holidays.country_holidays(country, subdiv=subdivision or None, years=years)
    except (NotImplementedError, TypeError):
        known = holidays.list_supported_countries(include_aliases=False)
        places = [f"{country}-{part}" for part in known[country]] if country in known else known
        raise ValueError(f"no holidays are known for '{place}'. {did_you_mean(place, places)}") from None
    return np.array(sorted(found), "M8[D]").view(np.int64)
