"""Validate and load the public JSON Web Keys of CDS clients."""

from typing import Any

import jwt

from diagnosis_site.exceptions import ServiceError

ALGORITHMS = {"EC": "ES384", "RSA": "RS384"}
PUBLIC_KEY_MEMBERS = {"EC": ("kty", "crv", "x", "y"), "RSA": ("kty", "n", "e")}
MIN_RSA_BITS = 2048


def parse_key_set(key_set: Any) -> dict[str, dict[str, str]]:
    """Return the public keys in `key_set`, a JWK or JWK Set, by key id.

    Raises `ServiceError` for a private, weak or malformed key.
    """
    jwks = key_set.get("keys", [key_set]) if isinstance(key_set, dict) else None
    if not (isinstance(jwks, list) and jwks and all(isinstance(k, dict) for k in jwks)):
        raise _build_key_set_error('Paste a JSON Web Key Set, which starts {"keys": [.')
    keys = {}
    for key in jwks:
        if key.keys() & {"d", "k", "p", "q"}:
            raise _build_key_set_error(
                "This holds a private key, and was not saved. Paste the public keys only."
            )
        if (
            not (isinstance(kid := key.get("kid"), str) and kid.isprintable() and kid)
            or kid in keys
        ):
            raise _build_key_set_error("Each key needs a kid of its own.")
        keys[kid] = _parse_public_key(key)
    return keys


def load_public_key(jwk: dict[str, str]) -> jwt.PyJWK:
    """Load `jwk` with the one algorithm allowed for its type, which prevents a downgrade."""
    return jwt.PyJWK(jwk, ALGORITHMS[jwk["kty"]])


def _parse_public_key(jwk: dict[str, Any]) -> dict[str, str]:
    try:
        public_key = {member: jwk[member] for member in PUBLIC_KEY_MEMBERS[jwk["kty"]]}
        key_size = load_public_key(public_key).key.key_size
    except KeyError, TypeError, ValueError, jwt.PyJWTError:
        key_size = 0
    if not key_size or (jwk["crv"] != "P-384" if jwk["kty"] == "EC" else key_size < MIN_RSA_BITS):
        expected = f"an EC key on P-384, or an RSA key of {MIN_RSA_BITS} bits or more"
        raise _build_key_set_error(f"The key {jwk['kid'][:50]} must be {expected}.")
    return public_key


def _build_key_set_error(detail: str) -> ServiceError:
    return ServiceError.for_field("key_set", "invalid", detail)
