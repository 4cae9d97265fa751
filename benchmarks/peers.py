"""The scikit-learn and EBM estimators that the default model is compared with."""

from collections.abc import Collection
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from models_registry.learning.features import Features, Floats


def build_peers(*, with_ebm: bool, tree_count: int = 300) -> dict[str, Any]:
    median = SimpleImputer(strategy="median", keep_empty_features=True)
    peers = {
        "logistic": make_pipeline(median, StandardScaler(), LogisticRegression(max_iter=1000)),
        "forest": make_pipeline(median, RandomForestClassifier(tree_count, random_state=0)),
        "boosting": HistGradientBoostingClassifier(random_state=0),
    }
    return peers | ({"EBM": _build_ebm()} if with_ebm and find_spec("interpret") else {})


def _build_ebm() -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=-1)


def encode_choices(X: Floats, features: Features, hidden: Collection[str] = ()) -> Floats:
    """Return `X` with one-hot encoded choices, and without the `hidden` features."""
    return np.column_stack(
        [
            values[:, None] == np.arange(feature.levels) if feature.levels > 2 else values
            for feature, values in zip(features, X.T, strict=True)
            if feature.name not in hidden
        ]
    )
