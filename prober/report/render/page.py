"""Renders a report's templates. A page is one file that loads nothing and runs only its own script."""

import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from prober import __version__
from prober.report.render import charts, figures, markdown


def render_html(template: str, *, language: str, package: str = "prober.report", **values: object) -> str:
    """Render `package`/templates/`template`, which extends base.html. Every value is escaped."""
    style, script = _asset("page.css"), _asset("page.js")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'"
    page = _environment(package, html=True).get_template(template)
    return page.render(language=language, style=style, script=script, policy=policy, **values)


def render_markdown(template: str, *, package: str = "prober.report", **values: object) -> str:
    """Render `package`/templates/`template`. Every value is escaped; the `code` filter makes a code span."""
    return _environment(package, html=False).get_template(template).render(**values)


@cache
def _environment(package: str, *, html: bool) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("prober.report")]),
        autoescape=html,
        finalize=None if html else markdown.escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(charts=charts, version=__version__)
    environment.filters.update(
        code=markdown.code,
        with_code=_with_code,
        verbatim=markdown.Verbatim,
        number=figures.count,
        decimal=figures.decimal,
        percent=figures.percent,
        round_percent=figures.round_percent,
        points=figures.points,
        share=figures.share,
        counts=figures.counts,
        rate=figures.rate,
        duration=figures.duration,
        money=figures.money,
    )
    return environment


def _with_code(text: str) -> Markup:
    """The catalogue marks commands and keys with backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(Markup.escape(text))))


def _asset(name: str) -> Markup:
    return Markup((files("prober.report") / "templates" / name).read_text(encoding="utf-8"))


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
