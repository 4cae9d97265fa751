from django.urls import path

from diagnosis_site.accounts.views import (
    account,
    clinics,
    login,
    one_time_links,
    sso,
    tokens,
    users,
)

urlpatterns = [
    path("sign-in", login.log_in, name="sign-in"),
    path("sign-in/code", login.verify_second_factor, name="sign-in-code"),
    path("sign-in/sso", sso.start_sso_login, name="sso-start"),
    path("sign-in/sso/callback", sso.finish_sso_login, name="sso-callback"),
    path("sign-out", login.log_out, name="sign-out"),
    path("held-forms/<uuid:id>", login.recover_form, name="held-form"),
    path("first-admin/<str:secret>", one_time_links.set_up_first_admin, name="first-admin"),
    path("set-password/<uuid:id>/<str:secret>", one_time_links.set_password, name="set-password"),
    path("account", account.show_account, name="account"),
    path("account/clinic", clinics.choose_clinic, name="choose-clinic"),
    path("account/second-factor", account.set_up_second_factor, name="second-factor"),
    path("account/second-factor/remove", account.remove_second_factor, name="remove-second-factor"),
    path("users", users.manage_users, name="users"),
    path("users/second-factor", users.require_second_factor, name="require-second-factor"),
    path("users/<uuid:id>", users.edit_user, name="user"),
    path("users/<uuid:id>/link", sso.link_user, name="user-link"),
    path("users/<uuid:id>/<slug:button>", users.run_user_action, name="user-button"),
    path("tokens", tokens.manage_tokens, name="tokens"),
    path("tokens/<uuid:id>/revoke", tokens.revoke_token, name="revoke-token"),
]
