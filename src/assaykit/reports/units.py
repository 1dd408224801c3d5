"""Numbers as every report words them. One that is not known is never shown as zero."""

from datetime import UTC, datetime


def percent(rate: float | None) -> str:
    """Never rounded to 0% or 100% unless it is that."""
    return "unknown" if rate is None else f"{min(max(rate, 0.001), 0.999) if 0 < rate < 1 else rate:.1%}"


def span(interval: tuple[float, float] | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else "unknown"


def dollars(amount: float | None) -> str:
    """In cents, and under a dollar with what further digits it has, up to three that count."""
    if amount is None:
        return "unknown"
    if amount >= 1:
        return f"${amount:,.2f}"
    return "$" + f"{float(f'{amount:.3g}'):.12f}".rstrip("0").ljust(4, "0")


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def milliseconds(time: float | None) -> str:
    return "unknown" if time is None else duration(time / 1000)


def p_value(chance: float) -> str:
    return "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
