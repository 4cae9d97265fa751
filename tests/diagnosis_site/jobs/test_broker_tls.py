import os
import shutil
import subprocess
import sys

import pytest

from tests.support.certificates import create_certificate
from tests.support.servers import RedisServer
from tests.support.site import ROOT, find_free_port

PROBE = """
import django
django.setup()
from diagnosis_site.jobs import broker
print(broker.is_available())
"""


@pytest.mark.skipif(not shutil.which("redis-server"), reason="Redis is not installed")
@pytest.mark.parametrize(
    ("subject_alt_name", "trusted_by", "expected"),
    [
        ("IP:127.0.0.1", None, False),
        ("DNS:other.example", "system", False),
        ("DNS:other.example", "url", False),
        ("IP:127.0.0.1", "system", True),
        ("IP:127.0.0.1", "url", True),
    ],
)
@pytest.mark.slow
def test_rediss_url_connects_only_with_valid_certificate(
    tmp_path, subject_alt_name, trusted_by, expected
):
    certificate, key = create_certificate(tmp_path, subject_alt_name)
    tls_port = find_free_port()
    query = f"?ssl_ca_certs={certificate}" if trusted_by == "url" else ""
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "diagnosis_site.settings",
        "REDIS_URL": f"rediss://127.0.0.1:{tls_port}/0{query}",
        **({"SSL_CERT_FILE": str(certificate)} if trusted_by == "system" else {}),
    }
    options = ["--tls-port", str(tls_port), "--tls-auth-clients", "no"]
    options += ["--tls-cert-file", str(certificate), "--tls-key-file", str(key)]
    with RedisServer(*options):
        command = [sys.executable, "-c", PROBE]
        output = subprocess.check_output(command, env=environment, cwd=ROOT, text=True)
    assert output.strip() == str(expected)
