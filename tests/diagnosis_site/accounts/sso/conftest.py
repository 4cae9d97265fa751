from contextlib import closing

import pytest

from tests.support.oidc import OidcProvider


@pytest.fixture(scope="session")
def running_provider():
    with closing(OidcProvider(["http://testserver/sign-in/sso/callback"])) as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings, db):
    running_provider.rewrite_id_token = None
    running_provider.configure_site(settings)
    return running_provider
