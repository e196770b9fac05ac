"""How a GitHub App proves who it is."""

from datetime import datetime

from cryptography.exceptions import UnsupportedAlgorithm
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from taskyard.core.errors import InvalidArgument


def app_token(app_id: str, pem: str, now: datetime) -> str:
    """A JSON Web Token that GitHub takes from this app for the next few minutes."""
    # GitHub allows ten minutes at most. The margins are for clocks that differ.
    claims = {"iss": app_id, "iat": int(now.timestamp()) - 60, "exp": int(now.timestamp()) + 480}
    try:
        return jwt.encode({"alg": "RS256"}, claims, RSAKey.import_key(pem))
    except (ValueError, TypeError, JoseError, UnsupportedAlgorithm):
        raise InvalidArgument(
            "The app's key is not an RSA private key; use the .pem file that GitHub gave."
        ) from None
