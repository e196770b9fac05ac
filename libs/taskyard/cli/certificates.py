"""The certificate authority that `taskyard up --listen` makes, and the certificate that it serves with."""

import datetime
import ipaddress
import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from taskyard.core.errors import FailedPrecondition, InvalidArgument

_AUTHORITY_DAYS = 20 * 365
_SERVER_DAYS = 800  # Apple's systems refuse a server's certificate that lasts longer than 825 days.
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Certificates:
    """The files of the authority's certificate, and of the server's certificate and key."""

    ca: Path
    certificate: Path
    key: Path


def own_addresses() -> list[str]:
    """The IPv4 addresses under which other machines may reach this one."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    addresses = (each for name, found in psutil.net_if_addrs().items() if name in up for each in found)
    own = (ipaddress.ip_address(each.address) for each in addresses if each.family == socket.AF_INET)
    return [str(address) for address in own if not (address.is_loopback or address.is_link_local)]


def issue(folder: Path, hosts: Sequence[str]) -> Certificates:
    """Make a new server's certificate for these names and addresses.

    The authority is made once and then kept, because every machine that has joined trusts that one alone.
    """
    folder.mkdir(mode=0o700, exist_ok=True)
    files = Certificates(folder / "ca.crt", folder / "server.crt", folder / "server.key")
    authority, authority_key = _authority(files.ca, folder / "ca.key")
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _builder("Taskyard", authority.subject, key, _SERVER_DAYS)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, dict.fromkeys(hosts))), False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()), False)
        .sign(authority_key, hashes.SHA256())
    )
    _write_key(files.key, key)
    files.certificate.write_bytes(certificate.public_bytes(_PEM))
    return files


def _authority(path: Path, key_path: Path) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    if not path.exists():
        key, name = ec.generate_private_key(ec.SECP256R1()), f"Taskyard CA {os.urandom(4).hex()}"
        signs_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        made = (
            _builder(name, _name(name), key, _AUTHORITY_DAYS)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), True)
            .add_extension(signs_only, True)
            .sign(key, hashes.SHA256())
        )
        _write_key(key_path, key)
        path.write_bytes(made.public_bytes(_PEM))
    try:
        stored_key = serialization.load_pem_private_key(key_path.read_bytes(), None)
        assert isinstance(stored_key, ec.EllipticCurvePrivateKey)
        return x509.load_pem_x509_certificate(path.read_bytes()), stored_key
    except (OSError, ValueError) as error:
        raise FailedPrecondition(
            f"The certificate authority in {path.parent} cannot be read. Restore that folder, or delete it "
            "and invite every runtime again."
        ) from error


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(
    name: str, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    now = datetime.datetime.now(datetime.UTC)
    # It is valid from yesterday, since another machine's clock may be behind.
    valid = now - datetime.timedelta(days=1), now + datetime.timedelta(days=days)
    builder = x509.CertificateBuilder(
        issuer, _name(name), key.public_key(), x509.random_serial_number(), *valid
    )
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        pass
    try:
        return x509.DNSName(host.encode("idna").decode())
    except UnicodeError as error:
        raise InvalidArgument(f"{host!r} is neither a host's name nor an address.") from error


def _write_key(path: Path, key: ec.EllipticCurvePrivateKey) -> None:
    path.touch(mode=0o600)
    path.write_bytes(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
