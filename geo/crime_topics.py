"""Crime topics: do two seeds find the same ones, and do a narrative's words tell its place?"""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import crimetopics as ct
from geo.cases import ST_LOUIS
from studies import arguments, report

FILES = {
    "St. Louis": (ST_LOUIS.file, {"crs": ST_LOUIS.crs}, {}),
    "Narratives": ("uchicago_police_narratives", {}, {"text_column": "comments"}),
}
# The rivals' maps lean on the overall one as if on so many incidents, and on their neighbours'
# counts by so much. Each gets the pair that suits the held-out incidents best.
PRIORS, BLURS = (1, 3, 10, 30, 100, 300), (0, 0.01, 0.03, 0.1, 0.3)
SHUFFLES, QUICK = 30, {"topics": 6, "chains": 2, "burn_in": 30, "samples": 10}


def read(data: Path, name: str) -> pd.DataFrame:
    """One of the files."""
    file, reading, _ = FILES[name]
    return ct.read_incidents(data / "crime" / f"{file}.csv.gz", **reading)


def views(model: ct.CrimeTopics) -> list[np.ndarray]:
    """The topics' maps, and any categories, hours and terms, as [topic, value]."""
    tables = (
        (model.categories_, "category"),
        (model.hours_, ["day", "hour"]),
        (model.terms_, "term"),
    )
    wide = [t.pivot_table("probability", "topic", by) for t, by in tables if len(t)]
    return [model.cells_.filter(like="topic_").to_numpy().T, *(one.to_numpy() for one in wide)]


def two_seeds(first: ct.CrimeTopics, second: ct.CrimeTopics) -> dict[str, int]:
    """Pair the topics one to one, and count the pairs with a Bhattacharyya overlap of 0.9."""
    pairs = zip(views(first), views(second), strict=True)
    overlaps = np.array([np.sqrt(one) @ np.sqrt(other).T for one, other in pairs])
    whole = overlaps.prod(axis=0)
    paired = linear_sum_assignment(whole, maximize=True)
    found, stable = whole[paired] >= 0.9, first.topics_["stable"].to_numpy()
    return {
        "topics, seed 0": len(first.topics_),
        "topics, seed 1": len(second.topics_),
        "alike in each view": (overlaps.min(axis=0)[paired] >= 0.9).sum(),
        "alike as a whole": found.sum(),
        "stable, seed 0": stable.sum(),
        "of those, alike as a whole": (found & stable[paired[0]]).sum(),
    }


def links_by_chance(incidents: pd.DataFrame, seed: int, **settings: object) -> int:
    """How many links with place are claimed once the places are dealt out afresh."""
    places = incidents[["longitude", "latitude"]].sample(frac=1, random_state=seed).to_numpy()
    mixed = incidents.assign(longitude=places[:, 0], latitude=places[:, 1])
    return ct.CrimeTopics(**settings, random_state=seed).fit(mixed).links_["linked"].sum()


def place_from_words(incidents: pd.DataFrame, seed: int, **settings: object) -> dict[str, float]:
    """Nats an incident gained over one map, in foretelling the cells of a held-out fifth."""
    incidents = incidents.drop_duplicates("incident_key")
    held = np.random.default_rng(seed).random(len(incidents)) < 0.2
    model = ct.CrimeTopics(text_column="comments", random_state=seed, **settings)
    mesh, topics = model.fit(incidents[~held]).mesh_, len(model.topics_)
    points = gpd.points_from_xy(incidents["longitude"], incidents["latitude"], crs=4326)
    cell = mesh.locate(np.column_stack([(p := points.to_crs(mesh.crs)).x, p.y]))
    fitted, tested = ~held & (cell >= 0), held & (cell >= 0)
    at = sparse.csr_array(np.eye(len(mesh))[cell[fitted]])
    overall = (at.sum(axis=0) + 0.5) / (at.sum() + 0.5 * len(mesh))

    def score(chances: np.ndarray, maps: np.ndarray) -> float:
        return np.log(np.einsum("nk,kn->n", chances[tested], maps[:, cell[tested]])).mean()

    def by_maps(chances: np.ndarray, steps: int = 1) -> float:
        """With a map for each column, from the counts alone or after some steps of EM."""
        scores, shared = [], chances[fitted]
        for _ in range(steps):
            counts = (at.T @ shared).T
            for prior in PRIORS:
                for blur in BLURS:
                    maps = counts + blur * counts @ mesh.adjacency + prior * overall
                    scores.append(score(chances, maps / maps.sum(axis=1, keepdims=True)))
            maps = (counts + 10 * overall) / (counts.sum(axis=1, keepdims=True) + 10)
            shared = chances[fitted] * maps.T[cell[fitted]]
            shared /= shared.sum(axis=1, keepdims=True)
        return max(scores)

    def lda(size: int) -> np.ndarray:
        texts = incidents["comments"].fillna("")
        corpus = ct.read_corpus(texts[~held].tolist())
        fit = ct.TopicModel(size, lam=0, random_state=seed).fit(corpus)
        return np.asarray(fit.transform(ct.read_corpus(texts.tolist(), vocabulary=fit.vocabulary_)))

    names, same = incidents["category"], lda(topics)
    common = names.astype(str).where(names.isin(names[fitted].value_counts().index[:40]), "other")
    by_words, maps = model.probabilities(incidents, using="words").to_numpy(), views(model)[0]
    scores = {
        "topics, from the words": score(by_words, maps),
        "topics, from words, category and hours": score(
            model.probabilities(incidents).to_numpy(), maps
        ),
        "the recorded category": by_maps(pd.get_dummies(names).to_numpy(float)),
        "the 40 commonest categories": by_maps(pd.get_dummies(common).to_numpy(float)),
        "LDA, then a map for each topic": by_maps(same),
        "LDA, then maps fitted by EM": by_maps(same, 10),
        "LDA with twice the topics, maps by EM": by_maps(lda(2 * topics), 10),
    }
    one_map = by_maps(np.ones((len(incidents), 1)))
    return {"topics": topics} | {name: value - one_map for name, value in scores.items()}


def main() -> None:
    given, rows = arguments(__doc__), {}
    for name, (*_, settings) in FILES.items():
        incidents, settings = read(given.data, name), settings | {"threads": given.threads}
        fits = [ct.CrimeTopics(**settings, random_state=seed).fit(incidents) for seed in (0, 1)]
        some = (incidents.sample(3000, random_state=seed) for seed in range(SHUFFLES))
        claimed = [links_by_chance(one, n, **settings, **QUICK) for n, one in enumerate(some)]
        rows[name] = two_seeds(*fits) | {
            "links claimed": fits[0].links_["linked"].sum(),
            "links claimed, shuffled": links_by_chance(incidents, 0, **settings),
            f"of {SHUFFLES} shuffled samples, those with a link": np.count_nonzero(claimed),
        }
    report(pd.DataFrame(rows), given.out / "crime-topics-seeds.csv")

    narratives = read(given.data, "Narratives")
    splits = {
        f"split {n}": place_from_words(narratives, n, threads=given.threads) for n in (0, 1, 2)
    }
    report(pd.DataFrame(splits), given.out / "crime-topics-place.csv")


if __name__ == "__main__":
    main()
