"""What the monitor promises, in the words that every report uses."""


def alarm_promise(false_alarm_rate: float) -> str:
    """The chance of a false alarm, with the conditions on which it holds."""
    return (
        f"The chance of a false breach or drift alert is about {100 * false_alarm_rate:g}% or less, if rates vary "
        "between batches by up to about two points, that noise mostly fades within three batches, and people who come "
        "back have an id. Noise that lasts longer raises more."
    )
