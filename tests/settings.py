"""The production settings, with a temporary home directory."""

import atexit
import os
import shutil
import tempfile

os.environ["PRETEST_HOME"] = tempfile.mkdtemp(prefix="pretest-tests-")
atexit.register(shutil.rmtree, os.environ["PRETEST_HOME"], ignore_errors=True)
os.environ["PRETEST_TIME_ZONE"] = "UTC"
os.environ["FAIL_INVALID_TEMPLATE_VARS"] = "true"  # read by pytest-django
# As on a real site. Django loads NumPy before pytest reads any conftest.py, so it is set here.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from diagnosis_site.settings import *  # noqa: E402, F403
from diagnosis_site.settings import DATABASES, HOME  # noqa: E402

PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher"
]  # the real one is slow by design
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # In a file, so that threads lock it as they do on a real site.
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}
    # No test can lose power, so a commit need not wait for the disk.
    DATABASES["default"]["OPTIONS"]["init_command"] += ";PRAGMA synchronous=OFF"
# Django's test server, unlike the real one, serves stored files, and would hide pages with them.
MEDIA_URL = "/media/"
