"""What an adjusted gap is a gap in, as its report and the gate say it."""

from evenhand.data.column_settings import ColumnSettings


def subject(settings: ColumnSettings, outcome: str | None) -> str:
    """The rate or the mean that is compared, as in 'the rate of "priced" being High'."""
    if outcome is not None:
        return f'the mean of "{outcome}"'
    if settings.selected is not None:
        return f'the rate of "{settings.selected}"'
    if settings.decision is None:
        side = "below" if settings.score_direction == "opposite" else "at or above"
        return f'the rate of "{settings.score}" {side} {settings.threshold:g}'
    positive = (settings.positive or {}).get(settings.decision)
    negative = (settings.negative or {}).get(settings.decision)
    if positive:
        return f'the rate of "{settings.decision}" being {" or ".join(positive)}'
    if negative:
        return f'the rate of "{settings.decision}" other than {" or ".join(negative)}'
    return f'the rate of "{settings.decision}"'
