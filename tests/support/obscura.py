"""A stand-in for obscura: Chromium, behind a DevTools server that differs as obscura's source does.

- A script's request is paused with `responseErrorReason` and `responseStatusCode` as null.
- Documents, script files and redirects are fetched unasked. A document is "paused" afterwards,
  under the URL that was first asked for.
- A context's `proxyServer` is ignored. The proxy is OBSCURA_PROXY's, with its password.
- A failed navigation is an error of the command, with no `errorText`.
- It trusts the certificate authority in SSL_CERT_FILE.

With the quirk `old` it ignores SSL_CERT_FILE, and with `direct` its proxy.
"""

import asyncio
import base64
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import ClientSession, web
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

OURS = 10**9  # the ids of this server's own commands start here
NULLS = dict.fromkeys(("responseErrorReason", "responseStatusCode", "responseHeaders"))


def install(folder, *quirks):
    """The path of a program with obscura's command line."""
    path = folder / "obscura"
    path.write_text(f'#!/bin/sh\nexec {sys.executable} -P {__file__} "$@" {" ".join(quirks)}\n')
    path.chmod(0o755)
    return path


def chromium_flags(proxy, quirks):
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-port=0"]
    flags.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if "direct" not in quirks:
        flags += [
            f"--proxy-server={proxy.hostname}:{proxy.port}",
            "--proxy-bypass-list=<-loopback>",
        ]
    if "old" not in quirks:
        authority = x509.load_pem_x509_certificate(Path(os.environ["SSL_CERT_FILE"]).read_bytes())
        key = authority.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        digest = base64.b64encode(hashlib.sha256(key).digest()).decode()
        flags.append(f"--ignore-certificate-errors-spki-list={digest}")
    return flags


class Connection:
    def __init__(self, client, chromium, proxy):
        self.client, self.chromium, self.proxy = client, chromium, proxy
        self.numbers = itertools.count(OURS)
        self.intercepts = False
        self.navigations = {}

    async def command(self, session, method, **params):
        message = {"id": next(self.numbers), "method": method, "params": params}
        await self.chromium.send_json(message | {"sessionId": session})

    async def from_client(self):
        async for frame in self.client:
            message = json.loads(frame.data)
            message["params"].pop("proxyServer", None)
            if message["method"] == "Fetch.enable":
                self.intercepts = True
                await self.client.send_json({"id": message["id"], "result": {}})
                continue
            if message["method"] == "Page.navigate":
                self.navigations[message["id"]] = message["params"]["url"]
            await self.chromium.send_json(message)

    async def from_chromium(self):
        async for frame in self.chromium:
            message = json.loads(frame.data)
            if message.get("id", 0) < OURS and (message := await self.changed(message)):
                await self.client.send_json(message)
        await self.client.close()

    async def changed(self, message):
        method, params = message.get("method"), message.get("params", {})
        session, result = message.get("sessionId"), message.get("result", {})
        if "sessionId" in result:
            await self.command(result["sessionId"], "Fetch.enable", handleAuthRequests=True)
        elif method == "Fetch.authRequired":
            login = {"username": self.proxy.username, "password": self.proxy.password}
            return await self.command(
                session,
                "Fetch.continueWithAuth",
                requestId=params["requestId"],
                authChallengeResponse={"response": "ProvideCredentials", **login},
            )
        elif method == "Fetch.requestPaused":
            if self.intercepts and params["resourceType"] in ("XHR", "Fetch"):
                return message | {"params": params | NULLS}
            return await self.command(
                session, "Fetch.continueRequest", requestId=params["requestId"]
            )
        elif url := self.navigations.pop(message.get("id"), None):
            if result.get("errorText"):
                return {"id": message["id"], "error": {"code": -32000, "message": "Network error"}}
            if self.intercepts:
                late = {
                    "requestId": "late",
                    "frameId": result["frameId"],
                    "resourceType": "Document",
                }
                late["request"] = {"url": url, "method": "GET", "headers": {}}
                event = {"method": "Fetch.requestPaused", "params": late, "sessionId": session}
                await self.client.send_json(event)
        return message


async def serve(port, quirks):
    proxy, profile = urlsplit(os.environ["OBSCURA_PROXY"]), Path(os.environ["TMPDIR"], "profile")
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    subprocess.Popen([program, f"--user-data-dir={profile}", *chromium_flags(proxy, quirks)])
    announced = profile / "DevToolsActivePort"
    while not (announced.exists() and "/devtools/" in announced.read_text()):
        await asyncio.sleep(0.05)
    address = "ws://127.0.0.1:{}{}".format(*announced.read_text().split())

    async def version(request):
        return web.json_response(
            {"webSocketDebuggerUrl": f"ws://127.0.0.1:{port}/devtools/browser"}
        )

    async def devtools(request):
        client = web.WebSocketResponse(max_msg_size=0)
        await client.prepare(request)
        async with ClientSession() as session, session.ws_connect(address, max_msg_size=0) as far:
            connection = Connection(client, far, proxy)
            await asyncio.gather(connection.from_client(), connection.from_chromium())
        return client

    app = web.Application()
    app.add_routes([web.get("/json/version", version), web.get("/devtools/browser", devtools)])
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    assert sys.argv[1:3] == ["serve", "--port"]
    asyncio.run(serve(int(sys.argv[3]), sys.argv[4:]))
