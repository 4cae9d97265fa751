"""`mlflow models serve` with a logistic pipeline, which returns only a probability.

MLflow's pinned dependencies can conflict with this project's, so `PRETEST_MLFLOW_PYTHON` may name
another environment's Python. Run as a script, this file fits and saves the model there.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PYTHON = os.environ.get("PRETEST_MLFLOW_PYTHON", sys.executable)
NO_TELEMETRY_VARIABLES = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


def get_version() -> str | None:
    """Return the version of MLflow, or None if it cannot be imported."""
    command = [PYTHON, "-c", "import mlflow; print(mlflow.__version__)"]
    result = subprocess.run(
        command, env=os.environ | NO_TELEMETRY_VARIABLES, capture_output=True, text=True
    )
    return None if result.returncode else result.stdout.strip()


@contextmanager
def serve_model(
    directory: Path, port: int, rows: list[dict[str, Any]], outcomes: list[int]
) -> Iterator[None]:
    """Fit a model to `rows` and `outcomes` in `directory`, and serve it on `port`."""
    bin_directory = Path(PYTHON).parent
    env = (
        os.environ
        | NO_TELEMETRY_VARIABLES
        | {"PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}"}
    )
    (directory / "training.json").write_text(json.dumps([rows, outcomes]))
    options = ["--env-manager=local", "--workers=2", "--host=127.0.0.1", f"--port={port}"]
    with (directory / "mlflow.log").open("wb") as log:
        process_options: dict[str, Any] = {
            "cwd": directory,
            "env": env,
            "stdout": log,
            "stderr": log,
        }
        subprocess.run([PYTHON, "-P", __file__], check=True, **process_options)
        command = [PYTHON, "-m", "mlflow", "models", "serve", "--model-uri=model", *options]
        server = subprocess.Popen(command, start_new_session=True, **process_options)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _save_model() -> None:
    import mlflow.sklearn
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rows, outcomes = json.loads(Path("training.json").read_text())
    frame = pd.DataFrame(rows)
    numbers = list(frame.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in frame if name not in numbers]),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(frame, outcomes)
    mlflow.sklearn.save_model(
        model,
        "model",
        serialization_format="cloudpickle",
        pyfunc_predict_fn="predict_proba",
        pip_requirements=[],
    )


if __name__ == "__main__":
    _save_model()
