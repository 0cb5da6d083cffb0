"""An HTTP client for the station that a config names."""

import ssl

import httpx

from sweep_core.errors import InputError, SkysweepError
from sweep_core.link.credentials import StationAccess

CONNECT_TIMEOUT_S = 4.0
_OPENSSL_NO_CHECK_TIME = 0x200000


class StationUnreachable(SkysweepError):
    """Trying later may work."""


def station_client(credentials: StationAccess) -> httpx.Client:
    """Carries the token, and trusts only the station's own certificate."""
    url = _station_url(credentials.url)
    token = credentials.token.get_secret_value().strip()
    if not (token and token.isascii() and token.isprintable()):
        raise InputError("`token` under [station] is not a token from `skysweep aircraft add`")
    return httpx.Client(
        base_url=url,
        headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        verify=_trust(url, credentials.certificate),
        trust_env=False,  # A proxy set for the internet would not reach the station.
    )


def _station_url(text: str | None) -> httpx.URL:
    if text is None:
        raise InputError("the config has no station address: set `url` under [station]")
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16:
            return url
    except httpx.InvalidURL:
        pass
    raise InputError(f"{text!r} is not a station address, such as https://192.168.1.10:8420")


def _trust(url: httpx.URL, certificate: str | None) -> ssl.SSLContext:
    if certificate is None and url.scheme == "https":
        return ssl.create_default_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if certificate is not None:
        try:
            context.load_verify_locations(cadata=certificate)
        except (ssl.SSLError, ValueError, TypeError) as error:
            raise InputError("`certificate` under [station] is not a certificate in PEM") from error
        # The pin is the station's identity: its address changes from site to site, and an aircraft's
        # clock may say 1970.
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN | _OPENSSL_NO_CHECK_TIME
    return context
