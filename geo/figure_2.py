"""Figure 2 of Virtanen and Girolami (NeurIPS 2019), under its own protocol, on London public order.

A fifth of the months is held out at random. A held-out month's hotspots are the J cells with the
highest q, where J is the number of cells that its incidents would reach if drawn from q. Area is
counted in cells. Every fifth takes its turn: one alone has too few months for the paper's test.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse, stats

import crimetopics as ct
from crimetopics.sampling import MapModel, MapSampler, Workers
from geo.cases import LONDON_PUBLIC_ORDER
from studies import arguments, report

LAMBDAS = (0, 0.1, 0.2, 0.3, 0.4, 0.5)
RUNS = [(5, lam) for lam in LAMBDAS] + [(k, lam) for k in (4, 6, 7, 8, 9, 10) for lam in (0, 0.3)]
BURN_IN, SAMPLES, THINNING = 2000, 1000, 10
PANELS = {
    "recall": "Recall",
    "precision": "Precision",
    "pei": "PEI",
    "pai": "PAI",
    "l1": "ℓ1 distance",
    "equal_area": "Caught in 5% of the area (ours)",
}


def predict(counts: np.ndarray, mesh: ct.Mesh, held: np.ndarray, k: int, lam: float) -> np.ndarray:
    """The posterior mean of q in the held-out months, which keep their place in the walk."""
    seen = counts.copy()
    seen[held] = 0
    quiet = int(np.argmin(seen.sum(axis=0) + (mesh.adjacency.sum(axis=1) == 0)))
    model = MapModel(sparse.csr_array(seen), mesh.adjacency, topics=k, lam=lam, pinned=quiet)
    sampler, workers, total = MapSampler(model, seed=0), Workers(), 0
    for sweep in range(BURN_IN + SAMPLES):
        sampler.sweep(workers)
        if sweep >= BURN_IN and sweep % THINNING == 0:
            total += sampler.proportions()[held] @ sampler.maps()
    return total / total.sum(axis=1, keepdims=True)


def score(q: np.ndarray, observed: np.ndarray, areas: np.ndarray) -> dict[str, float]:
    """One month's measures."""
    reached, cells = (1 - (1 - q) ** observed.sum()).sum(), np.ones(len(q))
    return {
        "recall": ct.kl_recall(q, observed),
        "precision": ct.kl_precision(q, observed),
        "pei": ct.pei(q, observed, cells, reached / len(q)),
        "pai": ct.pai(q, observed, cells, reached / len(q)),
        "l1": ct.l1_distance(q, observed),
        "j": reached,
        "equal_area": ct.hit_rate(q, observed, areas, 0.05),
    }


def wilcoxon(scores: pd.DataFrame) -> pd.DataFrame:
    """The paired one-sided p-value that each λ does better than λ = 0 with as many topics."""
    better = scores[list(PANELS)].assign(l1=-scores["l1"]).sort_index()
    rows = {
        (k, lam): stats.wilcoxon(better.loc[k, lam], better.loc[k, 0], alternative="greater").pvalue
        for k, lam in RUNS
        if lam
    }
    return pd.DataFrame(rows, list(PANELS)).T.rename_axis(["topics", "lambda"])


def draw(means: pd.DataFrame, path: Path) -> None:
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
    for ax, (measure, title) in zip(axes.flat, PANELS.items(), strict=True):
        ax.plot(means.loc[5, measure], "o-")
        ax.set(title=title, xlabel="λ")
    axes[-1, -1].set_ylim(0, 0.5)
    figure.suptitle("London public order, K = 5: means over the held-out months")
    figure.savefig(path, dpi=100)


def main() -> None:
    given = arguments(__doc__)
    counted = ct.Forecaster(LONDON_PUBLIC_ORDER.category, model="counts")
    counted.fit(LONDON_PUBLIC_ORDER.read(given.data))
    counts, mesh = counted.counts_.toarray(), counted.mesh_
    print(f"{len(counts)} months, {len(mesh):,} cells, {counts.sum():,} incidents")
    fifths = np.array_split(np.random.default_rng(0).permutation(len(counts)), 5)

    def run(job: tuple[int, float, np.ndarray]) -> dict[tuple, dict[str, float]]:
        k, lam, held = job
        shares = zip(held, predict(counts, mesh, held, k, lam), strict=True)
        return {(k, lam, month): score(q, counts[month], mesh.areas) for month, q in shares}

    with ThreadPoolExecutor(given.threads) as pool:
        parts = pool.map(run, [(*settings, held) for settings in RUNS for held in fifths])
        scores = pd.concat(pd.DataFrame(part).T for part in parts)
    means = scores.rename_axis(["topics", "lambda", "month"]).groupby(["topics", "lambda"]).mean()
    report(means, given.out / "figure-2.csv")
    report(wilcoxon(scores), given.out / "figure-2-wilcoxon.csv", 8)
    draw(means, given.out / "figure-2.png")


if __name__ == "__main__":
    main()
