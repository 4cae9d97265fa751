from django.contrib.auth.password_validation import UserAttributeSimilarityValidator
from django.utils.translation import gettext


class NameSimilarityValidator(UserAttributeSimilarityValidator):
    """Django's validator, whose own message would include an untranslated field name."""

    def get_error_message(self) -> str:
        return gettext("The password is too similar to the name or username.")
