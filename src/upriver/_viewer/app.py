"""The viewer as a WSGI application.

Any page in the user's browser can send requests to loopback, so each must pass three checks:

- `Host` names loopback. A site that points its own name at this machine fails here.
- `Origin`, where the browser sends one, is the viewer's own. A POST must have one.
- The path starts with this launch's token. A cookie would not do: it goes to every port.
"""

import hmac
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from upriver._errors import UpriverError, needs_extra
from upriver._recorder.server import is_loopback
from upriver._report.html.markup import content_policy, document, fill
from upriver._secrets.masker import mask
from upriver._viewer.pages import Page, ViewerPages

with needs_extra("serve", "the viewer"):
    from werkzeug import Request, Response, exceptions
    from werkzeug.routing import Map, RequestRedirect, Rule

_ROUTES = Map(
    [
        Rule("/<token>/", endpoint="index", methods=["GET"]),
        Rule("/<token>/runs", endpoint="list", methods=["GET"]),
        Rule("/<token>/runs/<key>", endpoint="run", methods=["GET"]),
        Rule("/<token>/cancel", endpoint="cancel", methods=["POST"]),
        Rule(
            "/<token>/runs/<key>/replays/<investigation>/<int(max=1000000):suspect>",
            endpoint="replay",
            methods=["POST"],
        ),
    ]
)


class Viewer:
    def __init__(self, pages: ViewerPages) -> None:
        self._pages = pages
        self.token = secrets.token_urlsafe(24)
        self._index = document(served=True, listing=None, pages={}, headlines=[])
        self._headers = {
            "Cache-Control": "no-store",
            "Content-Security-Policy": f"{content_policy(served=True)}; frame-ancestors 'none'",
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        try:
            self._admit(request)
            page = self._page(request)
            response = Response(page.html, 204 if page.html is None else 200, mimetype="text/html")
            response.headers["Upriver-Version"] = page.version
        except RequestRedirect as redirect:  # to the address with its last slash
            response = redirect.get_response(environ)
        except exceptions.HTTPException as error:
            response = _failure(error.code or 400, error.description or "")
        except (UpriverError, OSError) as error:
            response = _failure(409, mask(str(error)))
        response.headers.update(self._headers)
        return response(environ, start_response)

    def _admit(self, request: Request) -> None:
        """Raises Forbidden unless `request` passes the three checks at the top of this module."""
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not _names_loopback(host):
            raise exceptions.Forbidden("the viewer answers only to a loopback address")
        if origin != f"http://{host}" and (origin is not None or request.method == "POST"):
            raise exceptions.Forbidden("the viewer answers only to its own pages")
        token = request.path.split("/")[1]
        if not hmac.compare_digest(token.encode(), self.token.encode()):
            raise exceptions.Forbidden("open the whole address that upriver view printed")

    def _page(self, request: Request) -> Page:
        route, values = _ROUTES.bind_to_environ(request.environ).match()
        if route == "index":
            return Page("", self._index)
        if route == "cancel":
            return self._pages.cancel()
        known = request.args.get("known", "")
        if route == "list":
            return self._pages.listing(known)
        if route == "run":
            return self._pages.page(values["key"], known, request.args.get("whole", type=int))
        return self._pages.replay(values["key"], values["investigation"], values["suspect"])


def _names_loopback(host: str) -> bool:
    """Whether a `Host` header names loopback. Any port will do, so that SSH tunnels work."""
    try:
        return "@" not in host and is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _failure(status: int, message: str) -> Response:
    return Response(fill("failure.html", message=message), status, mimetype="text/html")
