"""Invented ratings in the files of MovieLens-100k, which may not be redistributed."""

import numpy as np
import pandas as pd

USERS, FILMS, RATINGS_EACH, TASTES = 300, 450, 50, 5


def write_movielens(folder):
    """Write `u.data` and `u.user`. People rate films that are popular or to their taste."""
    rng = np.random.default_rng(0)
    liking = rng.normal(size=(USERS, TASTES)) @ rng.normal(size=(TASTES, FILMS)) / TASTES**0.5
    popularity = -np.log(np.arange(1, FILMS + 1))
    rated = np.argsort(-(liking + popularity + rng.gumbel(size=liking.shape)))[:, :RATINGS_EACH]
    user, film = np.repeat(np.arange(USERS), RATINGS_EACH), rated.ravel()
    stars = (3 + liking[user, film] + rng.normal(size=len(user))).round().clip(1, 5).astype(int)
    ratings = pd.DataFrame({"user": user + 1, "item": film + 1, "stars": stars, "time": 0})
    ratings.to_csv(folder / "u.data", sep="\t", header=False, index=False)
    sex = rng.choice(["F", "M"], USERS, p=[0.3, 0.7])
    users = pd.DataFrame({"user": np.arange(1, USERS + 1), "age": 30, "sex": sex, "job": "other", "zip": "00000"})
    users.to_csv(folder / "u.user", sep="|", header=False, index=False)
