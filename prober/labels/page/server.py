"""Serves the page on loopback, to whoever has its address and to no other site."""

import secrets
import socket
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import ValidationError

from prober.errors import ProberError
from prober.labels.labelling import Labelling
from prober.labels.page.actions import PageActions, PageRequest, RefusedLabelError
from prober.wording import Words

HERE = Path(__file__).parent
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve_page(labelling: Labelling, words: Words, port: int, announce: Callable[[str], None]) -> None:
    """Returns on Ctrl-C or SIGTERM. `announce` gets the address once the page can be opened."""
    token, actions = secrets.token_urlsafe(16), PageActions(labelling, words)
    templates = Environment(loader=FileSystemLoader(HERE), autoescape=True, undefined=StrictUndefined)
    files = {
        "": (templates.get_template("label.html").render(words=words, study=labelling.study.spec.name), "text/html"),
        "label.css": ((HERE / "label.css").read_text(encoding="utf-8"), "text/css"),
        "label.js": ((HERE / "label.js").read_text(encoding="utf-8"), "text/javascript"),
    }
    posts = {"next": actions.next, "label": actions.label, "undo": actions.undo}

    async def handle(request: web.Request) -> web.Response:
        given, _, name = request.path[1:].partition("/")
        # The host is checked too, since another site can point a name of its own at this machine.
        ours = request.url.host in ("127.0.0.1", "localhost")
        same_origin = request.headers.get("Origin", f"http://{request.host}") == f"http://{request.host}"
        if not (ours and same_origin and secrets.compare_digest(given.encode(errors="replace"), token.encode())):
            return _reply({"error": words("page.forbidden")}, 403)
        if request.path == f"/{token}":
            raise web.HTTPFound(f"/{token}/")
        if request.method == "GET" and name in files:
            return web.Response(text=files[name][0], content_type=files[name][1], headers=HEADERS)
        if request.method != "POST" or name not in posts:
            raise web.HTTPNotFound
        try:
            return _reply(posts[name](PageRequest.model_validate_json(await request.read())))
        except ValidationError:
            return _reply({"error": words("page.stale")}, 400)
        except RefusedLabelError as error:
            return _reply({"error": str(error)})
        except (OSError, ProberError) as error:
            return _reply({"error": words("page.not_saved", cause=str(error))})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    with socket.create_server(("127.0.0.1", port)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        web.run_app(app, sock=listener, access_log=None, shutdown_timeout=0.5, print=lambda _: announce(address))


def _reply(body: dict[str, object], status: int = 200) -> web.Response:
    return web.json_response(body, status=status, headers=HEADERS)
