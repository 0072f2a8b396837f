"""What the monitor promises of its alerts, in the words of every report that says so."""


def false_alarm_promise(rate: float) -> str:
    """The promise with its conditions, which are those of "The monitor" in docs/methods.md."""
    return (
        f"The chance that a breach or drift alert is ever false is at most {100 * rate:g}%, on three conditions: rates "
        "vary between batches by up to about 2 points; that noise fades quickly, with a correlation from one day to "
        "the next of up to about 0.5; and people who come back are recognised by an id. Other designs miss that "
        "rate: in simulations with larger or longer-lasting noise, up to 88% of runs had a false alert."
    )
