"""Which moves a sweep adds to the paper's steps, and how often."""

from dataclasses import dataclass
from typing import Self

# The walk's long moves read every token, and gain little where periods are full. So they are made
# in every sweep only up to this many tokens a period, and beyond that ever more rarely.
_SPARSE_PERIOD = 50


@dataclass(frozen=True, kw_only=True)
class Moves:
    """Each move is made once in so many sweeps, or never at 0. The defaults leave the paper's."""

    slice_maps: int = 1  # The other sweeps reflect.
    redraw_levels: int = 0
    rescale_maps: int = 0
    draw_effects: int = 0
    shift_trend: int = 0
    redraw_common_path: int = 0
    bridge_walk: int = 0
    rescale_walk: int = 0

    @classmethod
    def quickest(cls, topics: int, tokens_a_period: float) -> Self:
        """About what gives the most effective samples a second."""
        long_moves = 1 + int((tokens_a_period / _SPARSE_PERIOD) ** 2)
        return cls(
            # With several topics, each new assignment stirs the maps too.
            slice_maps=4 if topics == 1 else 8,
            redraw_levels=32,
            rescale_maps=2,
            draw_effects=4,
            shift_trend=4,
            redraw_common_path=1,
            bridge_walk=long_moves,
            rescale_walk=long_moves,
        )
