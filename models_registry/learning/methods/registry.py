"""The registry of methods, keyed by their public names.

Estimators are referenced by import path, so that web processes can list the methods without
importing scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from models_registry.learning.features import Features

DEFAULT_METHOD, AUTO_METHOD = "additive", "auto"
# Not in `METHODS`, because it needs a model to start from.
UPDATE_METHOD, UPDATE_TITLE = "update", "Updated model"


@dataclass(frozen=True)
class MethodSpec:
    """A method's public name and description, and how to construct its estimator."""

    name: str
    title: str
    summary: str
    estimator_path: str  # "module:Class", relative to models_registry.learning
    paper: str = ""
    max_rows: int | None = None  # training runs reject larger datasets
    embeds_patients: bool = False  # whether the fitted model contains training rows
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def build_estimator(self, features: Features | None, seed: int) -> Any:
        """Return an unfitted classifier for `features`, seeded with `seed` if it is randomized."""
        estimator_class = resolve_name(f"models_registry.learning.{self.estimator_path}")
        options = dict(self.options)
        if "random_state" in signature(estimator_class).parameters:
            options["random_state"] = seed
        return estimator_class(features=features, **options)


TB_TEN, TB_BAYES, DIABETES = "tb-ten-methods", "tb-bayes-knn", "diabetes-madg"
HYBRIDS, ROUGH_SETS = "heart-cluster-hybrids", "heart-rough-set-bayes"
# Without class weights, these methods predict the majority class for every row of a rare outcome.
BALANCED = {"balanced": True}
MAX_KNN_ROWS = 20_000  # cross-validation time is quadratic in the row count

_METHODS = (
    MethodSpec(
        "additive",
        "Additive model",
        "Adds up one effect per answer, each held to its clinical direction, and explains exactly.",
        "additive.estimator:AdditiveClassifier",
    ),
    MethodSpec(
        "logistic",
        "Binary logistic regression",
        "Adds up one straight-line effect per answer.",
        "methods.linear:BinaryLogistic",
        paper=TB_TEN,
    ),
    MethodSpec(
        "multinomial_logistic",
        "Multinomial logistic regression",
        "Extends logistic regression to more than two outcomes, and equals it for two.",
        "methods.linear:MultinomialLogistic",
        paper=TB_TEN,
    ),
    MethodSpec(
        "lda",
        "Linear discriminant analysis, class-independent",
        "Finds the one direction that best separates patients with and without the disease.",
        "methods.discriminants:ClassIndependentLDA",
        paper=TB_TEN,
    ),
    MethodSpec(
        "lda_class_dependent",
        "Linear discriminant analysis, class-dependent",
        "Finds a separating direction for each outcome, and picks the outcome that lies nearest.",
        "methods.discriminants:ClassDependentLDA",
        paper=TB_TEN,
    ),
    MethodSpec(
        "pls_da",
        "Partial least squares discriminant analysis",
        "Condenses the answers into at most three scores, and separates patients on those.",
        "methods.discriminants:PLSDA",
        paper=TB_TEN,
    ),
    MethodSpec(
        "svm",
        "Support vector machine",
        "Draws the curved boundary with the widest margin between the outcomes.",
        "methods.svm:SupportVectorMachine",
        paper=TB_TEN,
        max_rows=10_000,
        embeds_patients=True,
        options=BALANCED,
    ),
    MethodSpec(
        "c45",
        "C4.5 decision tree",
        "Asks the most telling question at each step, then prunes those that will not generalise.",
        "methods.tree.c45:C45",
        paper=TB_TEN,
        options=BALANCED,
    ),
    MethodSpec(
        "kmeans",
        "k-means classifier",
        "Groups similar patients, and gives each group its commonest outcome.",
        "methods.clustering:KMeansClassifier",
        paper=TB_TEN,
        options=BALANCED,
    ),
    MethodSpec(
        "entropy_clustering",
        "Entropy-based mean clustering",
        "Groups the distinct patterns of answers, starting from the commonest.",
        "methods.clustering:EntropyMeanClustering",
        paper=TB_TEN,
        options=BALANCED,
    ),
    MethodSpec(
        "apriori",
        "Apriori associative classifier",
        "Turns frequent combinations of up to three answers into an ordered list of rules.",
        "methods.apriori:AprioriClassifier",
        paper=TB_TEN,
        options=BALANCED,
    ),
    MethodSpec(
        "naive_bayes",
        "Naive Bayes",
        "Multiplies the evidence of each answer as if the answers were independent.",
        "methods.naive_bayes:NaiveBayes",
        paper=TB_BAYES,
    ),
    MethodSpec(
        "knn_hamming",
        "k-nearest neighbours, weighted Hamming distance",
        "Polls the 5 past patients who differ in the fewest telling answers.",
        "methods.neighbours:NearestNeighbours",
        paper=TB_BAYES,
        max_rows=MAX_KNN_ROWS,
        embeds_patients=True,
        options={"n_neighbors": 5, "metric": "hamming"},
    ),
    MethodSpec(
        "madg",
        "MADG grafted decision tree",
        "Cleans the records with neural networks, then extracts and refines a tree's rules.",
        "methods.tree.madg:MADG",
        paper=DIABETES,
        options=BALANCED,
    ),
    MethodSpec(
        "sequential_covering",
        "Sequential covering",
        "Learns one rule at a time, each from the patients whom earlier rules left out.",
        "methods.covering:SequentialCovering",
        paper=DIABETES,
        options=BALANCED,
    ),
    MethodSpec(
        "gain_ratio_tree",
        "Gain-ratio decision tree",
        "Grows a tree on banded answers, and prunes it on patients that it has not seen.",
        "methods.tree.gain_ratio:GainRatioTree",
        paper=HYBRIDS,
        options=BALANCED,
    ),
    MethodSpec(
        "knn",
        "k-nearest neighbours",
        "Polls the 19 most similar past patients.",
        "methods.neighbours:NearestNeighbours",
        paper=HYBRIDS,
        max_rows=MAX_KNN_ROWS,
        embeds_patients=True,
    ),
    MethodSpec(
        "kmeans_tree",
        "k-means, then gain-ratio tree",
        "Divides patients into two age groups, and grows a tree for each.",
        "methods.hybrids:ClusterHybrid",
        paper=HYBRIDS,
        options={"base_method": "tree", **BALANCED},
    ),
    MethodSpec(
        "kmeans_naive_bayes",
        "k-means, then naive Bayes",
        "Divides patients into three age groups, and fits naive Bayes to each.",
        "methods.hybrids:ClusterHybrid",
        paper=HYBRIDS,
        options={"base_method": "naive_bayes", "n_clusters": 3, "init": "random_row"},
    ),
    MethodSpec(
        "kmeans_knn",
        "k-means, then k-nearest neighbours",
        "Divides patients into two age groups, and polls the 19 most similar in the same group.",
        "methods.hybrids:ClusterHybrid",
        paper=HYBRIDS,
        max_rows=MAX_KNN_ROWS,
        embeds_patients=True,
        options={"base_method": "knn"},
    ),
    MethodSpec(
        "rough_set_bayes",
        "Rough-set naive Bayes",
        "Keeps the fewest answers that still tell patients apart, and fits naive Bayes to those.",
        "methods.naive_bayes:RoughSetBayes",
        paper=ROUGH_SETS,
    ),
    MethodSpec(
        "random_forest",
        "Random forest",
        "Averages 300 decision trees, each grown on a resample of the patients.",
        "methods.ensembles:RandomForest",
    ),
    MethodSpec(
        "boosting",
        "Monotone gradient boosting",
        "Adds up small trees that correct each other, held to each answer's clinical direction.",
        "methods.ensembles:MonotoneBoosting",
    ),
    MethodSpec(
        "auto",
        "Automatic choice",
        "Keeps the additive model unless validation shows that another is clearly better.",
        "methods.auto:AutoClassifier",
    ),
)

METHODS: dict[str, MethodSpec] = {method.name: method for method in _METHODS}
