"""Find the points that stand in for an unknown place, such as a geocoder's default point.

Size alone proves nothing, since a shop or a hospital can be as busy. A placeholder towers over
the places around it, and its addresses or its categories show that it gathers the whole area.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import Notice
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.filters import at_points
from crimetopics.incidents.parsing.coordinates import says_nothing, says_unknown
from crimetopics.summaries.shared import Placeholder
from crimetopics.warning_codes import Code

# Only so many of the busiest places, and of the commonest categories, are examined.
_EXAMINED, _CATEGORIES = 2_000, 500
# Coordinates that agree to so many decimals differ only by the rounding of a computer.
_DECIMALS = 9
# A pile has this many incidents, and so many times those of most of the nearest places.
_PILE, _PILE_RATIO, _NEIGHBOURS = 10, 5, 12
# A spike has this many incidents, and so many times those of its rival, some ranks further down.
_SPIKE, _SPIKE_RATIO, _RIVAL = 20, 8, 4
# A spike that cannot be judged is mentioned if it has this share of all incidents.
_NOTABLE_SHARE = 0.005
# A mix is like the area's if, beyond chance, no more than this share would have to change category.
_MIX_TOLERANCE = 0.15
# A mix can be judged if this many incidents, and this share, should lie outside the top category.
_MINORITY, _MINORITY_SHARE = 6, 0.1
# Addresses are many if two of the point's incidents agree no more often than one time in this.
_MANY_ADDRESSES = 6
# A word names the locality if this share of the point's incidents have it, at such odds.
_LOCAL_SHARE, _LOCAL_ODDS = 0.1, 4
_SAMPLED_ADDRESSES = 2_000
# Points stand for precincts if so many or more hold this share of the rows, with so many rows each
# on average, and none holds more than this share.
_PRECINCTS, _PRECINCTS_SHARE, _PRECINCT_ROWS, _LARGEST_PRECINCT = 4, 0.9, 5, 2 / 3
# In metres: a precinct is at least this wide, and all of them together at least that.
_PRECINCT_WIDTH, _TOWN_WIDTH = 500, 2_000

_WORD = re.compile(r"\w+")
_REASONS = {
    "placeholder_address": "no real address",
    "many_addresses": "addresses from all over the area",
    "mix_of_categories": "the whole area's mix of categories",
}
_NAMED = 3


@dataclass(frozen=True)
class Placeholders:
    """The placeholder `points`, and the `doubtful` spikes that the data cannot judge."""

    points: list[Placeholder]
    doubtful: list[Placeholder]

    @classmethod
    def from_table(cls, table: pd.DataFrame, keep: Iterable[Sequence[float]] | None = None) -> Self:
        """Examine the located rows of all categories. No point to `keep` is singled out."""
        places = _BusiestPlaces(table)
        piles = places.piles()
        piles &= ~at_points(places.degrees[:, 0], places.degrees[:, 1], np.array([*(keep or ())]))
        if not piles.any():
            return cls([], [])
        reasons = np.full(len(piles), "", object)
        like_area, judged = places.mixes()
        reasons[piles & judged & _spikes(places.sizes, like_area)] = "mix_of_categories"
        if "street" in table:
            addresses = _Addresses(table["street"], places)
            reasons[addresses.scattered(piles)] = "many_addresses"
            reasons[addresses.absent(piles, like_area)] = "placeholder_address"
        found = reasons != ""
        held = places.sizes[found].sum()
        if found.sum() >= _PRECINCTS and held >= _PRECINCTS_SHARE * places.total:
            # These are no fallback: the data is located by precinct, and suits such cells.
            return cls([], [])
        notable = places.sizes >= _NOTABLE_SHARE * places.total
        doubtful = piles & notable & ~judged & _spikes(places.sizes, like_area & ~found)
        return cls(
            [places.point(at, reasons[at]) for at in np.flatnonzero(found)],
            [places.point(at, "size") for at in np.flatnonzero(doubtful)],
        )

    def cautions(self) -> Iterator[Notice]:
        """A line on what was set aside, and one on what might have to be."""
        if self.points:
            yield _set_aside(self.points)
        if self.doubtful:
            incidents, where = _totalled(self.doubtful)
            yield Notice(
                Code.POSSIBLE_PLACEHOLDER,
                f"{incidents} lie at {where}, far more than at any other place, and were kept. "
                "If that is a geocoder's default point or a police station, leave it out with "
                f"--exclude-point={_written(self.doubtful[0])}",
                "many incidents share one location, which may be a geocoder's default point.",
            )


def at_placeholders(table: pd.DataFrame, points: Sequence[Placeholder]) -> Bools:
    """Which rows of any table lie within about a metre of one of the points."""
    degrees = np.array([(point["longitude"], point["latitude"]) for point in points])
    return at_points(table["longitude"].to_numpy(), table["latitude"].to_numpy(), degrees)


def _set_aside(points: Sequence[Placeholder]) -> Notice:
    """What became of the incidents at one or more placeholders, and how to overrule it."""
    incidents, where = _totalled(points)
    signs = " or ".join(dict.fromkeys(_REASONS[point["reason"]] for point in points))
    kind, which = ("a placeholder", "it") if len(points) == 1 else ("placeholders", "one")
    return Notice(
        Code.PLACEHOLDER,
        f"{incidents} count as unlocated: they lie at {where}, {kind} with {signs}. "
        f"If {which} is a real place, give --keep-point={_written(points[0])}",
        "incidents at a placeholder, such as a geocoder's default point, count as unlocated.",
    )


def precinct_points(places: Floats, rows: Ints) -> tuple[Floats, float]:
    """The points that each stand for a precinct, busiest first, and their usual distance apart.

    Each of places[n, 2], in metres, has so many `rows`. Most data has no such points: its places
    are seldom repeated, or lie close together as shops and anonymised streets do.
    """
    none, most = (places[:0], 0.0), _PRECINCTS_SHARE * rows.sum()
    if rows[rows > 1].sum() < most or rows.max() > _LARGEST_PRECINCT * rows.sum():
        return none
    order = np.argsort(-rows, kind="stable")
    last = order[np.searchsorted(np.cumsum(rows[order]), most)]
    # A quiet precinct is still one of them.
    main = order[rows[order] >= max(2, rows[last] / 2)]
    if len(main) < _PRECINCTS or rows[main].mean() < _PRECINCT_ROWS:
        return none
    points = places[main]
    close, usual = np.quantile(KDTree(points).query(points, k=[2])[0], [0.25, 0.5])
    wide = close >= max(_PRECINCT_WIDTH, _TOWN_WIDTH / np.sqrt(len(points)))
    return (points, float(usual)) if wide else none


def _totalled(points: Sequence[Placeholder]) -> tuple[str, str]:
    incidents, share = sum(p["incidents"] for p in points), sum(p["share"] for p in points)
    named = " and ".join(map(_written, points[:_NAMED]))
    more = f" and {len(points) - _NAMED} more" if len(points) > _NAMED else ""
    percent = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    return f"{incidents:,} incidents ({percent})", named + more


def _written(point: Placeholder) -> str:
    return f"{point['longitude']:.6f},{point['latitude']:.6f}"


def _spikes(sizes: Floats, among: Bools) -> Bools:
    """Those of the chosen places, busiest first, that lie above a cliff in their sizes.

    Real sites tail off gradually, so each has rivals. Placeholders have only each other.
    """
    ranked = sizes[among]
    rivals = np.append(ranked, np.zeros(_RIVAL))[_RIVAL:]
    cliffs = (rivals > 0) & (ranked >= np.maximum(_SPIKE, _SPIKE_RATIO * rivals))
    return np.asarray(among & (sizes >= ranked[cliffs].min(initial=np.inf)))


class _BusiestPlaces:
    """The busiest places of a table, in falling order of their `sizes`."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table, self._counts = table, table["count"].to_numpy(float)
        pairs = np.column_stack([table["longitude"], table["latitude"]])
        self._all, place = distinct_rows(pairs.round(_DECIMALS, out=pairs))
        self._all_sizes = sizes = np.bincount(place, self._counts).astype(float)
        least = np.partition(sizes, -_EXAMINED)[-_EXAMINED] if len(sizes) > _EXAMINED else 0
        busy = np.flatnonzero((sizes >= least) & (sizes > 0))
        # Ties go by position, so that the order of the rows has no effect.
        busy = busy[np.lexsort((*self._all[busy].T, -sizes[busy]))]
        busy = busy[:_EXAMINED]
        self.degrees = self._all[busy]
        self.sizes, self.total = sizes[busy], float(sizes.sum())
        rank = np.full(len(sizes), -1)
        rank[busy] = np.arange(len(busy))
        self._rank = rank[place]

    def point(self, at: int | np.integer, reason: str) -> Placeholder:
        """One of the places, as it is reported."""
        (x, y), size = self.degrees[at].tolist(), float(self.sizes[at])
        return Placeholder(
            longitude=x, latitude=y, incidents=round(size), share=size / self.total, reason=reason
        )

    def piles(self) -> Bools:
        """Which places tower over those around them. Where all are rounded or snapped, few do."""
        piles = self.sizes >= _PILE
        if len(self._all) <= _RIVAL or not piles.any():
            return np.zeros(len(piles), bool)
        flat = np.array([np.cos(np.radians(np.median(self.degrees[:, 1]))), 1])
        everywhere = self._all * flat
        tree = KDTree(everywhere, balanced_tree=False, compact_nodes=False)
        ranks = list(range(2, min(_NEIGHBOURS + 1, len(everywhere)) + 1))
        around = self._all_sizes[tree.query(self.degrees[piles] * flat, ranks)[1]]
        piles[piles] = self.sizes[piles] >= _PILE_RATIO * np.quantile(around, 0.75, axis=1)
        return piles

    def tabulate(self, column: "pd.Series[str]") -> tuple[sparse.csr_array, Floats]:
        """incidents[place, value] of a categorical, and each value's in all. Blanks come last."""
        width = len(column.cat.categories) + 1
        codes = column.cat.codes.to_numpy().astype(np.int64)
        codes[codes < 0] = width - 1
        rows = np.flatnonzero(self._rank >= 0)
        entries = self._counts[rows], (self._rank[rows], codes[rows])
        here = sparse.csr_array(entries, shape=(len(self.sizes), width))
        here.eliminate_zeros()
        return here, np.bincount(codes, self._counts, width).astype(float)

    def mixes(self) -> tuple[Bools, Bools]:
        """Where the mix of categories may be that of the other places, and where that can show."""
        here, overall = self.tabulate(self._table["category"])
        # The rarest of very many categories are taken as one.
        common = np.argsort(-overall, kind="stable")[:_CATEGORIES]
        counts, sizes = here[:, common].toarray(), self.sizes[:, None]
        counts = np.column_stack([counts, self.sizes - counts.sum(axis=1)])
        overall = np.append(overall[common], self.total - overall[common].sum())
        usual = np.clip((overall - counts) / np.maximum(self.total - sizes, 1), 0, 1)
        distance = np.abs(counts / sizes - usual).sum(axis=1) / 2
        # Half the mean absolute error of a binomial share, whether it is common or rare.
        variance = usual * (1 - usual)
        chance = np.minimum(np.sqrt(variance / (2 * np.pi * sizes)), variance).sum(axis=1)
        # A site with nothing but the top category lies this far from the usual mix.
        minority = 1 - usual.max(axis=1)
        tolerance = np.minimum(_MIX_TOLERANCE * (1 - chance), minority / 3)
        judged = (minority >= _MINORITY_SHARE) & (minority * self.sizes >= _MINORITY)
        return (distance <= chance + tolerance) | ~judged, judged


class _Addresses:
    """What the addresses at the busiest places say of them."""

    def __init__(self, streets: "pd.Series[str]", places: _BusiestPlaces) -> None:
        self._names = np.append(streets.cat.categories.astype(str).to_numpy(object), "")
        self._sizes = places.sizes
        self._here, self._overall = places.tabulate(streets)

    def absent(self, piles: Bools, like_area: Bools) -> Bools:
        """The piles where most addresses say "unknown" or the like, as few do elsewhere."""
        codes = np.flatnonzero(self._here[np.flatnonzero(piles)].sum(axis=0))
        texts = pa.array(self._names[codes], pa.string())
        stated = self._gathered(codes[says_unknown(texts)], piles)
        # A park or a motorway may have no address either, so a blank needs the mix as well.
        spikes = piles & _spikes(self._sizes, like_area)
        return stated | self._gathered(codes[says_nothing(texts)], spikes)

    def _gathered(self, codes: Ints, piles: Bools) -> Bools:
        """The piles made mostly of these addresses, unless real places often have them too."""
        held = self._here[:, codes].sum(axis=1)
        made = piles & (2 * held > self._sizes)
        elsewhere = self._overall[codes].sum() - held[made].sum()
        others = self._overall.sum() - self._sizes[made].sum()
        return np.asarray(made & (elsewhere <= min(2 * held[made].sum(), others / 4)))

    def scattered(self, piles: Bools) -> Bools:
        """The piles with many addresses that name no common street or site.

        Where points stand for wide areas, other busy places have these too, and none counts.
        """
        peers = np.zeros(len(piles), bool)
        peers[np.flatnonzero(~piles)[:_NEIGHBOURS]] = True
        named = self._here[:, :-1]
        many = named.sum(axis=1) ** 2 >= _MANY_ADDRESSES * named.power(2).sum(axis=1)
        scattered = np.asarray((piles | peers) & many & (2 * named.sum(axis=1) > self._sizes))
        for at in np.flatnonzero(scattered):
            row = named[[at]]
            scattered[at] = not self._share_a_locality(row.indices.astype(np.int64), row.data)
        return np.asarray(scattered & piles & (2 * scattered[peers].sum() <= peers.sum()))

    def _share_a_locality(self, codes: Ints, counts: Floats) -> bool:
        """Whether most have a word that is far commoner here, as on a block or in a mall."""
        addresses = self._sample(codes, counts)
        here = self._word_shares(addresses)
        least = max(_LOCAL_SHARE, 3 / counts.sum())
        local = {
            word
            for word, share in here.items()
            for usual in [self._usual.get(word, 0.0)]
            if share >= least and share * (1 - usual) > _LOCAL_ODDS * usual * (1 - share)
        }
        return 2 * sum(not local.isdisjoint(words) for words in addresses) >= len(addresses)

    @cached_property
    def _usual(self) -> dict[str, float]:
        """The share of all addresses that have each word."""
        codes = np.flatnonzero(self._overall[:-1])
        return self._word_shares(self._sample(codes, self._overall[codes]))

    def _sample(self, codes: Ints, counts: Floats) -> list[list[str]]:
        """The words of evenly spaced incidents' addresses, or of all if they are few."""
        size = int(min(np.ceil(counts.sum()), _SAMPLED_ADDRESSES))
        marks = (np.arange(size) + 0.5) * counts.sum() / size
        names = self._names[codes[np.searchsorted(np.cumsum(counts), marks)]]
        return [_WORD.findall(name.casefold()) for name in names]

    @staticmethod
    def _word_shares(addresses: Sequence[list[str]]) -> dict[str, float]:
        uses = Counter(word for words in addresses for word in set(words))
        return {word: count / len(addresses) for word, count in uses.items()}
