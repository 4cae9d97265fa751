"""An OpenID provider on loopback, and a client that logs in through it."""

import threading
import warnings
from operator import attrgetter

import flask
import pytest
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from django.test import Client
from joserfc import jwt
from werkzeug.serving import make_server

from tests.support.site import create_http_session

# oidc-provider-mock uses server-side Authlib features that are deprecated.
with warnings.catch_warnings(action="ignore"):
    import oidc_provider_mock
ignore_provider_deprecations = pytest.mark.filterwarnings(
    "ignore::authlib.deprecate.AuthlibDeprecationWarning"
)

# It also reads two attributes of the server's request that Authlib 1.10 has only on `payload`.
# The site's client does not use this class.
for _name in ("data", "redirect_uri"):
    if not hasattr(FlaskOAuth2Request, _name):
        setattr(FlaskOAuth2Request, _name, property(attrgetter(f"payload.{_name}")))


class OidcProvider:
    """oidc-provider-mock with one registered client.

    `rewrite_id_token`, if set, takes an ID token's claims and the provider's key, and returns the
    token to send instead. `token_request` is the form data of the last token request.
    """

    def __init__(self, redirect_uris):
        app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        app.after_request(self._intercept_token_response)
        self.rewrite_id_token, self.token_request = None, {}
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        self.http = create_http_session()
        body = {"redirect_uris": redirect_uris}
        self.registration = self.http.post(f"{self.url}/oauth2/clients", json=body).json()

    def close(self):
        self.http.close()
        self._server.shutdown()
        self._server.server_close()

    def configure_site(self, settings):
        settings.OIDC_ISSUER = self.url
        settings.OIDC_CLIENT_ID = self.registration["client_id"]
        settings.OIDC_CLIENT_SECRET = self.registration["client_secret"]

    def set_claims(self, subject, **claims):
        self.http.put(f"{self.url}/users/{subject}", json=claims).raise_for_status()

    def authorize(self, client, form_data, next_url="/"):
        """Start a login in `client`, post `form_data` to the provider, and return the callback."""
        url = client.get("/sign-in/sso", {"next": next_url})["Location"]
        return self.http.post(url, form_data, allow_redirects=False).headers["Location"]

    def log_in(self, subject="s-1", next_url="/", **claims):
        """Log in `subject` with `claims`. The response's `client` holds the session."""
        client = Client()
        self.set_claims(subject, **claims)
        return client.get(self.authorize(client, {"sub": subject}, next_url))

    def _intercept_token_response(self, response):
        if flask.request.path == "/oauth2/token":
            self.token_request = flask.request.form.to_dict()
            if self.rewrite_id_token:
                body, key = response.json, flask.g.oidc_provider_mock_storage.jwk
                id_token = self.rewrite_id_token(jwt.decode(body.pop("id_token"), key).claims, key)
                response.data = flask.json.dumps(
                    body | {"id_token": id_token} if id_token else body
                )
        return response
