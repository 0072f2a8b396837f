"""Make the demo's file: `python -m evenhand.demo.make_scores adult.csv.gz adult_scores.csv.gz`."""

import sys


def main(source: str, target: str) -> None:
    """Score each person with a model that was trained on the other four fifths."""
    import pandas as pd
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    adult = pd.read_csv(source).drop(columns=["fnlwgt", "score"], errors="ignore")
    features = adult.drop(columns=["income", "split", "sex", "race"])
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    model = HistGradientBoostingClassifier(random_state=0)
    chances = cross_val_predict(model, features, adult["income"] == ">50K", cv=folds, method="predict_proba")
    adult.assign(score=chances[:, 1].round(4)).to_csv(target, index=False, compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    main(*sys.argv[1:])
