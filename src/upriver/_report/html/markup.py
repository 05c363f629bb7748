"""The template engine, set up so that no value that a template prints is read as markup."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from upriver._report.html import wording
from upriver._secrets.masker import mask
from upriver._text.lenient_json import dump
from upriver._text.terminal import inert
from upriver._version import __version__

_PACKAGE = "upriver._report.html"
_UNUSUAL = re.compile(r"[^\n\t -~]+")
_QUOTED = re.compile(r"(?<!\w)'([^'\n]{1,200})'(?!\w)")
# In load order: a file may use what an earlier one declares.
_SCRIPTS = (
    *("dom", "theme", "source", "filters", "plot", "list"),
    *("edges", "graph", "panel", "timeline", "run", "app"),
)
_STYLES = ("base", "list", "run", "flow", "why")


def visible(text: str) -> str:
    """`text` with controls, direction overrides and invisible tags spelt out as escapes."""
    if text.isprintable():
        return text
    return _UNUSUAL.sub(lambda found: inert(found[0]), text.replace("\r\n", "\n"))


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def fill(template: str, **values: Any) -> Markup:
    """The template, rendered with `values`."""
    return Markup(_environment().get_template(template).render(values))


def document(*, served: bool, **values: Any) -> str:
    """The whole page. Its own scripts and styles are inside it, and nothing else may run."""
    return str(
        fill(
            "document.html",
            served=served,
            policy=content_policy(served=served),
            scripts=_scripts(),
            style=_style(),
            icon=b64encode(_static("logo.svg").encode()).decode(),
            version=__version__,
            **values,
        )
    )


def content_policy(*, served: bool) -> str:
    """The Content-Security-Policy, which allows only the page's own scripts and styles."""
    rules = (
        "default-src 'none'",
        f"script-src {' '.join(map(_hash, _scripts()))}",
        f"style-src {_hash(_style())}",
        "img-src data:",
        *(["connect-src 'self'"] if served else []),
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    )
    return "; ".join(rules)


def _static(name: str) -> Markup:
    return Markup(files(_PACKAGE).joinpath("static", name).read_text("utf-8"))


@cache
def _scripts() -> list[Markup]:
    return [_static(f"{name}.js") for name in _SCRIPTS]


@cache
def _style() -> Markup:
    return Markup("\n").join(_static(f"{name}.css") for name in _STYLES)


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _printed(value: object) -> object:
    """Escapes a value for HTML, and also `::` and `##`, which a CI runner would obey in its log."""
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return Markup(str(escape(visible(value))).replace("::", ":&#58;").replace("##", "#&#35;"))


def _as_json(value: object) -> Markup:
    """JSON for the text of an element, where quotes need no escaping."""
    return Markup(dump(value).replace("&", "&amp;").replace("<", "&lt;").replace("##", "#&#35;"))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        finalize=_printed,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        as_json=_as_json,
        counted=_counted,
        detector_label=wording.detector_label,
        mask=mask,
        segment=wording.segment,
        statement=wording.statement,
        verdict_label=wording.verdict_label,
        sentence=sentence,
        shown=_printed,
        split_quotes=_QUOTED.split,
        thousands="{:,}".format,
    )
    environment.globals.update(command=wording.command)
    return environment
