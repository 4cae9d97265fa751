"""The names under which classes and attributes are written to joblib models.

The stored names are a file format and must never change. To rename a class or an attribute in
Python, change only its current name here. Saving a class or attribute without an entry is an error.
"""

from dataclasses import dataclass
from functools import cached_property

PACKAGE = "models_registry.learning"
STORED_PACKAGE = "models_registry.learning"


@dataclass(frozen=True)
class StoredClass:
    """Maps the class at `path` under `PACKAGE` to `stored_path` under `STORED_PACKAGE`.

    `attributes` is a space-separated list. Each item is `current=stored`, or one name if both are
    equal. `discarded` lists the cached values that older files may contain, which are not loaded.
    """

    path: str
    stored_path: str
    attributes: str
    discarded: str = ""

    @cached_property
    def stored_names(self) -> dict[str, str]:
        """The stored name of each attribute, keyed by its current name."""
        items = (item.partition("=") for item in self.attributes.split())
        return {current: stored or current for current, _, stored in items}

    @cached_property
    def current_names(self) -> dict[str, str | None]:
        """The current name for each stored name, or None if the value is discarded."""
        names = {stored: current for current, stored in self.stored_names.items()}
        return dict.fromkeys(self.discarded.split()) | names


# The attributes of every fitted `BaseClassifier`.
_CLASSIFIER = "features n_features_in_ classes_"

STORED_CLASSES = (
    StoredClass(
        "features:Feature", "features:Feature", "name kind direction levels order test cuts"
    ),
    StoredClass("rules.conditions:Condition", "rules:Condition", "column op value"),
    StoredClass("rules.conditions:Rule", "rules:Rule", "conditions outcome"),
    StoredClass(
        "rules.rulebook:CountedRule",
        "rulebook:CountedRule",
        "conditions cases controls known_counts=asked",
    ),
    StoredClass(
        "rules.rulebook:RuleBook",
        "rulebook:RuleBook",
        "rules cases controls",
        discarded="likelihood_ratios _plan _compatible",
    ),
    StoredClass(
        "calibration.predictor:MarginalizingEstimator",
        "wrapper:Averaged",
        "estimator background=usual",
    ),
    StoredClass(
        "calibration.predictor:CalibratedModel",
        "wrapper:Calibrated",
        "model margin intercept slope covariance",
    ),
    StoredClass(
        "calibration.predictor:NativeRule", "wrapper:OwnRule", "counted_rule=counted outcome"
    ),
    StoredClass(
        "calibration.predictor:CalibratedPredictor",
        "wrapper:WrappedPredictor",
        "features calibrated_model=calibrated refit_variance=instability ranges rules "
        "native_rules=own_rules",
    ),
    StoredClass(
        "methods.apriori:AprioriClassifier",
        "methods.apriori:AprioriClassifier",
        f"{_CLASSIFIER} min_support=support min_confidence=confidence max_len=max_items "
        "n_bins=bins balanced model_ rules_",
    ),
    StoredClass(
        "methods.naive_bayes:NaiveBayesModel",
        "methods.bayes:Bayes",
        "discretizer=bins log_prior log_likelihood",
    ),
    StoredClass(
        "methods.naive_bayes:NaiveBayes",
        "methods.bayes:NaiveBayes",
        f"{_CLASSIFIER} n_bins=bins model_",
    ),
    StoredClass(
        "methods.discretization:Discretizer", "methods.bins:Bins", "edges padded_edges=padded"
    ),
    StoredClass(
        "methods.tree.c45:C45",
        "methods.c45:C45",
        f"{_CLASSIFIER} confidence min_weight_leaf=min_leaf balanced tree_ rules_",
    ),
    StoredClass(
        "methods.clustering:EntropyMeanClustering",
        "methods.clustering:EntropyMeanClustering",
        f"{_CLASSIFIER} n_clusters=clusters balanced random_state encoder_ "
        "cluster_centers_=centres_ cluster_probabilities_=shares_",
    ),
    StoredClass(
        "methods.clustering:KMeansClassifier",
        "methods.clustering:KMeansClassifier",
        f"{_CLASSIFIER} n_clusters=clusters balanced random_state encoder_ "
        "cluster_centers_=centres_ cluster_probabilities_=shares_",
    ),
    StoredClass(
        "methods.covering:SequentialCovering",
        "methods.covering:SequentialCovering",
        f"{_CLASSIFIER} max_conditions significance n_bins=bins balanced model_ rules_",
    ),
    StoredClass(
        "methods.discriminants:ClassDependentLDA",
        "methods.discriminants:ClassDependentLDA",
        f"{_CLASSIFIER} shrinkage encoder_ priors_ means_ transforms_",
    ),
    StoredClass(
        "methods.discriminants:ClassIndependentLDA",
        "methods.discriminants:ClassIndependentLDA",
        f"{_CLASSIFIER} encoder_ model_",
    ),
    StoredClass(
        "methods.discriminants:PLSDA",
        "methods.discriminants:PLSDA",
        f"{_CLASSIFIER} n_components=axes min_redundancy=redundancy_cut encoder_ redundancy_ "
        "rotations_ model_",
    ),
    StoredClass(
        "methods.discriminants:_RegularizedCovariance",
        "methods.discriminants:_Scatter",
        "shrinkage covariance_",
    ),
    StoredClass(
        "methods.encoding:FeatureEncoder",
        "methods.encoding:Encoder",
        "source_columns=source option_values=option mean scale",
    ),
    StoredClass("methods.encoding:HotDeckImputer", "methods.encoding:Filler", "background=typical"),
    StoredClass(
        "methods.ensembles:MonotoneBoosting",
        "methods.ensembles:MonotoneBoosting",
        f"{_CLASSIFIER} n_estimators=rounds random_state imputer_=filler_ "
        "order_encodings_=steps_ model_",
    ),
    StoredClass(
        "methods.ensembles:RandomForest",
        "methods.ensembles:RandomForest",
        f"{_CLASSIFIER} n_estimators=trees random_state imputer_=filler_ encoder_ model_",
    ),
    StoredClass(
        "methods.tree.gain_ratio:GainRatioTree",
        "methods.gain_tree:GainRatioTree",
        f"{_CLASSIFIER} n_bins=bins balanced random_state model_",
    ),
    StoredClass(
        "methods.hybrids:ClusterHybrid",
        "methods.hybrids:ClusterHybrid",
        f"{_CLASSIFIER} base_method=inner cluster_feature=on n_clusters=clusters init=start "
        "balanced random_state column_ edges_ fallback_model_=everyone_ models_ rules_",
    ),
    StoredClass(
        "methods.linear:BinaryLogistic",
        "methods.linear:BinaryLogistic",
        f"{_CLASSIFIER} alpha encoder_ model_",
    ),
    StoredClass(
        "methods.linear:MultinomialLogistic",
        "methods.linear:MultinomialLogistic",
        f"{_CLASSIFIER} alpha encoder_ model_",
    ),
    StoredClass(
        "methods.tree.madg:MADG",
        "methods.madg:MADG",
        f"{_CLASSIFIER} n_hidden=hidden min_support max_error balanced random_state tree_ rules_",
    ),
    StoredClass(
        "methods.neighbours:NearestNeighbours",
        "methods.neighbours:NearestNeighbours",
        f"{_CLASSIFIER} n_neighbors=k metric=distance n_bins=bins model_",
    ),
    StoredClass(
        "methods.neighbours:NeighbourModel",
        "methods.neighbours:Neighbourhood",
        "embedding=space centre points squared_norms=reach class_indicators=classes n_neighbors=k",
    ),
    StoredClass(
        "methods.neighbours:DistanceEmbedding",
        "methods.neighbours:Space",
        "discretizer=bins source_columns=source option_values=option scale",
    ),
    StoredClass(
        "methods.naive_bayes:RoughSetBayes",
        "methods.rough_bayes:RoughSetBayes",
        f"{_CLASSIFIER} n_bins=bins smoothing use_reduct=reduce reduct_ model_",
    ),
    StoredClass("methods.rough_sets:Reduct", "methods.rough_sets:Reduct", "columns is_exact=exact"),
    StoredClass(
        "methods.rule_lists:RuleList", "methods.rule_lists:RuleList", "rules probabilities=outcomes"
    ),
    StoredClass(
        "methods.svm:SupportVectorMachine",
        "methods.svm:SupportVectorMachine",
        f"{_CLASSIFIER} C balanced random_state imputer_=filler_ encoder_ model_",
    ),
    StoredClass(
        "methods.tree.nodes:TreeNode",
        "methods.tree:Node",
        "class_counts=counts probabilities=shares column edges children is_grafted=grafted",
    ),
    StoredClass("methods.tree.nodes:DecisionTree", "methods.tree:Tree", "root features"),
)
