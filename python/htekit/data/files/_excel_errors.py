"""The error cells of an .xlsx sheet, such as #DIV/0!, which fastexcel hands over as blanks."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>\s*'
    rb"(?:<(?:\w+:)?f\b[^>]*>[^<]*(?:</(?:\w+:)?f>)?\s*)?<(?:\w+:)?v>([^<]+)"
)


def error_cells(path: Path, sheet: str) -> dict[int, dict[int, str]]:
    """Each error's text, by column and then by row. Both count from 0."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return {}
    with zipfile.ZipFile(path) as archive:
        cells = archive.read(_part(archive, sheet))
    errors: dict[int, dict[int, str]] = defaultdict(dict)
    if b' t="e"' in cells:
        for letters, row, text in _ERROR_CELL.findall(cells):
            column = sum((code - 64) * 26**power for power, code in enumerate(letters[::-1])) - 1
            errors[column][int(row) - 1] = text.decode()
    return errors


def _part(archive: zipfile.ZipFile, sheet: str) -> str:
    """The name under which the archive keeps a sheet."""
    names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    book, links = (
        ElementTree.fromstring(archive.read(names[name]))
        for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return names["xl/" + target.lower().removeprefix("/").removeprefix("xl/")]
