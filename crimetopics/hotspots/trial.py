"""Randomised trials: hotspots that lie apart, paired by expected count, and assigned at random."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.special import stdtrit

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import shapes_in
from crimetopics.errors import InputError, Notice
from crimetopics.hotspots.tables import HotspotTables
from crimetopics.incidents.periods import YEAR_DAYS
from crimetopics.settings.analyses import RING
from crimetopics.summaries.forecast import DetectableRow, ForecastSummary, TrialAccount
from crimetopics.warning_codes import Code

ARM, PAIR, TREATED, CONTROL = "arm", "pair", "treated", "control"
# With fewer, no assignment is as rare as one in twenty.
LEAST_PAIRS = 5
# In metres: so far apart, the hotspots' rings do not overlap.
APART = 2 * RING

_ROUNDS = 15
_WEEKS, _POWER, _TAIL = (4, 8, 13, 26, 52), 0.8, 0.05
# A hotspot's count has the variance dispersion · mean + drift · mean². The drift is learnt from the
# last quarters, in which the usual one counts as much as so many of a hotspot's quarters.
_DISPERSION, _USUAL_DRIFT, _USUAL_WEIGHT, _QUARTERS = 1.2, 0.02, 20, 8
# Hotspots are chosen partly for their past swings. In replays, about this share of them went on.
_LASTING = 0.5


@dataclass(frozen=True)
class TrialDesign:
    """The share of the hotspots to hold back, and those of any trial that goes on."""

    control_share: float
    earlier: gpd.GeoDataFrame | None = None
    account: TrialAccount | None = None

    @classmethod
    def from_settings(
        cls,
        share: float | None,
        top: int | None,
        previous: tuple[ForecastSummary, gpd.GeoDataFrame] | None,
    ) -> Self | None:
        """A previous run's trial goes on, unless the share is 0."""
        if share == 0:
            return None
        if previous is not None and (account := previous[0].get("trial")):
            usual = account["control_share"], previous[0]["settings"]["top"]
            if (share or usual[0], top) != usual:
                raise InputError(
                    f"the previous run is a trial with --top {usual[1]} and --control-share "
                    f"{usual[0]:g}, and a trial keeps its hotspots. Give the same, or end the "
                    "trial with --control-share 0."
                )
            return cls(usual[0], previous[1], account)
        if share is not None and top is None:
            raise InputError("--control-share holds back some of the --top. Give that too.")
        return None if share is None else cls(share)


@dataclass(frozen=True)
class Trial:
    """The `tables` of both arms, with each district's treated hotspots before its controls."""

    tables: HotspotTables
    treated: Bools
    pair: Ints
    account: TrialAccount
    usual: HotspotTables

    @classmethod
    def from_design(
        cls, design: TrialDesign, usual: HotspotTables, window: pd.PeriodIndex, seed: int
    ) -> Self:
        """Choose and assign the hotspots in place of the `usual` ones, or find them again."""
        pieces, earlier = usual.pieces, design.earlier
        groups = _apart(usual) if earlier is None else _found_again(earlier, usual)
        sums, district = pieces.totals(groups), pieces.district[[group[0] for group in groups]]
        if earlier is None:
            expected = usual.prediction.expected @ sums
            pair, treated = _assign(expected, design.control_share, np.random.default_rng(seed))
        else:
            pair, treated = earlier[PAIR].to_numpy(np.int64), (earlier[ARM] == TREATED).to_numpy()
        order = np.lexsort((-usual.prediction.ranked @ sums, ~treated, district))
        tables = replace(usual, chosen=[groups[index] for index in order])
        pair, treated = pair[order], treated[order]
        account: TrialAccount = design.account or {
            "start": f"{window[0].start_time:%Y-%m-%d}",
            "seed": seed,
            "control_share": design.control_share,
            "treated": int(treated.sum()),
            "controls": int((~treated).sum()),
            "pairs": int(pair.max()),
            "apart_m": APART,
            "detectable": _detectable(tables, treated, pair, window),
        }
        return cls(tables, treated, pair, account, usual)

    @property
    def patrolled(self) -> HotspotTables:
        """The tables of the treated arm alone."""
        groups = self.tables.groups
        return replace(self.tables, chosen=[groups[at] for at in np.flatnonzero(self.treated)])

    def notices(self) -> Iterator[Notice]:
        """Those of the budget, and of a trial that is smaller than it or too small to tell."""
        yield from self.usual.notices()
        if (found := len(self.pair)) < len(self.usual.groups):
            yield Notice(
                Code.FEW_PATROL_AREAS,
                f"only {found} hotspots can lie {APART:g} m apart, as they must in a trial. "
                "Lower --patrol-size to fit more.",
            )
        if self.account["pairs"] < LEAST_PAIRS:
            yield Notice(
                Code.SMALL_TRIAL,
                f"a trial needs {LEAST_PAIRS} pairs for its assignment to show anything, and this "
                f"one has {self.account['pairs']}. Raise --top before it begins.",
            )

    def with_arms(self, hotspots: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        """The table of both arms, with each one's arm and pair after its id."""
        table = hotspots.copy()
        table.insert(2, ARM, np.where(self.treated, TREATED, CONTROL))
        table.insert(3, PAIR, self.pair)
        return table


def check_not_a_trial(is_trial: bool) -> None:
    """Refuse to share a trial's forecast."""
    if is_trial:
        raise InputError(
            "a trial cannot be made shareable, since that chooses the hotspots again and would "
            "flag its controls. Leave out --shareable. Its result, from `impact`, can be shared."
        )


def randomise(pair: Ints, treated: Bools, draws: int, rng: np.random.Generator) -> Bools:
    """[draw, hotspot]: the same arms, shuffled within each pair."""
    assignments = np.empty((draws, len(pair)), bool)
    for members in pd.Series(pair).groupby(pair).indices.values():
        assignments[:, members] = rng.permuted(np.tile(treated[members], (draws, 1)), axis=1)
    return assignments


def _assign(expected: Floats, share: float, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """Each hotspot's pair and arm. If the arms differ in size, a pair has more of the larger."""
    if (size := len(expected)) < 2:
        raise InputError(
            f"a trial needs two or more hotspots that lie {APART:g} m apart, and there is one. "
            "Raise --top, or lower --patrol-size."
        )
    controls = int(np.clip(round(share * size), 1, size - 1))
    pairs, order = min(controls, size - controls), np.argsort(-expected, kind="stable")
    pair = np.empty(size, np.int64)
    # The larger groups take the quieter hotspots, which differ least.
    pair[order] = pairs - np.arange(size)[::-1] * pairs // size
    smaller_arm = randomise(pair, ~pd.Series(pair).duplicated().to_numpy(), 1, rng)[0]
    return pair, smaller_arm ^ (controls == pairs)


def _apart(usual: HotspotTables) -> list[Ints]:
    """As many hotspots as usual, from the best down, each far enough from those before it."""
    pieces, support, candidates = usual.pieces, usual.support, usual.groups
    values, tree = usual.prediction.ranked.copy(), shapely.STRtree(pieces.parts.geometry)
    # Each district keeps its own number, unless they share one by need.
    budget_of = np.arange(len(usual.served)) * (not pieces.budget.settings.by_need)
    budget = budget_of[pieces.district]
    wanted = np.bincount(budget[[group[0] for group in candidates]], minlength=len(budget_of))
    kept, barred = list[Ints](), np.zeros(len(pieces.cell), bool)
    for _ in range(_ROUNDS):
        before, spread = len(kept), pieces.spread(values)
        for group in sorted(candidates, key=lambda group: -spread[group].sum()):
            if wanted[budget[group[0]]] and not barred[group].any():
                kept.append(group)
                wanted[budget[group[0]]] -= 1
                barred[tree.query(pieces.shapes([group])[0], "dwithin", APART)] = True
            elif wanted[budget[group[0]]] and len(kept) == before:
                # It takes in barred cells though they are worth nothing, and would be found again.
                values[pieces.cell[group]] = 0
        if not wanted.any():
            break
        values[pieces.cell[barred]] = 0
        served = usual.served & (wanted[budget_of] > 0)
        candidates = pieces.spend(values, support._replace(served=served), quick=False)
    return kept


def _found_again(earlier: gpd.GeoDataFrame, usual: HotspotTables) -> list[Ints]:
    """The pieces of each of an earlier run's hotspots."""
    parts = usual.pieces.parts
    assert parts.crs is not None
    shapes, size_of = shapes_in(earlier, parts.crs), parts.measure.size_of
    middles = shapely.get_coordinates(shapely.point_on_surface(parts.geometry))
    if parts.measure.dimension == 1:
        middles = parts.centres
    owner, piece = shapely.STRtree(shapely.points(middles)).query(shapes, "dwithin", 0.01)
    if not np.allclose(np.bincount(owner, parts.size[piece], len(shapes)), size_of(shapes), 0.01):
        raise InputError(
            "the previous run is a trial, whose hotspots do not fit these cells and districts. Go "
            "on with `crimetopics update`, or end the trial with --control-share 0."
        )
    return [np.sort(piece[owner == index]) for index in range(len(shapes))]


def _detectable(
    tables: HotspotTables, treated: Bools, pair: Ints, window: pd.PeriodIndex
) -> list[DetectableRow]:
    """For each length of trial, the least reduction that it would show four times in five."""
    days = ((window[-1] + 1).start_time - window[0].start_time).days
    weekly = tables.prediction.expected @ tables.pieces.totals(tables.groups) * 7 / days
    reductions, drift, rows = np.arange(1, 100) / 100, _drift(tables), list[DetectableRow]()
    for weeks in _WEEKS:
        means = weeks * weekly * (1 - np.outer(reductions, treated))
        scale = np.where(treated, 1, weekly[treated].sum() / weekly[~treated].sum())
        variances = scale**2 * means * (_DISPERSION + drift * means)
        by_pair = variances @ np.equal.outer(pair, np.unique(pair))
        # Satterthwaite's degrees of freedom, which are few if a few pairs have most incidents.
        freedom = by_pair.sum(axis=1) ** 2 / (by_pair**2).sum(axis=1)
        needed = stdtrit(freedom, 1 - _TAIL) + stdtrit(freedom, _POWER)
        expected = weeks * weekly[treated].sum()
        shown = reductions[reductions * expected >= needed * np.sqrt(by_pair.sum(axis=1))]
        reduction = float(shown[0]) if len(shown) and pair.max() >= LEAST_PAIRS else None
        rows.append({"weeks": weeks, "expected": float(expected), "reduction": reduction})
    return rows


def _drift(tables: HotspotTables) -> float:
    """How far the hotspots' shares in each past quarter were from those of the year before it."""
    data = tables.data
    counts = (data.target @ data.cells.apportion_in(tables.shapes, data.places)).toarray()
    length = max(round(YEAR_DAYS / 4 / data.calendar.unit.days), 1)
    excess = weight = seen = 0.0
    for start in range(len(counts) - length, length - 1, -length)[:_QUARTERS]:
        now, past = counts[start : start + length].sum(axis=0), counts[:start][-4 * length :].sum(0)
        if now.any() and past.any():
            ratio = now.sum() / past.sum()
            excess += ((now - ratio * past) ** 2 - _DISPERSION * (1 + ratio) * now).sum()
            weight, seen = weight + (now * ratio * past).sum(), seen + len(now)
    learnt = _LASTING * max(excess / (weight or 1), 0)
    return (seen * learnt + _USUAL_WEIGHT * _USUAL_DRIFT) / (seen + _USUAL_WEIGHT)
