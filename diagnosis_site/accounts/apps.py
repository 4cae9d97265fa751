from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in
from django.db.models.signals import post_save


class AccountsConfig(AppConfig):
    name = "diagnosis_site.accounts"

    def ready(self) -> None:
        from diagnosis_site.accounts.memberships import enrol_users_in_first_clinic
        from diagnosis_site.accounts.sessions import record_login_time

        user_logged_in.connect(record_login_time)
        post_save.connect(enrol_users_in_first_clinic, "clinics.Clinic")
