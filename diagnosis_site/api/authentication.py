"""Bearer token authentication."""

from django.utils.translation import gettext
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from diagnosis_site.accounts.models import Token, User
from diagnosis_site.accounts.services.tokens import authenticate_token


class BearerTokenAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, Token]:
        if not (token := authenticate_token(key)):
            raise AuthenticationFailed(gettext("This token is unknown, expired or revoked."))
        return token.user, token
