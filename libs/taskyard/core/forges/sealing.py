"""Sealing a git credential, so that only the runtime that asked for it can read it."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from google.protobuf.message import DecodeError

from taskyard.core.errors import DataLoss, InvalidArgument
from taskyard.v1.credential_pb2 import GitCredential

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)
_PURPOSE = b"taskyard git credential"


def seal(credential: GitCredential, public_key: bytes) -> bytes:
    """Encrypt a credential for the holder of one `Recipient`."""
    try:
        key = X25519PublicKey.from_public_bytes(public_key)
        return _SUITE.encrypt(credential.SerializeToString(), key, _PURPOSE)
    except ValueError:
        raise InvalidArgument("public_key: it is not a usable X25519 key.") from None


class Recipient:
    """A key for one loan. It exists only in memory, so what was sealed to it is useless afterwards."""

    def __init__(self) -> None:
        self._key = X25519PrivateKey.generate()
        self.public_key = self._key.public_key().public_bytes_raw()

    def open(self, sealed: bytes) -> GitCredential:
        """Decrypt a credential that was sealed to this key."""
        try:
            return GitCredential.FromString(_SUITE.decrypt(sealed, self._key, _PURPOSE))
        except (InvalidTag, ValueError, DecodeError):
            raise DataLoss("The credential was not sealed to this runtime's key.") from None
