import json
from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from django.core.management.base import CommandError
from tqdm import tqdm

from diagnosis_site.management.base import PretestCommand
from models_registry.papers import COHORT_SITES, PAPERS, import_experiment
from patients.cohorts.download import fetch_cohort_files
from patients.cohorts.public import CohortUnavailableError, read_cohort


class Command(PretestCommand):
    help = "Rerun a paper's experiment on the public cohorts, and print its figures beside ours."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paper", choices=PAPERS, metavar="PAPER", help=", ".join(PAPERS))
        parser.add_argument(
            "--from",
            dest="directory",
            type=Path,
            metavar="DIR",
            help="read the cohorts from this directory instead of downloading them",
        )
        parser.add_argument("--json", action="store_true", help="print a list of results")
        parser.add_argument(
            "--repeats", type=int, default=10, metavar="N", help="of 10-fold (default: 10)"
        )

    def handle(self, paper: str, directory: Path | None, repeats: int, **options: Any) -> None:
        if not 1 <= repeats <= 100:
            raise CommandError("--repeats must be from 1 to 100.")
        paper_module = import_experiment(paper)
        try:
            cohort = read_cohort(
                paper_module.DISEASE, directory or fetch_cohort_files(paper_module.DISEASE)
            )
        except CohortUnavailableError as error:
            raise CommandError(error) from error
        if sites := COHORT_SITES.get(paper_module.DISEASE):
            cohort = cohort.take(np.isin(cohort.site, sites))
        # The bar redraws its own line.
        self.stderr.style_func, self.stderr.ending = None, ""
        track = partial(tqdm, desc=paper, unit="round", file=self.stderr, mininterval=1)
        report = paper_module.run_experiment(cohort, repeats, track)
        self.stdout.write(
            json.dumps(report.to_json(), indent=2) if options["json"] else report.to_text()
        )
