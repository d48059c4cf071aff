"""One POST and its reply. httpx's own pool collapses under concurrency, so this drives the aiohttp transport."""

import os
import re
import ssl
import zlib
from collections.abc import ItemsView, Mapping
from ipaddress import ip_address
from typing import NamedTuple, cast
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from prober import __version__
from prober.secrets import quote
from prober.targets.base import MAX_REPLY_BYTES, Failure, Fault
from prober.targets.replies.probabilities import broken, too_large
from prober.wording import say

CONNECT_TIMEOUT_S = 10
KEEP_ALIVE_S = 30
_EXTENSIONS = {"timeout": {"connect": CONNECT_TIMEOUT_S}}
_HEADERS = {
    "User-Agent": f"prober/{__version__}",
    "Accept": "application/json",
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
}


class Received(NamedTuple):
    status: int
    headers: dict[bytes, bytes]  # by lower-case name
    body: bytes


class _FixedHeaders(httpx.Headers):
    """Decoded once, and not for every request."""

    def __init__(self, headers: Mapping[str, str]) -> None:
        super().__init__(_HEADERS)
        self.update(headers)
        self._items = super().items()

    def items(self) -> ItemsView[str, str]:
        return self._items


class _Post(httpx.Request):
    """Used for one body after another, since making a request costs a twentieth of a call."""

    body = b""

    @property
    def content(self) -> bytes:
        return self.body


class Transport:
    """Follows no redirect, and opens as many connections as the engine has requests in flight."""

    def __init__(self, url: str, headers: Mapping[str, str], secrets: tuple[str, ...]) -> None:
        self._url, self._headers, self._secrets = httpx.URL(url), _FixedHeaders(headers), secrets
        self._idle: list[_Post] = []
        proxy = _proxy(self._url)
        plain = self._url.scheme == "http" and proxy is None
        self._aiohttp = AiohttpTransport(
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,  # loading the CAs takes a while
            limits=httpx.Limits(max_connections=None, keepalive_expiry=KEEP_ALIVE_S),
            proxy=proxy,
        )

    async def post(self, body: bytes) -> Received:
        request = self._idle.pop() if self._idle else _Post("POST", self._url, extensions=_EXTENSIONS)
        request.headers, request.body = self._headers, body
        try:
            response = await self._aiohttp.handle_async_request(request)
            self._idle.append(request)
            stream = cast(httpx.AsyncByteStream, response.stream)
            chunks, size = [], 0
            try:
                async for chunk in stream:
                    size += len(chunk)
                    if size > MAX_REPLY_BYTES:
                        raise too_large()
                    chunks.append(chunk)
            except BaseException:  # read to its end, a reply frees its connection by itself
                await stream.aclose()
                raise
        except UnicodeError:  # the transport cannot pass on a status line that is not UTF-8
            raise broken(say("targets.network.not_http")) from None
        except (httpx.TransportError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self._failure(error.__cause__ if isinstance(error, httpx.TransportError) else error) from None
        headers = {name.lower(): value for name, value in response.headers.raw}
        content = b"".join(chunks)
        if headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
            content = _inflate(content)
        return Received(response.status_code, headers, content)

    async def aclose(self) -> None:
        await self._aiohttp.aclose()

    def _failure(self, error: BaseException | None) -> Failure:
        fault, reason, advice = _meaning(error)
        # A response error's own text ends with the URL, query included.
        said = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        said = re.sub(r" ssl:(<[^>]*>|default|True)", "", said)
        return Failure(fault, reason, say("targets.with_cause", advice=advice, cause=quote(said, self._secrets)))


def _meaning(error: BaseException | None) -> tuple[Fault, str, str]:
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return Fault.ACCOUNT, "certificate", say("targets.network.certificate")
        case aiohttp.ClientConnectorSSLError() if not isinstance(error.os_error, ssl.SSLEOFError):
            return Fault.ACCOUNT, "tls", say("targets.network.tls")
        case aiohttp.ClientHttpProxyError(status=status) if status < 500:
            return Fault.ACCOUNT, "proxy", say("targets.network.proxy_refused", status=status)
        case aiohttp.ClientHttpProxyError() | aiohttp.ClientProxyConnectionError():
            return Fault.OUTAGE, "proxy", say("targets.network.proxy_down")
        case aiohttp.ClientConnectorDNSError():
            return Fault.OUTAGE, "host_not_found", say("targets.network.no_host")
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
            return Fault.OUTAGE, "connection_failed", say("targets.network.no_connection")
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return Fault.TRANSIENT, "broken_reply", say("targets.network.not_http")
        case aiohttp.ClientPayloadError():
            return Fault.TRANSIENT, "broken_reply", say("targets.network.half")
    return Fault.OUTAGE, "connection_dropped", say("targets.network.dropped")


def _inflate(content: bytes) -> bytes:
    """For servers that compress although they were asked not to."""
    try:
        content = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(content, MAX_REPLY_BYTES + 1)
    except zlib.error:
        raise broken(say("targets.network.compressed")) from None
    if len(content) > MAX_REPLY_BYTES:
        raise too_large()
    return content


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _proxy(url: httpx.URL) -> httpx.Proxy | None:
    if is_loopback(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    return httpx.Proxy(address if "://" in address else f"http://{address}") if address else None


def environment_mistake(base_url: str) -> str | None:
    """What in the proxy and CA variables would stop every request to this URL."""
    url = httpx.URL(base_url)
    variable = f"{url.scheme.upper()}_PROXY"
    try:
        proxy = _proxy(url)
    except (ValueError, httpx.InvalidURL):
        return say("targets.network.proxy_invalid", variable=variable)
    if proxy and proxy.url.scheme.startswith("socks"):
        return say("targets.network.socks", variable=variable)
    if (url.scheme == "https" or proxy) and os.environ.get("SSL_CERT_FILE"):
        try:
            httpx.create_ssl_context()
        except OSError:
            return say("targets.network.ca_file")
    return None
