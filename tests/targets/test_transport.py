import asyncio
import gzip
import json
import socket
import ssl

import pytest
import trustme

from prober.targets.base import MAX_REPLY_BYTES, Fault
from prober.targets.registry import connect
from tests.support.server import DROP, Respond
from tests.support.targets import (
    KEY,
    ONE,
    asking,
    failure_of,
    identity_of,
    refusal_of,
    remote,
    reply_of,
    study_of,
    systemone_reply,
    values,
)

GZIP = {"Content-Encoding": "gzip"}


def answers(_):
    return systemone_reply()


async def test_a_redirect_is_never_followed(serve):
    elsewhere = serve(answers)
    server = serve(lambda _: Respond(307, headers={"Location": elsewhere.url + "/v1/systemone"}))
    failure = await failure_of(study_of(remote("systemone", server)))
    assert (failure.fault, failure.reason, elsewhere.requests) == (Fault.ACCOUNT, "redirect", [])


async def test_without_a_variable_no_key_is_sent(serve, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    server = serve(answers)
    await reply_of(study_of(remote("systemone", server)))
    assert "authorization" not in server.requests[0].headers


async def test_a_compressed_reply_is_read(serve):
    server = serve(lambda _: Respond(200, gzip.compress(json.dumps(systemone_reply()).encode()), GZIP))
    assert values(await reply_of(study_of(remote("systemone", server))))["intent"] == "answer"


@pytest.mark.parametrize("compressed", [False, True])
async def test_a_reply_over_the_limit_is_refused(serve, compressed):
    body = b" " * MAX_REPLY_BYTES + json.dumps(systemone_reply()).encode()
    server = serve(lambda _: Respond(200, gzip.compress(body, 1), GZIP) if compressed else body)
    assert (await failure_of(study_of(remote("systemone", server)))).reason == "reply_too_large"


async def test_a_dropped_or_refused_connection_is_an_outage(serve):
    target = remote("systemone", serve(lambda _: DROP))
    dropped = await failure_of(study_of(target))
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        refused = await failure_of(study_of(target | {"base_url": f"http://127.0.0.1:{unheard.getsockname()[1]}"}))
    assert (dropped.fault, dropped.reason) == (Fault.OUTAGE, "connection_dropped")
    assert (refused.fault, refused.reason) == (Fault.OUTAGE, "connection_failed")


@pytest.mark.parametrize(
    "sent",
    [
        b"SSH-2.0-hello\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 \xff\xfe\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 3\r\n\r\nabc",
    ],
)
async def test_broken_http_is_a_passing_failure_that_does_not_quote_the_url(sent):
    async def babble(reader, writer):
        await reader.readuntil(b"}}}")
        writer.write(sent)
        writer.close()

    async with await asyncio.start_server(babble, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}?tenant=private"
        failure = await failure_of(study_of({"kind": "systemone", "base_url": url, "model": "m"}, ONE))
    assert (failure.fault, failure.reason) == (Fault.TRANSIENT, "broken_reply") and "private" not in failure.detail


async def test_one_connection_serves_request_after_request():
    connections, body = [], json.dumps(systemone_reply()).encode()

    async def keep_answering(reader, writer):
        connections.append(writer)
        for _ in range(3):
            await reader.readuntil(b"}}}")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        writer.close()

    async with await asyncio.start_server(keep_answering, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        study = study_of({"kind": "systemone", "base_url": url, "model": "m"}, ONE)
        async with connect(study, "t") as target:
            for _ in range(3):
                await target.answer(asking(study))
    assert len(connections) == 1


async def test_as_many_requests_are_in_flight_as_the_engine_sends(serve):
    everyone = asyncio.Barrier(120)

    async def once_all_are_here(_):
        await everyone.wait()
        return systemone_reply()

    study = study_of(remote("systemone", serve(once_all_are_here)))
    async with connect(study, "t") as target, asyncio.timeout(30):
        assert len(await asyncio.gather(*(target.answer(asking(study)) for _ in range(120)))) == 120


async def test_a_private_ca_is_named_as_the_cause_and_can_be_trusted(serve, tmp_path, monkeypatch):
    for variable in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(variable, raising=False)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    study = study_of(remote("systemone", serve(answers, ssl_context=context)))

    failure = await failure_of(study)
    assert (failure.fault, failure.reason) == (Fault.ACCOUNT, "certificate") and "SSL_CERT_FILE" in failure.detail

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert "SSL_CERT_FILE does not name" in refusal_of(study)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    assert (await reply_of(study)).model == "jev-1.13.0"


async def test_https_to_a_plain_server_is_named(serve):
    server = serve(answers)
    failure = await failure_of(study_of(remote("systemone", server, base_url=server.url.replace("http", "https"))))
    assert (failure.fault, failure.reason) == (Fault.ACCOUNT, "tls")


# The stand-in proxy answers by itself, so this name is never looked up.
BEHIND_PROXY = {"kind": "systemone", "base_url": "http://model.invalid", "model": "m"}


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
async def test_the_environments_proxy_is_used_but_not_for_loopback(serve, monkeypatch, variable):
    proxy, direct = serve(answers), serve(answers)
    monkeypatch.setenv(variable, proxy.url.replace("http://", "me:pw@"))

    await reply_of(study_of(BEHIND_PROXY))
    await reply_of(study_of(remote("systemone", direct)))

    [request] = proxy.requests
    assert (request.headers["host"], request.headers["proxy-authorization"]) == ("model.invalid", "Basic bWU6cHc=")
    assert len(direct.requests) == 1


async def test_a_proxy_that_refuses_the_tunnel_is_named_and_never_sees_the_key(monkeypatch):
    heard = []

    async def refuse(reader, writer):
        heard.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 407 Who are you\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("K", KEY)
        failure = await failure_of(study_of(BEHIND_PROXY | {"base_url": "https://model.invalid", "api_key_env": "K"}))
    assert (failure.fault, failure.reason) == (Fault.ACCOUNT, "proxy")
    assert heard[0].startswith(b"CONNECT model.invalid:443") and KEY.encode() not in heard[0]


async def test_https_goes_through_a_proxys_tunnel_which_never_sees_the_key(serve, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("model.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server, relayed = serve(answers, ssl_context=context), bytearray()

    async def pump(reader, writer):
        while chunk := await reader.read(2**16):
            relayed.extend(chunk)
            writer.write(chunk)
        writer.close()

    async def tunnel(reader, writer):
        relayed.extend(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer), return_exceptions=True)
        closed.set()

    closed = asyncio.Event()
    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:pw@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        monkeypatch.setenv("K", KEY)
        reply = await reply_of(study_of(BEHIND_PROXY | {"base_url": "https://model.invalid", "api_key_env": "K"}))
        await asyncio.wait_for(closed.wait(), 30)

    [request] = server.requests
    assert reply.model == "jev-1.13.0" and request.headers["authorization"] == f"Bearer {KEY}"
    assert relayed.startswith(b"CONNECT model.invalid:443") and b"Basic bWU6cHc=" in relayed
    assert KEY.encode() not in relayed and "proxy-authorization" not in request.headers


def test_a_socks_proxy_is_refused_unless_no_proxy_exempts_the_host(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    assert "SOCKS" in refusal_of(study_of(BEHIND_PROXY))
    monkeypatch.setenv("NO_PROXY", "other.test, .invalid")
    assert identity_of(study_of(BEHIND_PROXY))["model"] == "m"
