"""The λ mixture: a token is term d with probability (1 − λ) q[d] + λ p[d].

q is the topics' distribution and p the document's own empirical one. λ = 0 is a standard topic
model; a larger λ trades recall for precision (Virtanen and Girolami, NeurIPS 2019).
"""

from crimetopics.arrays import Floats


def mix(topical: Floats, empirical: Floats, lam: float) -> Floats:
    """The distribution of a token."""
    return (1 - lam) * topical + lam * empirical


def empirical_weight(empirical: Floats, lam: float) -> Floats:
    """The weight of a token's empirical route, on the scale where its topics' weights sum to q."""
    return lam / (1 - lam) * empirical
