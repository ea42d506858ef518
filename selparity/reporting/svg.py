"""Make matplotlib's SVG small."""

import re
from xml.etree import ElementTree
from zlib import crc32

from selparity.reporting.text import replace_unprintable

_SVG = "http://www.w3.org/2000/svg"
_LINK = "{http://www.w3.org/1999/xlink}href"
_COORDINATES = ("d", "x", "y", "width", "height")
_SPARE_DIGITS = re.compile(r"(?<=\.\d\d)\d+(?![\de])")

ElementTree.register_namespace("", _SVG)


def minimise_svg(svg: str) -> str:
    """State each style once, and drop metadata, indentation, unused ids and invisible digits."""
    root = ElementTree.fromstring(replace_unprintable(svg))
    for metadata in root.findall(f"{{{_SVG}}}metadata"):
        root.remove(metadata)
    used = set(re.findall(r'(?:url\(|href=")#([\w-]+)', svg))
    classes: dict[str, str] = {}
    for element in root.iter():
        attributes = element.attrib
        if attributes.get("id") not in used:
            attributes.pop("id", None)
        if _LINK in attributes:
            attributes["href"] = attributes.pop(_LINK)
        for name in attributes.keys() & _COORDINATES:
            attributes[name] = " ".join(_SPARE_DIGITS.sub("", attributes[name]).split())
        if style := attributes.pop("style", ""):
            # Named by their content, the classes of drawings on one page cannot clash.
            attributes["class"] = classes.setdefault(style, f"s{crc32(style.encode()):x}")
        if attributes.get("transform", "").startswith("rotate(-0 "):
            del attributes["transform"]
        element.tail = None
        if len(element):
            element.text = None
    _unwrap_groups(root)
    rules = "".join(f".{name}{{{style}}}" for style, name in classes.items())
    ElementTree.SubElement(root, f"{{{_SVG}}}style").text = rules
    return ElementTree.tostring(root, encoding="unicode")


def _unwrap_groups(parent: ElementTree.Element) -> None:
    """Replace each group that sets nothing with its members."""
    members: list[ElementTree.Element] = []
    for child in parent:
        _unwrap_groups(child)
        members += list(child) if child.tag == f"{{{_SVG}}}g" and not child.attrib else [child]
    parent[:] = members
