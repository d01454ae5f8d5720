"""Why a request failed. Only a reason is kept: libcurl's message may quote a password."""

import errno
import re
import socket

import pycurl

from dd_crawler.records import FetchError, Health, Outcome

# This machine's troubles, which are no site's fault.
NO_FILES = "no_file_descriptors"
NO_DISK = "no_temporary_space"
PROXY_DOWN = "proxy_down"
PROXY_LOGIN = "proxy_login_refused"
OWN_TROUBLES = (NO_FILES, NO_DISK, PROXY_DOWN, PROXY_LOGIN)

MALFORMED = "malformed_reply"  # libcurl would not read its head
_NO_FILES = (errno.EMFILE, errno.ENFILE)
_E_PROXY, _E_HTTP2_STREAM, _E_TOO_LARGE = 97, 92, 100  # pycurl has no names for these
_SOCKS_LOGIN = (12, 33)  # CURLPX_NO_AUTH and CURLPX_USER_REJECTED
_SOCKS_EXPIRED = 24  # CURLPX_REPLY_TTL_EXPIRED, as Tor reports a circuit's time-out
_REFUSED_HEAD = (
    pycurl.E_UNSUPPORTED_PROTOCOL,
    pycurl.E_FTP_WEIRD_SERVER_REPLY,  # for every protocol
    pycurl.E_BAD_CONTENT_ENCODING,
    pycurl.E_HTTP2,
    _E_HTTP2_STREAM,
)


def unwanted(reason: str, status: int) -> FetchError:
    return FetchError(reason, outcome=Outcome.SKIPPED, health=Health.WELL, status=status)


def no_answer(reason: str) -> FetchError:
    return FetchError(reason, retry=True, health=Health.DOWN)


def own_trouble(reason: str) -> FetchError:
    return FetchError(reason, retry=True)


def is_out_of_files() -> bool:
    try:
        socket.socket().close()
    except OSError as error:
        return error.errno in _NO_FILES
    return False


def is_bare_close(curl: pycurl.Curl) -> bool:
    """Whether the server hung up without closing TLS first. Only libcurl's words tell."""
    return bool(re.search(r"(?i)unexpected (?:tls )?eof", curl.errstr()))


def failure_of(code: int, curl: pycurl.Curl, *, is_sent: bool, has_head: bool) -> FetchError:
    """For a transfer that ended with this code of libcurl's, and brought no whole reply."""
    if code == pycurl.E_OPERATION_TIMEDOUT:
        return no_answer("timeout")
    if not is_sent:
        return _failure_to_connect(code, curl)
    if not has_head and code in _REFUSED_HEAD:
        return FetchError(MALFORMED, retry=True)
    if has_head or code in (0, _E_TOO_LARGE):
        return FetchError("broken_reply", retry=True)
    return no_answer("connection_lost")


def _failure_to_connect(code: int, curl: pycurl.Curl) -> FetchError:
    if code in (pycurl.E_URL_MALFORMAT, pycurl.E_UNSUPPORTED_PROTOCOL):
        return FetchError("bad_request")
    if curl.getinfo(pycurl.OS_ERRNO) in _NO_FILES or is_out_of_files():
        return own_trouble(NO_FILES)
    tunnel, socks = curl.getinfo(pycurl.HTTP_CONNECTCODE), curl.getinfo(pycurl.PROXY_ERROR)
    if tunnel == 407 or socks in _SOCKS_LOGIN:
        return own_trouble(PROXY_LOGIN)
    if socks == _SOCKS_EXPIRED:
        return no_answer("circuit_timeout")
    if code == _E_PROXY or tunnel >= 300:
        return no_answer("proxy")
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        return FetchError("bad_certificate")
    return no_answer("cannot_connect" if code == pycurl.E_COULDNT_CONNECT else "tls")
