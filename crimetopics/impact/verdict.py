"""An operation's result in words."""

from crimetopics.impact.effects import FALL, RISE, TOO_FEW
from crimetopics.summaries.impact import Effect, Effects

DISPLACEMENT, DIFFUSION, NEITHER = "displacement", "diffusion", "unclear"


def spillover(effects: Effects) -> str:
    """Whether incidents clearly rose or fell around the treated places."""
    return {RISE: DISPLACEMENT, FALL: DIFFUSION}.get(effects["nearby"]["finding"], NEITHER)


def verdict(effects: Effects) -> str:
    """The result in one sentence."""
    treated, nearby = effects["treated"], effects["nearby"]
    finding, change, share = treated["finding"], treated["change"], treated["relative_change"]
    if change is None:
        opening = f"Incidents {'fell' if finding == FALL else 'rose'} in the treated places"
        opening = opening if finding in (FALL, RISE) else "Too few incidents to tell"
    elif finding in (FALL, RISE):
        size = "" if share is None else f", a {finding} of {abs(share):.0%}"
        opening = f"The treated places had about {_more(change)} than expected"
        opening += f" (likely {_range(treated)}){size}"
    else:
        opening = "Too few incidents to tell" if finding == TOO_FEW else "No clear change"
        opening += (
            f": the treated places had {treated['observed']:,} against {treated['expected']:,.0f} "
            f"expected, which could mean anything from {_range(treated)}"
        )
    if nearby["finding"] not in (FALL, RISE):
        return opening + ", with no clear sign that crime moved nearby" * (finding == FALL) + "."
    amount = "a clear change" if nearby["change"] is None else f"about {_more(nearby['change'])}"
    if finding != FALL:
        return f"{opening}, and the ring around them had {amount} than expected."
    if nearby["finding"] == FALL:
        return f"{opening}, and the benefit spread, with {amount} nearby."
    return f"{opening}, but crime seems to have moved, with {amount} nearby."


def _more(change: float, noun: str = " incident") -> str:
    size = round(abs(change))
    return f"{size:,} {'more' if change > 0 else 'fewer'}{noun}{'s' * bool(noun and size != 1)}"


def _range(effect: Effect) -> str:
    lower, upper = effect["change_lower_90"] or 0, effect["change_upper_90"] or 0
    if lower * upper <= 0:
        return " to ".join(_more(end, "") if round(end) else "no change" for end in (lower, upper))
    least, most = sorted([lower, upper], key=abs)
    return f"{abs(least):,.0f} to {_more(most, '')}"
