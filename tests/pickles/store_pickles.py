"""Store the pickles of a new format version: `python tests/pickles/store_pickles.py`.

Run it on the oldest supported NumPy, since older ones may not read what newer ones write.
"""

import pickle
from pathlib import Path

import numpy as np

import gdfast
from gdfast._pickles import FORMAT_VERSION


def main():
    folder = Path(__file__).with_name(f"version_{FORMAT_VERSION}")
    folder.mkdir()  # those of an existing version are never replaced
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(120, 70))
    values = Z[:, :3] @ [2, -1, 0.5] + rng.logistic(size=120)
    labels = np.array(["low", "middle", "high"])[np.digitize(values, [-1, 1])]
    X = Z[:, :3] * [1, 30, 0.1] + [0, 500, 2]
    named = {"learning_rate": "optimal", "alpha": 0.1, "average": True, "random_state": 0}
    cases = {
        "LinearRegression": (gdfast.LinearRegression().fit, X, values),
        "Ridge": (gdfast.Ridge().fit, X, values),
        "Ridge-wide": (gdfast.Ridge().partial_fit, Z[:6], values[:6]),
        "LogisticRegression": (gdfast.LogisticRegression().fit, X, labels),
        "LogisticRegressionCV": (gdfast.LogisticRegressionCV(Cs=2, cv=2).fit, X, labels),
        "SGDRegressor": (gdfast.SGDRegressor(random_state=0).fit, X, values),
        "SGDClassifier": (gdfast.SGDClassifier(random_state=0).fit, X, labels),
        "SGDClassifier-averaged": (gdfast.SGDClassifier(**named).fit, Z[:, :3], labels),
    }
    for name, (fit, rows, y) in cases.items():
        half = len(y) // 2
        model = fit(rows[:half], y[:half])
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        expected = {"X": rows[half:], "y": y[half:], "attributes": sorted(vars(model))}
        expected["predictions"] = getattr(model, "decision_function", model.predict)(rows[half:])
        if hasattr(model, "partial_fit"):
            model.partial_fit(rows[half:], y[half:])
            expected |= {"coef": model.coef_, "intercept": model.intercept_}
        np.savez(folder / f"{name}.npz", **expected)

    fit = gdfast.logistic.gradient_descent(X, values > 0, lambda_=1.0, record_path=True)
    (folder / "Fit.pickle").write_bytes(pickle.dumps(fit, protocol=4))
    predictions = gdfast.logistic.predict_proba(X, *fit)
    np.savez(folder / "Fit.npz", X=X, y=values > 0, predictions=predictions)


if __name__ == "__main__":
    main()
