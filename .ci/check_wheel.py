"""Install Pretest outside the checkout, from a wheel and from a git URL, and test each.

The git URL installs the last commit, not the working tree.
"""

import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from diseases import list_disease_keys
from tests.support.site import ROOT, Site

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
ANSWERS = {"age": 60, "sex": "male", "bmi": 31}


def install_in_new_environment(requirement: str, directory: Path) -> Path:
    """Install `requirement` in a new environment at `directory`, and return its command.

    The environment shares this one's dependencies, to avoid downloading them again.
    """
    venv.create(directory)
    (packages,) = directory.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([*PIP, "--python", directory / "bin/python", "install", requirement], check=True)
    assert (packages / "diagnosis_site/templates/base.html").exists()
    assert (packages / "diagnosis_site/locale/hi/LC_MESSAGES/django.mo").exists()
    return directory / "bin/pretest"


def run_smoke_test(command: Path, home: Path) -> None:
    with Site(home) as site:
        site.command = [str(command)]
        del site.env["PYTHONPATH"]
        site.start()
        browser = site.create_first_admin()
        for key in list_disease_keys():
            form = browser.get(f"{site.url}/assess/{key}")
            assert form.ok, key
            static_files = re.findall(r'"(/static/[^"]+)"', form.text)
            assert static_files
            for path in static_files:
                assert browser.get(site.url + path).ok, path
        body = {"disease": "diabetes", "answers": ANSWERS}
        assessment = (
            site.create_client("doctor").post(f"{site.url}/api/v1/assessments", json=body).json()
        )
        assert assessment["model"], assessment
        assert 0 < assessment["probability"] < 1
        site.stop()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        subprocess.run(
            [*PIP, "wheel", "--no-deps", "--wheel-dir", temporary_directory, ROOT], check=True
        )
        (wheel,) = temporary_directory.glob("*.whl")
        for source, requirement in {"wheel": str(wheel), "git": f"git+{ROOT.as_uri()}"}.items():
            run_smoke_test(
                install_in_new_environment(requirement, temporary_directory / source),
                temporary_directory / f"{source}-home",
            )


if __name__ == "__main__":
    main()
