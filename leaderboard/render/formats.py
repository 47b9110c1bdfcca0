"""The templates of HTML, Markdown and LaTeX, each of which escapes every value for its format."""

from pathlib import Path
from typing import Any

import jinja2
from jinja2.runtime import Markup

from leaderboard.text import escape

TEMPLATES = Path(__file__).parent / "templates"
_TIDY: dict[str, Any] = {
    "loader": jinja2.FileSystemLoader(TEMPLATES),
    "undefined": jinja2.StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
}


def _latex(value: object) -> object:
    return value if isinstance(value, Markup) else escape.latex(value)


ENVIRONMENTS = {
    ".html": jinja2.Environment(autoescape=True, **_TIDY),
    ".md": jinja2.Environment(finalize=escape.markdown, **_TIDY),
    ".tex": jinja2.Environment("<%", "%>", "<<", ">>", "<#", "#>", finalize=_latex, **_TIDY),
}


def render(template: str, **values: Any) -> str:
    return ENVIRONMENTS[Path(template).suffix].get_template(template).render(values)
