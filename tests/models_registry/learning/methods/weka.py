"""Synthetic datasets and the recorded output of Weka 3.6.14's J48 and J48graft.

The tests read the recording and do not need Java. To record them again:

    python -m tests.models_registry.learning.methods.weka /usr/share/java/weka.jar
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from models_registry.learning.features import Feature

RECORD_PATH = Path(__file__).with_name("weka.json")
FEATURES = (
    Feature("a"),
    Feature("b"),
    Feature("c"),
    Feature("d", "choice", levels=4),
    Feature("e", "choice", levels=3),
    Feature("f", "binary", levels=2),
)
# name: (row count, class count, unknown fraction, seed)
CASES = {
    "complete": (400, 2, 0, 0),
    "unknowns": (400, 2, 0.15, 1),
    "three_classes": (300, 3, 0.05, 2),
    "few_rows": (40, 2, 0, 3),
    "many_rows": (1500, 2, 0.02, 4),
    "gaps": (400, 2, 0, 12),
    "gaps_three_classes": (200, 3, 0, 6),
    "gaps_empty_leaf": (1000, 3, 0, 13),
}
# The cases in which J48graft adds grafts.
GRAFTED_CASES = [name for name in CASES if name.startswith("gaps")]
TEST_ROW_COUNT = 3000
# J48 predictions recorded. For J48graft, every prediction that differs from J48's is recorded.
RECORDED_ROW_COUNT = 100


def generate_case(name):
    """Return the training features, training labels and test features of case `name`."""
    row_count, n_classes, unknown_fraction, seed = CASES[name]
    # NumPy keeps this generator's stream the same in every release.
    rng = np.random.RandomState(seed)
    total = row_count + TEST_ROW_COUNT
    numbers = rng.normal(size=(total, 3)) * [1, 10, 2]
    options = [rng.randint(feature.levels, size=total) for feature in FEATURES[3:]]
    X = np.column_stack([numbers[:, 0].round(2), numbers[:, 1:].round(), *options])
    a, b, _, d, e, f = X.T
    score = a + np.where(f, b, -b / 3) / 10 + (d == 2) - (e == 0) + 0.6 * rng.normal(size=total)
    if name in GRAFTED_CASES:
        # Training rows with `f` have no extreme values, so their leaves cover empty regions.
        is_restricted = (f == 1) & (np.arange(total) < row_count)
        a[is_restricted], d[is_restricted] = (a[is_restricted] / 3).round(2), d[is_restricted] % 3
        score = score / 2 + np.where(f, 0.8, -1.2)
    y = np.digitize(score, [0] if n_classes == 2 else [-0.7, 0.7])
    X[rng.random_sample(X.shape) < unknown_fraction] = np.nan
    return X[:row_count], y[:row_count], X[row_count:]


def format_arff(X, y, n_classes):
    def format_type(levels):
        return "{" + ",".join(map(str, range(levels))) + "}" if levels else "numeric"

    columns = [*((f.name, f.levels) for f in FEATURES), ("class", n_classes)]
    header = [f"@attribute {name} {format_type(levels)}" for name, levels in columns]
    rows = [",".join(f"{v + 0:g}" for v in row).replace("nan", "?") for row in np.c_[X, y]]
    return "\n".join(["@relation invented", *header, "@data", *rows])


def run_weka(jar, directory, classifier):
    """Run `classifier`, and return the command, the leaf count and the test probabilities."""
    # -A is Laplace smoothing at the leaves; pruning is at its defaults.
    command = f"weka.classifiers.trees.{classifier} -C 0.25 -M 2 -A -t train.arff -T test.arff"

    def run_command(*extra_arguments):
        arguments = ["java", "-cp", jar, *command.split(), *extra_arguments]
        return subprocess.run(
            arguments, cwd=directory, check=True, capture_output=True, text=True
        ).stdout

    probabilities = re.findall(
        r" ([\d.*]+,[\d.,*]+) *$", run_command("-p", "0", "-distribution"), re.M
    )
    leaves = int(re.search(r"Number of Leaves\s*:\s*(\d+)", run_command())[1])
    full_command = f"java -cp weka.jar {command} -p 0 -distribution"
    return full_command, leaves, [row.replace("*", "") for row in probabilities]


def record_case(jar, directory, name):
    X, y, X_test = generate_case(name)
    (directory / "train.arff").write_text(format_arff(X, y, CASES[name][1]))
    (directory / "test.arff").write_text(
        format_arff(X_test, np.zeros(TEST_ROW_COUNT), CASES[name][1])
    )
    command, leaves, probabilities = run_weka(jar, directory, "J48")
    recording = {
        "command": command,
        "leaves": leaves,
        "shares": " ".join(probabilities[:RECORDED_ROW_COUNT]),
    }
    if name in GRAFTED_CASES:
        recording["graft_command"], _, grafted = run_weka(jar, directory, "J48graft")
        changed = [row for row in range(TEST_ROW_COUNT) if grafted[row] != probabilities[row]]
        recording["graft_rows"] = " ".join(map(str, changed))
        recording["graft_shares"] = " ".join(grafted[row] for row in changed)
    return recording


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        recordings = {
            name: record_case(sys.argv[1], Path(temporary_directory), name) for name in CASES
        }
    RECORD_PATH.write_text(json.dumps(recordings, indent=1) + "\n")
