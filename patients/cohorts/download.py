"""Downloading the public cohorts' files."""

from pathlib import Path

import pooch

from diagnosis_site.paths import get_home_directory
from patients.cohorts.public import FILES, CohortUnavailableError

TIMEOUT_SECONDS = 30


def fetch_cohort_files(disease_key: str) -> Path:
    """Download and verify the files of `disease_key`, and return the data directory."""
    directory = get_home_directory() / "public"
    pooch.get_logger().setLevel("WARNING")
    for file in FILES[disease_key]:
        path = directory / file.path
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
        try:
            pooch.retrieve(file.url, file.sha256, path.name, path.parent, downloader=downloader)
        except ValueError as error:
            raise CohortUnavailableError(
                f"The file at {file.url} is not the published one: its checksum differs."
            ) from error
        except OSError as error:
            raise CohortUnavailableError(
                f"{file.url} could not be fetched ({type(error).__name__}). Without a connection, "
                "get the files on another machine and name their directory with --from."
            ) from error
    return directory
