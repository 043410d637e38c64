"""Rows from XML, such as a flex query."""

from itertools import groupby
from xml.etree import ElementTree

from backtester.data.readers.table import RawRows


def read_xml(content: bytes, name: str) -> RawRows:
    """Each element's attributes as a row, tagged as Interactive Brokers tags those of its CSV."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise OSError(error) from None
    rows: list[list[str]] = []
    elements = (element for element in root.iter() if element.attrib)
    for (tag, names), alike in groupby(elements, lambda one: (one.tag, tuple(one.attrib))):
        rows.append([tag, "Header", *names])
        rows += ([tag, "Data", *element.attrib.values()] for element in alike)
    return RawRows(name, rows)
