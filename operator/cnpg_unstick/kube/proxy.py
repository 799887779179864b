"""The proxy to the API server, chosen by Go's rules: Python's differ over NO_PROXY, case and loopback."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any

import aiohttp
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse
from yarl import URL

from cnpg_unstick.kube.kubeconfig import Entry

_SOCKS = ("socks5", "socks5h")  # Go leaves the name to the proxy under either


def choose_proxy(cluster: Entry, server: URL) -> URL | None:
    """NO_PROXY has no say over proxy-url."""
    source, given = "proxy-url", cluster.text("proxy-url")
    if not given:
        source = f"{server.scheme.upper()}_PROXY"
        if not (given := _variable(source)) or _is_exempt(server):
            return None
        given = given if "://" in given else f"http://{given}"
    with suppress(ValueError):  # its text may quote the password
        proxy = URL(given)
        # A bare / or # in a password ends the host early, and the rest would be printed as a path.
        if proxy.scheme in ("http", "https", *_SOCKS) and proxy.host and "@" not in str(proxy.relative()):
            return proxy
    raise cluster.refusal(f"{source} is not an http, https or socks5 URL")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_exempt(server: URL) -> bool:
    rules = (rule.strip().lower() for rule in _variable("NO_PROXY").split(","))
    return server.host == "localhost" or any(_covers(rule, server) for rule in ("127.0.0.0/8", "::1", *rules))


def _covers(rule: str, server: URL) -> bool:
    host = server.raw_host or ""
    if rule == "*":
        return True
    name, _, port = rule.rpartition(":") if rule.count(":") == 1 or "]:" in rule else (rule, "", "")
    if not name or port not in ("", str(server.port)):
        return False
    try:
        address = ip_address(host)
    except ValueError:
        is_for_subdomains = name.startswith((".", "*."))
        return host.endswith(name.lstrip("*")) if is_for_subdomains else f".{host}".endswith(f".{name}")
    with suppress(ValueError):
        return address in ip_network(name.strip("[]"), strict=False)
    return False


def session_through(
    proxy: URL | None, middlewares: tuple[ClientMiddlewareType, ...], **options: Any
) -> aiohttp.ClientSession:
    async def name_the_proxy(request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
        """These errors carry the proxy's password, and a status that would pass for the API server's."""
        try:
            return await handler(request)
        except aiohttp.ClientResponseError as error:
            cause = f"HTTP {error.status}"
        except failures as error:
            cause = str(error)
        raise aiohttp.ClientConnectionError(f"through the proxy {proxy and proxy.origin()}: {cause}")

    # No limit: a pod that hangs must not use up the connections that a step or the Lease needs.
    connector: aiohttp.TCPConnector
    failures: tuple[type[Exception], ...] = (aiohttp.ClientConnectorError, EOFError)
    if proxy and proxy.scheme in _SOCKS:
        import aiohttp_socks  # few need it, and every command would wait for it

        failures += (
            aiohttp_socks.ProxyError,
            aiohttp_socks.ProxyConnectionError,
            aiohttp_socks.ProxyTimeoutError,
        )
        connector = aiohttp_socks.ProxyConnector(
            str(proxy.host),
            proxy.port or 1080,
            username=proxy.user,
            password=proxy.password,
            rdns=True,
            limit=0,
        )
    else:
        connector, options["proxy"] = aiohttp.TCPConnector(limit=0), proxy
    middlewares += (name_the_proxy,) if proxy else ()
    return aiohttp.ClientSession(connector=connector, middlewares=middlewares, **options)
