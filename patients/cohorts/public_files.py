"""URLs and checksums of the public cohorts' files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class PublicFile(NamedTuple):
    path: str  # relative to the data directory
    sha256: str
    url: str


_GITHUB_URL = "https://raw.githubusercontent.com"
_TB_URL = f"{_GITHUB_URL}/alicepaul/HDSinRdata/84b4b20d2953c0ca6d7d25f6bf86c34480b3388b/data-raw"
_NHANES_URL = f"{_GITHUB_URL}/protobi/nhanes-continuous/06ceda0574932c496c95faffda5bd2d091cd9705"
_UCI_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/heart-disease"

_NHANES_DIRECTORIES = {
    "DEMO": "Demographics",
    **dict.fromkeys(("BMX", "BPX", "BPXO"), "Examination"),
    **dict.fromkeys(("BIOPRO", "GHB", "GLU", "OGTT"), "Laboratory"),
    **dict.fromkeys(("BPQ", "DIQ", "MCQ", "PAQ", "RHQ"), "Questionnaire"),
}
_TB_CHECKSUMS = {
    "Kharitodestudy.csv": "672d0ab826e12828978fe2e52f8a71685b4ee607aea7a3b0a817077d0e94ad9b",
    "STOMPstudy.csv": "e3ce75f704f6e23ea60233b85e086081616f12025d49a561950c8f60726e5b6c",
}
_UCI_CHECKSUMS = {
    "cleveland": "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
    "hungarian": "d1ad108f785768cd3d7e82dc522e6f5a61eea93cccfb3a46ee8076f73fc3d796",
    "switzerland": "834a405ccf5b66ab4056bb77794adc8df0b7125186454c0a1d002d33c6c3b314",
    "va": "e7c93d8d0d2acdadfa4c5e8de768e2191e7f618b952e29623f1f0d5949ff6b8f",
}


def _list_nhanes_files() -> Iterator[PublicFile]:
    """Yield the files of `nhanes.sha256`, named `TABLE_CYCLE` or, from 2017, `P_TABLE`."""
    for line in Path(__file__).with_name("nhanes.sha256").read_text("ascii").splitlines():
        sha256, name = line.split()
        table = name.removesuffix(".xpt.gz").removeprefix("P_").partition("_")[0]
        yield PublicFile(
            f"diabetes/{name}", sha256, f"{_NHANES_URL}/{_NHANES_DIRECTORIES[table]}/{name}"
        )


FILES: dict[str, tuple[PublicFile, ...]] = {
    "tb": tuple(
        PublicFile(f"tb/{name}", sha256, f"{_TB_URL}/{name}")
        for name, sha256 in _TB_CHECKSUMS.items()
    ),
    "diabetes": tuple(_list_nhanes_files()),
    "heart": tuple(
        PublicFile(f"heart/processed.{name}.data", sha256, f"{_UCI_URL}/processed.{name}.data")
        for name, sha256 in _UCI_CHECKSUMS.items()
    ),
}
