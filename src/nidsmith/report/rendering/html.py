"""A Document as one offline HTML page, or as a fragment for a notebook."""

import base64
from functools import cache
from pathlib import Path

import jinja2

from nidsmith.report.document import Chart, Document
from nidsmith.report.rendering.charts import to_svg
from nidsmith.report.wording import cell_text, printable


def to_html(document: Document) -> str:
    return _templates().get_template("page.html").render(document=document)


def to_html_fragment(document: Document) -> str:
    return _templates().get_template("fragment.html").render(document=document)


def _image_address(chart: Chart) -> str:
    # As an image, an SVG can neither run scripts nor touch the page's styles.
    return f"data:image/svg+xml;base64,{base64.b64encode(to_svg(chart)).decode()}"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell_text, "image": _image_address, "kind": lambda x: type(x).__name__}
    return environment
