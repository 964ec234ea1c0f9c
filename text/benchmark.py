"""Speed beside tomotopy, MALLET, gensim and scikit-learn, on 20 Newsgroups with the same priors.

Install the `peers` extra, and put `mallet` on the PATH if you have it. Run it on an idle machine.
"""

import time

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from crimetopics.text.measures.topics import log_likelihoods
from studies import arguments, report
from text.corpora import read
from text.peers import ALPHA, Gensim, Ours, ScikitLearn, Tomotopy, run_mallet

# For each number of topics, the seconds that each program may train.
BUDGETS = {20: 20, 200: 45}
RACERS = {"crimetopics": Ours, "tomotopy": Tomotopy, "gensim": Gensim, "sklearn": ScikitLearn}
SCORED_DOCUMENTS, MALLET_SWEEPS = 500, 150
# A step is five sweeps, so every program is timed over its 51st to 100th.
WARM_STEPS = ROUNDS = 10
NO_RACE = {"action": "store_true", "help": "only time sweeps beside tomotopy, in two minutes"}


def timed(step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def learning_curve(program, budget: float, score) -> pd.Series:
    """Held-out likelihood by seconds of training, at steps that lie ever farther apart."""
    spent, due, curve = 0.0, 0.0, {}
    while spent < budget:
        spent += timed(program.step)
        if spent >= min(due, budget):
            curve[spent], due = score(program.topics()), 1.2 * spent
    return pd.Series(curve)


def race(curves: dict[str, pd.Series]) -> pd.DataFrame:
    """When each peer reached its best likelihood, and when we first matched it."""
    ours, rows = curves["crimetopics"], {}
    for name, curve in curves.items():
        matched = pd.Series(
            {when: ours[ours >= level].index.min() for when, level in curve.items()}
        )
        sooner = curve.index / matched
        rows[name] = {
            "best likelihood": curve.max(),
            "after seconds": curve.idxmax(),
            "we matched it after": matched[curve.idxmax()],
            "times sooner": sooner[curve.idxmax()],
            "least at any point": sooner.min(),
        }
    return pd.DataFrame(rows).T


def sweep_rates(counts: sparse.csr_array, k: int) -> pd.DataFrame:
    """Nanoseconds a token in each round. Taking turns spreads any change in the machine's speed."""
    programs = {
        "tomotopy": Tomotopy(counts, k),
        "crimetopics": Ours(counts, k),
        "λ = 0.1": Ours(counts, k, lam=0.1),
        "two threads": Ours(counts, k, threads=2),
    }
    turns = [
        {name: timed(one.step) for name, one in programs.items()}
        for _ in range(WARM_STEPS + ROUNDS)
    ]
    return pd.DataFrame(turns[WARM_STEPS:]) / 5 / counts.sum() * 1e9


def main() -> None:
    given = arguments(__doc__, no_race=NO_RACE)
    counts = read("20ng", given.data).counts
    # Shuffled, since online methods do badly on a corpus that is sorted by subject.
    order = np.random.default_rng(0).permutation(counts.shape[0])
    test, train = counts[order[:SCORED_DOCUMENTS]], counts[order[SCORED_DOCUMENTS:]]
    used = np.flatnonzero(train.sum(axis=0))
    test, train = test[:, used], train[:, used]
    Ours(test, 2).step(), Ours(test, 200).step()  # Compile first.

    def score(topics: np.ndarray) -> float:
        return log_likelihoods(topics, test, ALPHA, particles=5).sum() / test.sum()

    for k, budget in BUDGETS.items():
        rates = sweep_rates(train, k)
        if not given.no_race:
            with threadpool_limits(1):
                curves = {
                    name: learning_curve(kind(train, k), budget, score)
                    for name, kind in RACERS.items()
                }
            if mallet := run_mallet(train, k, MALLET_SWEEPS):
                seconds, topics = mallet
                curves["MALLET"] = pd.Series({seconds[-1]: score(topics)})
                # It reports every tenth sweep.
                rates["MALLET"] = np.median(np.diff(seconds[4:10])) / 10 / train.sum() * 1e9
            report(race(curves), given.out / f"text-race-{k}.csv")

        table = {"ns a token": rates.median()}
        for base in "tomotopy", "crimetopics":
            table[f"times {base}"] = rates.rdiv(rates[base], axis=0).median()
        report(pd.DataFrame(table), given.out / f"text-sweeps-{k}.csv", 2)


if __name__ == "__main__":
    main()
