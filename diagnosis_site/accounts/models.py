import re
from functools import cached_property
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext, pgettext_lazy

from diagnosis_site.audit.services import record_audit_entry
from diagnosis_site.clinics.access import ClinicScope
from diagnosis_site.clinics.models import Clinic
from diagnosis_site.exceptions import ErrorDetail, ServiceError
from diagnosis_site.ids import UUIDModel

# Excludes the colon, which is reserved for the usernames of service accounts.
USERNAME_PATTERN = re.compile(r"[\w.@+-]{1,150}")
MAX_SUBJECT_LENGTH = 255  # the limit of OpenID Connect
PROVISIONED_ACTION = "user.added_by_provider"


class Role(models.TextChoices):
    DOCTOR = "doctor", pgettext_lazy("role", "Doctor")
    ADMIN = "admin", pgettext_lazy("role", "Admin")
    INTEGRATION = "integration", pgettext_lazy("role", "Integration")
    NURSE = "nurse", pgettext_lazy("role", "Nurse")
    ANALYST = "analyst", pgettext_lazy("role", "Analyst")


INTERACTIVE_ROLES = (Role.DOCTOR, Role.NURSE, Role.ANALYST, Role.ADMIN)


class UserManager(BaseUserManager["User"]):
    def get_service_account(self, name: str, role: str) -> User:
        """Get or create the service account of `name` and `role`, which has no usable password."""
        defaults = {"name": name, "role": role, "is_service": True, "password": "!"}
        return self.get_or_create(username=f"{role}:{name}", defaults=defaults)[0]

    def get_command_line_user(self) -> User:
        return self.get_service_account("Command line", Role.ADMIN)

    def create_user(self, *, username: str, name: str, role: str, password: str | None) -> User:
        """Validate and insert an interactive user. The caller must hold `LoginPolicy.lock_row()`.

        An empty `password` is stored as unusable, to be set through a one-time link.
        """
        user = User(username=User.normalize_username(username), name=name or username, role=role)
        if not USERNAME_PATTERN.fullmatch(user.username):
            detail = gettext("Use up to 150 letters, digits and . @ + - _ with no spaces.")
            raise ServiceError.for_field("username", "invalid", detail)
        if self.filter(username=user.username).exists():
            raise ServiceError.for_field(
                "username", "taken", gettext("Someone already has this username.")
            )
        if password:
            user.set_validated_password(password)
        else:
            user.set_unusable_password()
        user.save()
        return user

    @transaction.atomic
    def create_superuser(self, username: str, password: str | None = None) -> User:
        """Create and audit an admin, for Django's `createsuperuser` command."""
        LoginPolicy.lock_row()
        try:
            admin = self.create_user(username=username, name="", role=Role.ADMIN, password=password)
        except ServiceError as error:
            raise ValidationError(error.detail) from error
        record_audit_entry(self.get_command_line_user(), "user.added_as_admin", subject=admin.id)
        return admin

    def exclude_service_accounts(self) -> models.QuerySet[User]:
        return self.filter(is_service=False)

    def filter_active_admins(self) -> models.QuerySet[User]:
        return self.exclude_service_accounts().filter(role=Role.ADMIN, is_active=True)

    def get_by_natural_key(self, username: str | None) -> User:
        return self.exclude_service_accounts().get(username=User.normalize_username(username or ""))


class User(UUIDModel, AbstractBaseUser):
    """An interactive user or a service account.

    It is deactivated and never deleted, because audit entries reference it.
    """

    username = models.CharField(max_length=150, unique=True)
    name = models.CharField(max_length=150, blank=True)
    role = models.CharField(max_length=20, choices=Role, blank=True)  # blank allows nothing
    is_active = models.BooleanField(default=True)
    is_service = models.BooleanField(default=False)
    # Incrementing it invalidates every session of this user.
    session_epoch = models.PositiveIntegerField(default=0, db_default=0)
    # Ignored while the site has one clinic. An admin may use every clinic, whatever it holds.
    clinics = models.ManyToManyField(Clinic, related_name="users", blank=True)
    language = models.CharField(max_length=10, blank=True, default="", db_default="")

    USERNAME_FIELD = "username"
    objects = UserManager()

    def __str__(self) -> str:
        return self.name or self.username

    @classmethod
    def normalize_username(cls, username: Any) -> Any:
        """Strip and case-fold `username`. SQLite's case-insensitive lookups cover only ASCII."""
        return super().normalize_username(username).strip().casefold()

    def get_session_auth_hash(self) -> str:
        state = f"{self.password}:{self.session_epoch}"
        return salted_hmac("session", state, algorithm="sha256").hexdigest()

    def set_validated_password(self, password: str) -> None:
        """Set `password` without saving. Raise `ServiceError` if a validator rejects it."""
        try:
            validate_password(password, self)
        except ValidationError as error:
            errors = [ErrorDetail("password1", "weak", message) for message in error.messages]
            raise ServiceError(gettext("Choose a stronger password."), errors) from None
        self.set_password(password)

    @property
    def audit_label(self) -> str:
        """The username or, since a service account's can contain an id, its name and role."""
        return f"{self} ({self.role})" if self.is_service else self.username

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @cached_property
    def clinic_scope(self) -> ClinicScope:
        """This user's access to clinics, as it was when first read."""
        clinics = list(Clinic.objects.order_by("id"))
        member_ids = set(self.clinics.values_list("id", flat=True)) if len(clinics) > 1 else ()
        return ClinicScope.build(clinics, member_ids, is_admin=self.is_admin)

    def has_role(self, *roles: str) -> bool:
        """Return whether this user is an admin or has one of `roles`."""
        return self.is_admin or self.role in roles


class ExternalIdentity(UUIDModel):
    """The OpenID Connect identity with which `user` logs in."""

    user = models.ForeignKey(User, models.PROTECT, related_name="identities", db_index=False)
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=MAX_SUBJECT_LENGTH)
    # Whether the ID token of the last login had each claim.
    has_role_claim = models.BooleanField(default=False)
    has_clinics_claim = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_user_per_identity"),
            models.UniqueConstraint(fields=["user", "issuer"], name="one_identity_per_issuer"),
        ]

    def __str__(self) -> str:
        return f"Identity of {self.user}"


class Token(UUIDModel):
    """An API token, stored as a hash.

    Tokens with the same name, role and clinics share a service account.
    """

    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Token for {self.user}"

    @property
    def is_usable(self) -> bool:
        is_expired = self.expires_at is not None and self.expires_at <= timezone.now()
        return not (is_expired or self.revoked_at) and self.user.is_active


class LoginPolicy(models.Model):
    """Singleton row of site-wide login settings."""

    requires_second_factor = models.BooleanField(default=False)

    class Meta:
        db_table = "accounts_signinpolicy"

    def __str__(self) -> str:
        return "Login policy"

    @classmethod
    def lock_row(cls) -> LoginPolicy:
        """Lock and return the singleton row, to serialize concurrent changes to accounts."""
        return cls.objects.select_for_update().get_or_create(id=1)[0]


class PendingForm(UUIDModel):
    """A form posted after its session expired. The key to `sealed` is only in a cookie."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    sealed = models.TextField()
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "accounts_heldform"

    def __str__(self) -> str:
        return f"Pending form of {self.user}"


class FormSubmission(UUIDModel):
    """A page's POST that is running or has completed. See `diagnosis_site.accounts.submissions`."""

    key = models.CharField(max_length=64, unique=True)  # an HMAC of the URL and the posted data
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    is_finished = models.BooleanField(default=False)
    encrypted_response = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Form submission {self.id}"
