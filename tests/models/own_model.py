import numpy as np
import pandas as pd

import crimetopics as ct


class FreshAddresses:
    """Every address with an incident stays at some risk, and a recent incident adds much more."""

    name = "fresh_addresses"

    def __init__(self, half_life_days=30, reach_m=100):
        self.half_life_days, self.reach_m = half_life_days, reach_m

    def fit(self, data, *, seed):
        events = data.events.query("target")
        age = (data.calendar.last_day - events["time"]) / pd.Timedelta(days=1)
        events = events.assign(fresh=0.5 ** (age / self.half_life_days))
        addresses = events.groupby(["x", "y"], as_index=False)["fresh"].agg(["size", "sum"])
        self.smoother = data.cells.smoother(addresses[["x", "y"]].to_numpy())
        # With the root, ten addresses with one incident outweigh one address with ten.
        self.lasting = np.sqrt(addresses["size"].to_numpy())
        self.fresh = addresses["sum"].to_numpy()
        self.last_day = data.calendar.last_day
        return self

    def predict(self, window, rng):
        # Recent incidents say less about a window that is further away.
        wait = (window.periods[0].start_time - self.last_day).days
        risk = self.lasting + 3 * self.fresh * 0.5 ** (wait / self.half_life_days)
        return ct.Prediction.from_shares(self.smoother.spread(risk, self.reach_m))
