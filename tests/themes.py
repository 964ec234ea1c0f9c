"""Made-up documents on four known themes, with filler words that all of them use."""

import numpy as np
import pandas as pd

THEMES = {
    "cars": "van wheel engine garage driver tyre bonnet diesel",
    "homes": "window garden kitchen door lock shed bedroom patio",
    "shops": "till basket aisle shelf receipt trolley cashier checkout",
    "pubs": "beer bouncer glass darts landlord pint cellar jukebox",
}
FILLER = ["reported", "officer", "victim"]
WORDS = [word for theme in THEMES.values() for word in theme.split()]
QUICK = {"burn_in": 150, "samples": 30}


def documents(size=240, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(THEMES), size, p=[0.4, 0.3, 0.2, 0.1])
    texts = [
        " ".join(
            [*rng.choice(THEMES[label].split(), 24), *rng.choice(WORDS, 2), *rng.choice(FILLER, 4)]
        )
        for label in labels
    ]
    return pd.DataFrame({"ref": [f"{n:04}" for n in range(size)], "text": texts, "label": labels})
