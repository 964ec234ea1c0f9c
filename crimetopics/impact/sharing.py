"""What a shareable result's summary publishes. A key that is not listed here is withheld."""

from typing import Any, cast

from crimetopics.errors import read_notices, shareable_notices, warning_lists
from crimetopics.forecast.sharing.disclosure import shareable_account
from crimetopics.impact.verdict import verdict
from crimetopics.summaries.impact import Effect, Effects, ImpactSummary
from crimetopics.summaries.shared import LEAST_SHOWN, only, rounded

_SHARED = (
    *("kind", "version", "seed", "data_start", "data_end", "start", "last_start", "end", "places"),
    *("controls", "method", "spillover", "job_digest"),
)
_SHARED_SETTINGS = (
    *("category", "hours", "days", "weights", "since", "until", "start", "start_column", "ring"),
    *("buffer", "period"),
)
# Shares are shared in steps of this, since their last digits would give a count back.
_STEP = 0.05


def shareable_summary(summary: ImpactSummary, rare: list[str]) -> ImpactSummary:
    """What is safe of a summary, given its rare categories."""

    def each(effects: Effects, *, harm: bool = False) -> Effects:
        zones = cast(dict[str, Effect], only(effects, ("treated", "nearby", "net")))
        return cast(Effects, {zone: _rounded(one, harm) for zone, one in zones.items()})

    def coarse(shares: Any) -> dict[str, float]:
        return {
            key: _in_steps(one) if isinstance(one, float) else one for key, one in shares.items()
        }

    effects, account = each(summary), shareable_account(summary, _SHARED_SETTINGS, rare)
    hidden, p_value = effects["treated"]["change"] is None, summary["p_value"]
    del account["settings"]["areas"]
    account["settings"]["places"] = "the places"
    account["settings"]["controls"] = summary["settings"]["controls"] and "the controls"
    shared = {
        **only(summary, _SHARED),
        "verdict": verdict(effects),
        **effects,
        "harm": None if hidden or not summary["harm"] else each(summary["harm"], harm=True),
        "p_value": None if hidden or p_value is None else float(f"{p_value:.1g}"),
        "fitted_shares": None,
        "checks": [
            only(row, ("method", "zone", "start", "end")) | _rounded(row, harm=False)
            for row in summary["checks"]
        ],
        "fit_before": None if hidden else coarse(summary["fit_before"]),
        "placebos_in_place": None if hidden else coarse(summary["placebos_in_place"]),
        **warning_lists(shareable_notices(read_notices(summary))),
        **account,
    }
    return cast(ImpactSummary, shared)


def _rounded(effect: Effect, harm: bool) -> Effect:
    """Every figure follows from rounded counts, so that none gives an exact one back."""
    blank = cast(Effect, dict.fromkeys(Effect.__annotations__) | {"finding": effect["finding"]})
    if harm:
        # One grave offence would show in a sum of weights.
        share = effect["relative_change"]
        return blank | {"relative_change": None if share is None else _in_steps(share)}
    observed, expected = rounded(effect["observed"]), rounded(effect["expected"])
    if observed is None or expected is None:
        return blank | {"observed": observed, "expected": expected}
    exact = cast(dict[str, float], effect)
    least, most = (
        LEAST_SHOWN * round((exact["observed"] - exact[f"change_{end}_90"]) / LEAST_SHOWN)
        for end in ("upper", "lower")
    )
    return blank | {
        "observed": observed,
        "expected": expected,
        "change": observed - expected,
        "change_lower_90": observed - most,
        "change_upper_90": observed - least,
        "relative_change": observed / expected - 1 if expected > 0 else None,
    }


def _in_steps(share: float) -> float:
    return round(_STEP * round(share / _STEP), 2)
