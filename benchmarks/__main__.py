"""Run the named benchmarks, or all of them, and print a Markdown table for each."""

import argparse
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

from benchmarks.harness import CLINICS_VARIABLE, DATA_VARIABLE, SCALE_VARIABLE
from tests.support.servers import PostgresServer, RedisServer

PREFIX = "bench_"
DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL and Redis"}
# These run once: they depend on no database, and set their own sizes.
SINGLE_RUN_BENCHMARKS = {"accuracy", "methods", "scoring", "startup", "updating", "validation"}
FIXED_SIZE_BENCHMARKS = {"workers"}  # which read a public cohort
SINGLE_THREAD_VARIABLES = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def main() -> None:
    options = _parse_arguments()
    for variable in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(variable, None)  # so that no benchmark connects to a real site's servers
    databases, results = [options.on] if options.on else list(DATABASES), []
    with tempfile.TemporaryDirectory(prefix="pretest-benchmark-") as temporary_directory:
        data_directory = (options.data or Path(temporary_directory)).resolve()
        data_directory.mkdir(parents=True, exist_ok=True)
        data_directory.chmod(data_directory.stat().st_mode | 0o011)  # for PostgreSQL's own user
        os.environ |= {DATA_VARIABLE: str(data_directory), CLINICS_VARIABLE: str(options.clinics)}
        for name in options.names:
            if name in SINGLE_RUN_BENCHMARKS:
                results.append(_run_benchmark(name, name, {}))
                continue
            scales = [1] if name in FIXED_SIZE_BENCHMARKS else options.scale
            for database, scale in product(databases, scales):
                title = f"{name}, on {DATABASES[database]}, at {scale:g} times the usual size"
                with _start_servers(database, data_directory) as variables:
                    variables[SCALE_VARIABLE] = str(scale)
                    results.append(_run_benchmark(name, title, variables))
    sys.exit(not all(results))


def _parse_arguments() -> argparse.Namespace:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    benchmark_names = [m.name.removeprefix(PREFIX) for m in modules if m.name.startswith(PREFIX)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_argument = parser.add_argument
    add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmark_names))
    add_argument("--on", choices=DATABASES, help="only this database (default: both)")
    add_argument(
        "--scale",
        nargs="+",
        type=float,
        default=[1, 10],
        metavar="FACTOR",
        help="multiples of each benchmark's usual size (default: 1 10)",
    )
    add_argument("--clinics", type=int, default=20, help="of the seeded site (default: 20)")
    add_argument("--data", type=Path, metavar="DIRECTORY", help="keep seeded sites here for reuse")
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmark_names):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    if min(*options.scale, options.clinics) <= 0:
        parser.error("--scale and --clinics must be positive")
    options.names = options.names or benchmark_names
    return options


@contextmanager
def _start_servers(database: str, data_directory: Path) -> Iterator[dict[str, str]]:
    """Run the servers of `database`, and yield the environment variables that name them."""
    with ExitStack() as stack:
        variables = {}
        if database == "postgresql":
            postgres = PostgresServer(cluster_directory=data_directory / "postgresql")
            variables["DATABASE_URL"] = stack.enter_context(postgres).url
            variables["REDIS_URL"] = stack.enter_context(RedisServer()).url
        yield variables


def _run_benchmark(name: str, title: str, variables: dict[str, str]) -> bool:
    """Run the benchmark `name` in a subprocess, to isolate memory and settings.

    Returns whether it succeeded, so that one failure does not prevent the remaining benchmarks.
    """
    print(f"\n### {title}\n", flush=True)
    imports = f"from benchmarks import harness, {PREFIX}{name} as benchmark"
    program = f"{imports}; harness.print_table(benchmark.collect_metrics())"
    started_at, environment = time.monotonic(), SINGLE_THREAD_VARIABLES | os.environ | variables
    exit_code = subprocess.run([sys.executable, "-c", program], env=environment).returncode
    outcome = "Failed after" if exit_code else "Ran for"
    print(f"\n{outcome} {time.monotonic() - started_at:.0f} s.", flush=True)
    return not exit_code


if __name__ == "__main__":
    main()
