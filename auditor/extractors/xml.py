"""XML from a package or a server: no entities, and no namespaces, which vary between versions of each format."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from auditor.errors import ReadError


def parse_xml(data: bytes, name: str) -> Element:
    try:
        root: Element = fromstring(data)
    except (ParseError, ValueError, LookupError) as error:
        raise ReadError(f"{name} is not usable XML ({str(error)[:80]})") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def text_of(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
