"""One real web server, reached directly and through nginx as docs/deployment.md configures it."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest
import requests

from tests.support.certificates import create_certificate
from tests.support.servers import create_temporary_database
from tests.support.site import (
    ROOT,
    Site,
    create_http_session,
    find_free_port,
    parse_hidden_fields,
    wait_until,
)
from tests.support.stalled_connections import stall_connections
from tests.support.users import PASSWORD

NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
NGINX_CONFIG = """
daemon off;
master_process off;
pid {directory}/nginx.pid;
events {{}}
http {{
    client_body_temp_path {directory}/body;
    proxy_temp_path {directory}/proxy;
    fastcgi_temp_path {directory}/fastcgi;
    scgi_temp_path {directory}/scgi;
    uwsgi_temp_path {directory}/uwsgi;
    {server_block}
}}
"""
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not NGINX, reason="nginx is not installed")]


@pytest.fixture(scope="module")
def public_url():
    return f"https://127.0.0.1:{find_free_port()}"


@pytest.fixture(scope="module")
def site(tmp_path_factory, public_url):
    with ExitStack() as stack:
        variables = {"PRETEST_URL": public_url, "PRETEST_WEB_PROCESSES": "1"}
        if server_url := os.environ.get("DATABASE_URL"):
            variables["DATABASE_URL"] = stack.enter_context(create_temporary_database(server_url))
        site = stack.enter_context(Site(tmp_path_factory.mktemp("web") / "home", **variables))
        site.start("web")
        yield site


@pytest.fixture(scope="module")
def certificate(site, public_url):
    """Run nginx with the documented block, changed only in its addresses and file paths."""
    directory = site.home.parent
    certificate, key = create_certificate(directory)
    guide = (ROOT / "docs/deployment.md").read_text()
    server_block = re.search(r"```nginx\n(.*?)```", guide, re.DOTALL)[1]
    for documented, actual in {
        "listen 443": f"listen {public_url.removeprefix('https://')}",
        "http://127.0.0.1:8000": site.url,
        "/etc/ssl/pretest.crt": str(certificate),
        "/etc/ssl/private/pretest.key": str(key),
    }.items():
        assert documented in server_block
        server_block = server_block.replace(documented, actual)
    config = directory / "nginx.conf"
    config.write_text(NGINX_CONFIG.format(directory=directory, server_block=server_block))

    def is_listening():
        with suppress(requests.ConnectionError), create_http_session() as session:
            return session.get(f"{public_url}/healthz", verify=certificate).ok

    with subprocess.Popen([NGINX, "-c", config, "-e", directory / "nginx.log"]) as nginx:
        try:
            wait_until(is_listening, 20)
            yield str(certificate)
        finally:
            nginx.terminate()


@pytest.fixture(scope="module")
def admin_session(site, public_url, certificate):
    with create_http_session() as session:
        session.verify, session.headers["Origin"] = certificate, public_url
        link = re.search(r"https://\S+/first-admin/\S+", site.log_path.read_text())[0]
        post_form(session, link, username="ada", password1=PASSWORD, password2=PASSWORD)
        yield session


@pytest.fixture(scope="module")
def api_session(site, certificate):
    with site.create_client("admin") as session:
        session.verify = certificate
        yield session


def post_form(session, url, files=None, **fields):
    data = parse_hidden_fields(session.get(url, timeout=30).text) | fields
    response = session.post(url, data, files=files, timeout=30)
    response.raise_for_status()
    return response


def test_nginx_form_is_saved_with_secure_cookies(admin_session, public_url):
    response = post_form(admin_session, f"{public_url}/assess/tb", age="47")
    assert response.url.startswith(f"{public_url}/assessments/")
    assert "max-age=31536000" in response.headers["Strict-Transport-Security"]
    cookies = {cookie.name: cookie.secure for cookie in admin_session.cookies}
    assert cookies == {"csrftoken": True, "sessionid": True}


def test_nginx_form_from_other_origin_is_rejected(admin_session, public_url):
    url = f"{public_url}/tokens"
    data = parse_hidden_fields(admin_session.get(url).text) | {
        "name": "x",
        "role": "admin",
        "days": "1",
    }
    response = admin_session.post(url, data, headers={"Origin": "https://elsewhere.example"})
    assert response.status_code == 403


def test_nginx_large_upload_is_not_truncated(site, admin_session, public_url):
    content = b"age,sex\n" + b"47,female\n" * 300_000
    post_form(admin_session, f"{public_url}/score", {"file": ("a.csv", content)}, disease="tb")
    stored_files = [path for path in (site.home / "files").rglob("*") if path.is_file()]
    assert content in [path.read_bytes() for path in stored_files]


def test_nginx_api_links_use_public_url(api_session, public_url):
    body = {"disease": "tb", "rows": [{"answers": {"age": 47}}] * 3}
    batch = api_session.post(f"{public_url}/api/v1/assessments/batch", json=body)
    assert len(batch.json()["results"]) == 3
    next_url = api_session.get(f"{public_url}/api/v1/assessments?limit=1").json()["next"]
    assert next_url.startswith(public_url)
    assert api_session.get(next_url).json()["results"]


def test_nginx_client_address_ignores_forwarded_header(site, public_url, certificate):
    with create_http_session() as session:
        session.verify = certificate
        session.headers.update({"Origin": public_url, "X-Forwarded-For": "203.0.113.9"})
        post_form(session, f"{public_url}/sign-in", username="nobody", password="wrong")
    [(address,)] = site.run_query("SELECT ip_address FROM axes_accessattempt")
    assert str(address) == "127.0.0.1"


def test_plain_http_redirects_to_public_url(site, public_url):
    with create_http_session() as session:
        response = session.get(f"{site.url}/sign-in", allow_redirects=False)
    assert response.headers["Location"] == f"{public_url}/sign-in"


def test_head_request_logs_nothing(site):
    log_before = site.log_path.read_text()
    with create_http_session() as session:
        assert session.head(f"{site.url}/readyz").status_code == 200
        assert session.get(f"{site.url}/readyz").json() == {"status": "ok"}
    assert site.log_path.read_text() == log_before


@pytest.mark.parametrize("path", ["/score", "/api/v1/imports"])
def test_truncated_upload_returns_400(site, api_session, path):
    headers = {
        "Authorization": api_session.headers["Authorization"],
        "Content-Type": "multipart/form-data; boundary=b",
        "Content-Length": "9000000",
        "X-Forwarded-Proto": "https",
    }
    log_before = site.log_path.read_text()
    with closing(HTTPConnection("127.0.0.1", site.port, timeout=30)) as client:
        client.request("POST", path, b"--b", headers)
        client.sock.shutdown(socket.SHUT_WR)
        assert client.getresponse().status == 400
    assert site.log_path.read_text() == log_before


def test_stalled_connections_do_not_block_form(site, admin_session, api_session, public_url):
    with stall_connections(site.port, api_session.headers["Authorization"]):
        response = post_form(admin_session, f"{public_url}/assess/tb", age="48")
    assert response.url.startswith(f"{public_url}/assessments/")
