from django.utils.translation import gettext_lazy as _

from diagnosis_site.accounts.models import User

# The HTTP status and the message of each code.
REJECTIONS = {
    "provider_unavailable": (
        503,
        _(
            "Your organisation’s sign-in service is not answering. Try again in a minute, or sign "
            "in with a Pretest password if you have one."
        ),
    ),
    "provider_denied": (403, _("Your organisation’s sign-in service did not sign you in.")),
    "invalid_response": (
        400,
        _("This sign-in has expired, has been used already, or could not be verified."),
    ),
    "switched_off": (403, _("Your account is switched off. Ask an admin if you need it.")),
    "no_role": (403, _("You have no role in Pretest. Ask an admin to give you one.")),
    "no_clinic": (403, _("You have not been added to a clinic. Ask an admin to add you.")),
    "unknown_clinic": (
        403,
        _("Your organisation has put you in a clinic that this site does not have. Tell an admin."),
    ),
    "last_admin": (
        403,
        _(
            "Your organisation no longer lists you as an admin, but this site has no other. "
            "Another admin must be made first."
        ),
    ),
}


class LoginRejectedError(Exception):
    """A login failed for the reason `code`, a key of `REJECTIONS`. `account` is set if known."""

    def __init__(self, code: str, account: User | None = None) -> None:
        super().__init__(code)
        self.code, self.account = code, account
        self.status, self.message = REJECTIONS[code]
