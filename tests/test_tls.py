"""The TLS that browsers accept, and no other, and HTTP/2."""

import datetime
import shutil
import ssl
import subprocess
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from dd_crawler.fetch.http import Fetch
from dd_crawler.worker.requests import response_from
from tests.support.raw import RawServer, fetch_all, head, result_of
from tests.support.servers import free_port, wait_until
from tests.support.web import Reply

KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
REPLY = head() + b"<p>"  # with no length, and RawServer does not close TLS


def certificate(name, issuer, *, issuer_url=None, signer=KEY):
    """One for an address is a server's, and any other an authority's."""
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={text}") for text in (name, issuer))
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    key = (signer if subject == issuer else KEY).public_key()
    built = x509.CertificateBuilder(
        issuer, subject, key, x509.random_serial_number(), now - day, now + day
    ).add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
    if name[0].isdigit():
        names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(name))])
        built = built.add_extension(names, False)
    else:
        built = built.add_extension(x509.BasicConstraints(True, None), True)
        built = built.add_extension(x509.KeyUsage(*[False] * 5, True, True, False, False), True)
    if issuer_url:
        where = x509.AccessDescription(
            x509.oid.AuthorityInformationAccessOID.CA_ISSUERS,
            x509.UniformResourceIdentifier(issuer_url),
        )
        built = built.add_extension(x509.AuthorityInformationAccess([where]), False)
    return built.sign(signer, hashes.SHA256())


@pytest.fixture
def serving(tmp_path, monkeypatch):
    """Trusts "root", and gives a function that makes a server's context."""
    (tmp_path / "root.pem").write_bytes(certificate("root", "root").public_bytes(Encoding.PEM))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))

    def context(leaf):
        key = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (tmp_path / "leaf.pem").write_bytes(leaf.public_bytes(Encoding.PEM) + key)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "leaf.pem")
        return tls

    return context


def published(web, issuer, host="127.0.0.1"):
    return web.site({"/ca": Reply(issuer.public_bytes(Encoding.DER))}, host=host)


@pytest.mark.parametrize("cipher", ["ECDHE-RSA-AES128-SHA", "AES128-GCM-SHA256", "AES256-SHA"])
def test_browsers_cipher_suites(serving, cipher):
    tls = serving(certificate("127.0.0.1", "root"))
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    tls.set_ciphers(cipher)
    with RawServer(REPLY, tls=tls) as server:
        assert result_of(server.url) == b"<p>"


def test_a_bad_head_is_forgiven_over_tls_but_a_bad_certificate_is_not(serving):
    for name, result in (("127.0.0.1", b"<p>"), ("127.0.0.2", "bad_certificate")):
        tls = serving(certificate(name, "root"))
        with RawServer(head(b"no colon") + b"<p>", tls=tls) as server:
            assert result_of(server.url) == result


def test_missing_intermediates_are_fetched_once_and_without_credentials(serving, web, tmp_path):
    upper = published(web, certificate("upper", "root"))
    lower = published(web, certificate("lower", "upper", issuer_url=upper("/ca")))
    tls = serving(certificate("127.0.0.1", "lower", issuer_url=lower("/ca")))
    (tmp_path / "headers.txt").write_text("Authorization: Bearer key")
    with RawServer(REPLY, tls=tls) as server:
        replies = fetch_all(server.url, server.url, HEADERS_FILE=str(tmp_path / "headers.txt"))
    assert [reply.body for reply in replies] == [b"<p>"] * len(server.requests) == [b"<p>"] * 2
    assert [hit.headers["Authorization"] for hit in lower.hits + upper.hits] == [None, None]


@pytest.mark.parametrize(
    ("name", "issuer"),
    [
        ("127.0.0.1", lambda: certificate("middle", "middle")),
        ("127.0.0.1", lambda: certificate("middle", "root", signer=OTHER_KEY)),
        ("127.0.0.2", lambda: certificate("middle", "root")),
    ],
    ids=["self-signed", "not signed by the root", "another host's"],
)
def test_a_fetched_certificate_is_not_trusted_for_that(serving, web, name, issuer):
    authority = published(web, issuer())
    tls = serving(certificate(name, "middle", issuer_url=authority("/ca")))
    with RawServer(REPLY, tls=tls) as server:
        assert result_of(server.url) == "bad_certificate"
    assert server.requests == []


def test_an_intermediate_is_fetched_only_from_an_allowed_address(serving, web):
    authority = published(web, certificate("middle", "root"), host="127.0.77.1")
    tls = serving(certificate("127.0.0.1", "middle", issuer_url=authority("/ca")))
    with RawServer(REPLY, tls=tls) as server:
        assert (result_of(server.url), authority.hits) == ("bad_certificate", [])
        assert result_of(server.url, ALLOWED_NETWORKS="127.0.77.0/24") == b"<p>"


NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d ssl http2; ssl_certificate leaf.pem; ssl_certificate_key leaf.pem;
    default_type text/html;
    add_header Set-Cookie a=1;
    location / { return 200 "<p>$server_protocol $connection_requests $http_cookie"; }
    location /video { default_type video/mp4; return 200 "film"; }
  }
}
"""


def test_http2(serving, tmp_path):
    if not (nginx := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    serving(certificate("127.0.0.1", "root"))
    url = f"https://127.0.0.1:{(port := free_port())}/"
    (tmp_path / "nginx.conf").write_text(NGINX % port)
    server = subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    try:
        wait_until(lambda: isinstance(result_of(Fetch(url, on_seed_host=True)), bytes))
        _, video, last = fetch_all(url, f"{url}video", url)
    finally:
        server.kill()
        server.wait()
    assert (video.reason, last.body) == ("not_a_page", b"<p>HTTP/2.0 3 a=1")
    assert response_from(last, is_page=True).headers["Content-Type"] == b"text/html"
