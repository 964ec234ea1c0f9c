"""Turn lines as they were drawn into segments that run from junction to junction.

The work is done on straight edges, whose ends are rounded so that equal points are one node.
`shapely.node` would lose the names and join bridges to what they cross.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.geometry import distinct_rows

# All in metres. Lines that come within a gap of each other were meant to meet.
_GAP = 3.0
# Parallel lines of one name, up to so far apart, are the carriageways of one street.
_CARRIAGEWAYS = 30.0
# A shorter dead end is an overshoot or a driveway. A longer segment is cut into equal parts.
_STUB, _LONGEST = 20.0, 120.0
# A line doubles another if this share of its length does, with at most this sine between them.
_DOUBLED, _PARALLEL = 0.8, 0.4
# Of two carriageways, the one on this side stays. Few streets run along so odd a bearing.
_KEPT_SIDE = np.array([0.39, 0.92])
_SPACING, _DECIMALS = 20.0, 2


def segments_of(lines: Geometries, names: Ints, levels: Ints) -> tuple[Geometries, Ints]:
    """The segments, and each one's name, given each line's name as a code (or −1) and its level.

    Where lines overlap, the earlier one stays. Lines on different levels cross without meeting.
    """
    points, line = shapely.get_coordinates(lines, return_index=True)
    within = np.diff(line) == 0
    ends = np.stack([points[:-1], points[1:]], axis=1)[within]
    edges = _Edges.distinct(ends, line[1:][within], names, levels)
    edges = _apart_by_level(_cut_at_crossings(edges))
    edges = _with_close_junctions_merged(_attached(edges, edges.loose, _GAP))
    edges = _without_stubs(_with_close_junctions_merged(_undoubled(edges)))
    if not len(edges.line):
        return lines[:0], names[:0]

    order = np.argsort(edges.chain, kind="stable")
    straight = shapely.linestrings(edges.ends[order])
    chains = shapely.multilinestrings(straight, indices=edges.chain[order])
    merged, chain = shapely.get_parts(shapely.line_merge(chains), return_index=True)
    # A chain has the name that most of it has, so the longest comes last and stays.
    lengths = pd.Series(edges.length).groupby([edges.chain, names[edges.line]]).sum().sort_values()
    votes, name = lengths.index.to_frame().to_numpy(), np.full(len(chains), -1)
    name[votes[votes[:, 1] >= 0, 0]] = votes[votes[:, 1] >= 0, 1]
    segments, owner = _capped(shapely.normalize(merged))
    return segments, name[chain[owner]]


@dataclass(frozen=True)
class _Edges:
    """Straight edges ends[n, 2, 2], each of one `line`. `names` and `levels` are the lines'."""

    ends: Floats
    line: Ints
    names: Ints
    levels: Ints

    @classmethod
    def distinct(cls, ends: Floats, line: Ints, names: Ints, levels: Ints) -> Self:
        """Each edge once, as that of the earliest line, and none without length."""
        order = np.argsort(line, kind="stable")
        ends, line = ends[order].round(_DECIMALS), line[order]
        low, high = np.sort(_nodes(ends)).T
        kept = (low != high) & ~pd.Index(low * 2 * len(ends) + high).duplicated()
        return cls(ends[kept], line[kept], names, levels)

    def changed(self, ends: Floats, line: Ints) -> Self:
        return self.distinct(ends, line, self.names, self.levels)

    def only(self, kept: Bools) -> Self:
        return type(self)(self.ends[kept], self.line[kept], self.names, self.levels)

    def cut(self, edge: Ints, at: Floats) -> Self:
        """With a node at each of the points at[m, 2], which lie on these edges."""
        own = np.arange(len(self.line))
        edge, points = np.concatenate([own, edge, own]), np.vstack([self.start, at, self.end])
        order = np.lexsort((np.hypot(*(points - self.start[edge]).T), edge))
        edge, points = edge[order], points[order]
        within = np.diff(edge) == 0
        ends = np.stack([points[:-1], points[1:]], axis=1)[within]
        return self.changed(ends, self.line[edge[1:][within]])

    def foot(self, edge: Ints, points: Floats) -> Floats:
        """How far along each edge a point lies, where 0 is its start and 1 its end."""
        along = ((points - self.start[edge]) * self.step[edge]).sum(axis=1)
        return np.asarray(along / self.length[edge] ** 2)

    def at(self, edge: Ints, along: Floats) -> Floats:
        return np.asarray(self.start[edge] + along[:, None] * self.step[edge])

    @property
    def start(self) -> Floats:
        return self.ends[:, 0]

    @property
    def end(self) -> Floats:
        return self.ends[:, 1]

    @cached_property
    def step(self) -> Floats:
        return self.end - self.start

    @cached_property
    def length(self) -> Floats:
        return np.asarray(np.hypot(*self.step.T))

    @cached_property
    def samples(self) -> tuple[Ints, KDTree]:
        """Points evenly along the edges, by which near ones are found, and each point's edge."""
        parts = np.ceil(self.length / _SPACING).astype(np.int64)
        edge, nth = _enumerated(parts)
        return edge, KDTree(self.at(edge, (nth + 0.5) / parts[edge]), balanced_tree=False)

    @cached_property
    def node(self) -> Ints:
        """The node at each end. Like `degree` and `loose`, it has the shape [n, 2]."""
        return _nodes(self.ends)

    @cached_property
    def degree(self) -> Ints:
        return np.asarray(np.bincount(self.node.ravel())[self.node])

    @property
    def loose(self) -> Bools:
        return np.asarray(self.degree == 1)

    @cached_property
    def chain(self) -> Ints:
        """Each edge's run from one junction, or lasting change of name, to the next."""
        edge = np.nonzero(self.degree == 2)[0]
        pairs = edge[np.argsort(self.node[self.degree == 2], kind="stable")].reshape(-1, 2)
        one, other = self.names[self.line[pairs]].T
        alike = (one == other) | (one < 0) | (other < 0)
        run = _groups(pairs[alike], len(self.line))
        short = (np.bincount(run, self.length)[run[pairs]] < _STUB).any(axis=1)
        return _groups(pairs[alike | short], len(self.line))

    def by_chain(self, values: Floats | Ints) -> Floats:
        """For each edge, the sum of the values over its chain."""
        return np.asarray(np.bincount(self.chain, values)[self.chain])


def _nodes(ends: Floats) -> Ints:
    """The same number for the same point."""
    return pd.factorize((ends + 0.0).view(complex).ravel())[0].astype(np.int64).reshape(-1, 2)


def _groups(pairs: Ints, size: int) -> Ints:
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _cross(one: Floats, other: Floats) -> Floats:
    return one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0]


def _cut_at_crossings(edges: _Edges) -> _Edges:
    own, tree = edges.samples
    one, other = own[tree.query_pairs(_SPACING + _GAP, output_type="ndarray")].T
    level, turn = edges.levels[edges.line], _cross(edges.step[one], edges.step[other])
    # Two copies of one line weave across each other at a slight angle.
    askew = np.abs(turn) > 0.05 * edges.length[one] * edges.length[other]
    kept = (one < other) & (level[one] == level[other]) & askew
    one, other, turn = one[kept], other[kept], turn[kept]
    apart = edges.start[other] - edges.start[one]
    along = np.array([_cross(apart, edges.step[other]), _cross(apart, edges.step[one])]) / turn
    meet = (np.abs(along - 0.5) <= 0.5 + 1e-9).all(axis=0)
    points = edges.at(one[meet], along[0, meet]).round(_DECIMALS)
    return edges.cut(np.append(one[meet], other[meet]), np.vstack([points, points]))


def _apart_by_level(edges: _Edges) -> _Edges:
    """Some files put a node where a bridge crosses a street. Both go on, so it is no junction."""
    level = np.repeat(edges.levels[edges.line], 2)
    arms = pd.DataFrame({"node": edges.node.ravel(), "level": level}).groupby(["node", "level"])
    goes_on = arms["level"].transform("size").to_numpy() >= 2
    lowest = pd.Series(level).where(goes_on).groupby(edges.node.ravel()).transform("min")
    rise = np.where(goes_on, level - lowest, 0).reshape(-1, 2, 1)
    return edges.changed(edges.ends + rise * 10.0**-_DECIMALS, edges.line)


def _attached(edges: _Edges, loose: Bools, reach: float) -> _Edges:
    """Extend some ends[n, 2] to the nearest other chain within reach."""
    own, points = np.nonzero(loose)[0], edges.ends[loose]
    sampled, tree = edges.samples
    near = KDTree(points).sparse_distance_matrix(tree, reach + _SPACING / 2, output_type="ndarray")
    end, edge = near["i"], sampled[near["j"]]
    feet = edges.at(edge, edges.foot(edge, points[end]).clip(0, 1)).round(_DECIMALS)
    apart = np.hypot(*(feet - points[end]).T)
    usable = np.flatnonzero((apart <= reach) & (edges.chain[edge] != edges.chain[own[end]]))
    order = usable[np.lexsort((edge[usable], apart[usable]))]
    nearest = order[np.unique(end[order], return_index=True)[1]]
    cut, links = edges.cut(edge[nearest], feet[nearest]), np.stack([points[end], feet], axis=1)
    lines = np.append(cut.line, edges.line[own[end[nearest]]])
    return edges.changed(np.vstack([cut.ends, links[nearest]]), lines)


def _with_close_junctions_merged(edges: _Edges) -> _Edges:
    meeting, ends = edges.degree > 2, edges.ends.copy()
    junctions, junction = distinct_rows(ends[meeting])
    group = _groups(KDTree(junctions).query_pairs(_GAP, output_type="ndarray"), len(junctions))
    ends[meeting] = junctions[np.unique(group, return_index=True)[1][group[junction]]]
    return edges.changed(ends, edges.line)


def _without_stubs(edges: _Edges) -> _Edges:
    """Without short dead ends, and the tiny loops that merged junctions leave."""
    nodes = pd.Series(edges.node.ravel()).groupby(np.repeat(edges.chain, 2)).nunique().to_numpy()
    loop = (nodes == np.bincount(edges.chain))[edges.chain]
    dead_end = edges.by_chain(edges.loose.sum(axis=1)) > 0
    return edges.only(~(dead_end | loop) | (edges.by_chain(edges.length) >= _STUB))


def _undoubled(edges: _Edges) -> _Edges:
    """Keep one line of each street that is drawn twice, and lead its side streets to that one."""
    own, tree = edges.samples
    pairs = tree.query_pairs(np.hypot(_CARRIAGEWAYS, _SPACING / 2), output_type="ndarray")
    pairs = pairs[np.not_equal(*edges.chain[own[pairs]].T)]
    heading, name = edges.step / edges.length[:, None], edges.names[edges.line]
    pairs = pairs[np.abs(_cross(*heading[own[pairs.T]])) <= _PARALLEL]
    sample, other = pairs.ravel(), own[pairs[:, ::-1].ravel()]
    edge, points = own[sample], tree.data[sample]

    along = edges.foot(other, points)
    offset = edges.at(other, along) - points
    apart = np.hypot(*offset.T)
    copy = (apart <= _GAP) & (edges.line[other] < edges.line[edge])
    twin = (apart > _GAP) & (apart <= _CARRIAGEWAYS) & (offset @ _KEPT_SIDE > 0)
    twin &= (name[edge] >= 0) & (name[edge] == name[other])
    found = (np.abs(along - 0.5) <= 0.5) & (copy | twin)
    doubled = np.bincount(own[np.unique(sample[found])], minlength=len(name)) / np.bincount(own)
    # However long a chain is, little of it may be lost with it.
    single = edges.by_chain((1 - doubled) * edges.length)
    dropped = single <= np.minimum((1 - _DOUBLED) * edges.by_chain(edges.length), _LONGEST)

    def cut_off(kept: _Edges) -> Bools:
        met = kept.loose
        met[met] = np.isin(kept.ends[met].view(complex), edges.ends[dropped].view(complex))[:, 0]
        return met

    kept = edges.only(~dropped)
    # What only crossed from one carriageway to the other now leads nowhere.
    crossing = kept.by_chain(cut_off(kept).sum(axis=1)) > 0
    kept = kept.only(~crossing | (kept.by_chain(kept.length) > _CARRIAGEWAYS))
    return _attached(kept, cut_off(kept), 2 * _CARRIAGEWAYS)


def _enumerated(counts: Ints) -> tuple[Ints, Ints]:
    """For so many parts of each item, each part's item and its number within that."""
    item = np.repeat(np.arange(len(counts)), counts)
    return item, np.arange(len(item)) - (np.cumsum(counts) - counts)[item]


def _capped(lines: Geometries) -> tuple[Geometries, Ints]:
    """Equal parts of the long lines, and of loops, whose ends would be one junction."""
    lengths = shapely.length(lines)
    parts = np.maximum(np.ceil(lengths / _LONGEST), 1 + shapely.is_closed(lines)).astype(np.int64)
    owner, nth = _enumerated(parts)
    cuts = shapely.line_interpolate_point(lines[owner], nth / parts[owner], normalized=True)
    starts = shapely.get_coordinates(cuts).round(_DECIMALS)
    # A bridge and the street below it may both be cut where they cross, which must not join them.
    starts[(nth > 0) & pd.DataFrame(starts).duplicated().to_numpy()] += 10.0**-_DECIMALS
    ends = np.roll(starts, -1, axis=0)
    ends[np.cumsum(parts) - 1] = shapely.get_coordinates(shapely.get_point(lines, -1))
    points, line = shapely.get_coordinates(lines, return_index=True)
    walked = np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T) * (np.diff(line) == 0)))
    along = (walked - walked[np.searchsorted(line, line)]) / lengths[line] * parts[line]
    part = (np.cumsum(parts) - parts)[line] + np.minimum(along.astype(np.int64), parts[line] - 1)
    part = np.concatenate([np.arange(len(owner)), part, np.arange(len(owner))])
    order = np.argsort(part, kind="stable")
    pieces = shapely.linestrings(np.vstack([starts, points, ends])[order], indices=part[order])
    return shapely.remove_repeated_points(pieces), owner
