"""Topics as either model gives them, and whether each one's share has moved."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crimetopics.arrays import Bools, Floats, Floats32, Ints
from crimetopics.descriptions.evidence import Evidence, has_moved
from crimetopics.hotspots.hours import shrunk_shares
from crimetopics.incidents.periods import YEAR_DAYS
from crimetopics.models.topic.posterior import Topics
from crimetopics.sampling.joint.observations import Profiles
from crimetopics.summaries.topics import TopicTrend

_DRAWS = 400
# A share is rising or falling only if it has moved by this much of itself. So no direction is given
# if a gap in the record could have moved it by half as much.
_LEAST_CHANGE = 0.1


@dataclass(frozen=True)
class FittedTopics:
    """What a model found in some `Evidence`.

    Attributes:
        memberships: Each incident's chance of each topic, as [incident, K].
        draws: Of the topics' shares of each period, as [S, M, K].
        stability: How well each recurs in other chains, or None if that was not tested.
        linked: False where the model's own test found nothing of a topic linked with place.
    """

    profiles: Profiles
    memberships: Floats32 | Floats
    draws: Floats32 | Floats
    stability: Floats | None
    linked: Bools

    @classmethod
    def from_maps(cls, topics: Topics, evidence: Evidence) -> Self:
        """A forecast's topics, which are maps, with the categories and hours that fall to each.

        It keeps no draws of the shares. Each is taken as a beta with the information that its
        period's incidents hold, which is the less the more the maps are alike.
        """
        shares = topics.proportions[evidence.period]
        chances = shares * topics.maps.T[evidence.cell]
        chances /= chances.sum(axis=1, keepdims=True)
        kinds, hours = chances.T @ evidence.kinds, np.zeros((len(topics.maps), 0))
        if evidence.hours is not None:
            hours = shrunk_shares(chances.T @ evidence.hours, evidence.hours.sum(axis=0))
        views = kinds / kinds.sum(axis=1, keepdims=True).clip(1e-9), hours, hours[:, :0]

        worth = np.ones_like(topics.proportions)
        np.add.at(worth, evidence.period, (chances - shares) ** 2 / (shares * (1 - shares) + 1e-9))
        own, rest = (worth * one + 1e-3 for one in (topics.proportions, 1 - topics.proportions))
        draws = np.random.default_rng(0).beta(own, rest, (_DRAWS, *worth.shape))
        profiles = Profiles(topics.sizes, topics.proportions, topics.maps, *views)
        return cls(profiles, chances, draws, topics.stability, np.ones(len(profiles), bool))

    def trend(self, topic: int, evidence: Evidence) -> TopicTrend | None:
        """Its share of the last year against the year before, or in less data of the two halves."""
        calendar, period, profiles = evidence.data.calendar, evidence.period, self.profiles
        observed = np.flatnonzero(calendar.observed)
        if not (span := min(round(YEAR_DAYS / calendar.unit.days), len(observed) // 2)):
            return None
        spans = observed[-2 * span : -span], observed[-span:]
        weights = np.bincount(period, minlength=len(calendar)) + 1e-9
        before, lately = (
            np.average(self.draws[:, own, topic], axis=1, weights=weights[own]) for own in spans
        )
        lower, upper = np.quantile(lately - before, [0.05, 0.95])
        # The incidents must show the change themselves, with the periods' own shares taken out.
        chances = self.memberships * (profiles.shares / profiles.proportions.clip(1e-12))[period]
        likeness = chances[:, topic] / chances.sum(axis=1)
        moved = has_moved(*(likeness[np.isin(period, own)] for own in spans))
        sure = (
            min(moved * lower, moved * upper) > 0
            and abs(lately.mean() / before.mean() - 1) > _LEAST_CHANGE
            and self._unreported(topic, evidence, *spans) < _LEAST_CHANGE / 2
        )
        return {
            "periods": span,
            "before": float(before.mean()),
            "lately": float(lately.mean()),
            "change_lower_90": float(lower),
            "change_upper_90": float(upper),
            "direction": ("rising" if moved > 0 else "falling") if sure else None,
        }

    def _unreported(self, topic: int, evidence: Evidence, before: Ints, lately: Ints) -> float:
        """How much of its share the gaps of districts and categories may have given or taken."""
        data, total = evidence.data, 0.0
        for gap in (gap for gap in data.gaps if gap.is_partial):
            lost, own = gap.lost(data.calendar), 1.0
            if gap.places is None:
                own = self.profiles.categories[topic] @ np.isin(evidence.categories, gap.categories)
            total += abs(lost[lately].mean() - lost[before].mean()) * max(own, gap.share)
        return total
