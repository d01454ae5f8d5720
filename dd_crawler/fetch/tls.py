"""TLS as browsers have it: their cipher suites, and intermediate certificates fetched."""

import asyncio
import contextlib
import os
import ssl
import warnings
from collections.abc import Awaitable, Callable
from functools import cache
from ipaddress import ip_address
from typing import TYPE_CHECKING

import pycurl

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from cryptography.x509.verification import Store

# Chromium's for TLS 1.2, and those with DHE or SHA-2 in CBC mode, which Python accepts.
_CIPHERS = (
    "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:DHE+AESGCM:DHE+AES+SHA256:"
    "AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA:!aNULL:!PSK:!DSS:!AESCCM"
)
_WHOLE_BUNDLE = 50_000  # bytes
_MOST_FETCHED = 3
NO_ISSUER = (20, 21)  # OpenSSL's results for a chain that stops short


def tls_settings() -> dict[int, object]:
    """Trust is what Python's is, so SSL_CERT_FILE and SSL_CERT_DIR apply."""
    paths = ssl.get_default_verify_paths()
    # libcurl parses the file for each connection if it has a folder too, so it gets the folder
    # only if that may hold more.
    has_all = paths.cafile and os.path.getsize(paths.cafile) > _WHOLE_BUNDLE  # noqa: PTH202
    folder = None if has_all and paths.openssl_capath_env not in os.environ else paths.capath
    return {
        pycurl.SSL_CIPHER_LIST: _CIPHERS,
        pycurl.SSLVERSION: pycurl.SSLVERSION_TLSv1_2,
        pycurl.CAINFO: paths.cafile,
        pycurl.CAPATH: folder,
        pycurl.PROXY_CAINFO: paths.cafile,
        pycurl.PROXY_CAPATH: folder,
    }


def verifying(verifies: bool) -> dict[int, object]:
    return {pycurl.SSL_VERIFYPEER: int(verifies), pycurl.SSL_VERIFYHOST: 2 * verifies}


def trusting(issuers: bytes) -> dict[int, object]:
    """libcurl verifies the server as ever, with these in place of the trusted roots."""
    return {
        pycurl.CAINFO: None,
        pycurl.CAINFO_BLOB: issuers,
        pycurl.SSL_OPTIONS: pycurl.SSLOPT_NO_PARTIALCHAIN,
    }


async def complete_chain(
    host: str, presented: list[bytes], download: Callable[[str], Awaitable[bytes]]
) -> bytes:
    """The issuers of a server's certificate up to a trusted root, as PEM, or b"" if none lead
    there. `presented` is what the server sent, leaf first, and `download` gives b"" if it fails."""
    from cryptography import x509

    with contextlib.suppress(ValueError, IndexError, x509.InvalidVersion, x509.DuplicateExtension):
        leaf, *others = map(x509.load_pem_x509_certificate, presented)
        last = leaf
        for _ in range(_MOST_FETCHED):
            fetched = _certificates(await download(_issuer_url(last)))
            others += fetched
            if chain := await asyncio.to_thread(_verified, host, leaf, others):
                return chain
            last = next((one for one in fetched if one.subject == last.issuer), fetched[0])
    return b""


def _issuer_url(certificate: "Certificate") -> str:
    from cryptography import x509

    urls: list[str] = [
        access.access_location.value
        for extension in certificate.extensions
        if isinstance(extension.value, x509.AuthorityInformationAccess)
        for access in extension.value
        if access.access_method == x509.oid.AuthorityInformationAccessOID.CA_ISSUERS
        and isinstance(access.access_location, x509.UniformResourceIdentifier)
    ]
    return [url for url in urls if url.startswith("http")][0]  # noqa: RUF015


def _certificates(data: bytes) -> "list[Certificate]":
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import pkcs7

    if b"-----BEGIN CERTIFICATE" in data:
        return x509.load_pem_x509_certificates(data)
    try:
        return [x509.load_der_x509_certificate(data)]
    except ValueError:
        return pkcs7.load_der_pkcs7_certificates(data)


def _verified(host: str, leaf: "Certificate", others: "list[Certificate]") -> bytes:
    """Checked here first, since libcurl would take a self-signed download for a root."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding
    from cryptography.x509.verification import PolicyBuilder, VerificationError

    name: x509.IPAddress | x509.DNSName
    try:
        name = x509.IPAddress(ip_address(host.strip("[]")))
    except ValueError:
        name = x509.DNSName(host.rstrip("."))
    roots = _roots(ssl.get_default_verify_paths())
    try:
        chain = PolicyBuilder().store(roots).build_server_verifier(name).verify(leaf, others)
    except VerificationError:
        return b""
    return b"".join(issuer.public_bytes(Encoding.PEM) for issuer in chain[1:])


@cache
def _roots(paths: ssl.DefaultVerifyPaths) -> "Store":
    from cryptography import x509
    from cryptography.x509.verification import Store

    roots = []
    with warnings.catch_warnings(action="ignore"):  # some old roots break today's rules
        for root in ssl.create_default_context(cafile=paths.cafile).get_ca_certs(binary_form=True):
            with contextlib.suppress(ValueError):
                roots.append(x509.load_der_x509_certificate(root))
    return Store(roots)
