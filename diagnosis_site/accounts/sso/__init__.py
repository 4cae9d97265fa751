"""Single sign-on with OpenID Connect.

`provider` runs the protocol, `claims` reads the verified claims, and `services` applies them to an
account. Only `provider` imports Authlib, and only at the first sign-in.
"""
