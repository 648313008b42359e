"""Takes off what a hospital's systems wrap a report in: HL7, RTF, HTML and Excel's escapes.

Each is undone only where its own syntax shows, so plain text with `<`, `&` or a backslash stays as it is.
"""

import html
import re
from html.parser import HTMLParser
from itertools import pairwise

from cxr_curriculum.data.text.lines import denies_list

_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # copied from a terminal
_EXCEL_ESCAPE = re.compile(r"_x[0-9A-Fa-f]{4}_")
# What follows a drive's letter is a path.
_HL7_ESCAPE = re.compile(
    r"(?<!\b[A-Z]:)\\(?:[HNFSTRE]|X(?:[0-9A-Fa-f]{2})+|(?i:\.(?:br|fi|nf|ce|(?:sp|in|ti|sk)(?: ?[+-]?\d{1,2})?)))\\"
)
_WRITTEN_BREAK = re.compile(r"(?<!\b[A-Z])[.:](?:(?:\\r)?\\n)+[A-Z]")  # a line break as JSON and SQL write it
_HL7_SEGMENT = re.compile(r"(?:MSH\|\^~\\&|OB[RX]\|\d*\|)")
_HL7_REPEATS = re.compile(r"[:.]~+(?:[A-Z]|\d\. )")
_HL7_REPEAT = re.compile(r"~(?! ?\d+(?:\.\d+)? ?(?:[cm]m|%|x))")  # "~3 cm" is a measure

_PARAGRAPHS = frozenset(("p", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "table", "pre", "section", "blockquote"))
_LINES = frozenset(("div", "li", "ul", "ol", "dl", "dt", "dd", "tr", "caption", "header", "footer", "paragraph"))
_UNSEEN = frozenset(("style", "script", "title"))
_OTHERS = (
    "br|html|head|body|meta|link|main|article|center|t[dh]|thead|tbody|tfoot|col|colgroup|span|font|[abiu]|em|strong|"
    r"su[bp]|small|big|mark|code|tt|label|input|img|content|[ow]:\w+"
)
_TAG = (
    rf"(?i:/?(?:{'|'.join(sorted(_PARAGRAPHS | _LINES | _UNSEEN))}|{_OTHERS})"
    r"(?:\s+(?:checked\s+)?[\w:-]+\s*=[^<>]*)?\s*/?>|!--|!doctype |\?xml )"
)
_HTML_TAG, _NO_TAG = re.compile(f"<{_TAG}"), re.compile(f"<(?!{_TAG})")
_ENTITY = re.compile(r"&(?:amp;)?(?:[A-Za-z][A-Za-z\d]{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});")


def without_markup(text: str) -> str:
    """The plain text. One markup may lie inside another, as RTF does in an HL7 field that was saved from Excel."""
    if not any(sign in text for sign in "\\<&~|_\x1b"):
        return text
    plain = _COLOUR.sub("", text)
    if _EXCEL_ESCAPE.search(plain):
        from openpyxl.utils.escape import unescape

        plain = unescape(plain).replace("\r\r\n", "\n")
    if not _is_rtf(plain):
        plain = _from_hl7(plain)
    if _is_rtf(plain):
        plain = _from_rtf(plain)
    if _WRITTEN_BREAK.search(plain):
        plain = plain.replace("\\r\\n", "\n").replace("\\n", "\n")
    if not _HTML_TAG.search(plain):
        plain = _ENTITY.sub(_character, plain)
    if _HTML_TAG.search(plain):
        plain = _HtmlText().read(plain)
    # Escapes count in UTF-16, so they may leave halves of a character, which no table can store.
    return text if plain == text else plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(entity: re.Match[str]) -> str:
    character = html.unescape(html.unescape(entity[0]))
    return character if len(character) == 1 else entity[0]


def _is_rtf(text: str) -> bool:
    return text.lstrip().startswith("{\\rtf")


def _from_rtf(text: str) -> str:
    from striprtf.striprtf import rtf_to_text

    try:
        return rtf_to_text(text, errors="replace")
    except (ValueError, TypeError, LookupError, OverflowError):
        return ""  # damaged, so it counts as a report without text


def _from_hl7(text: str) -> str:
    if _HL7_SEGMENT.match(text):
        fields = (segment.split("|") for segment in text.splitlines())
        text = "\n".join(_HL7_REPEAT.sub("\n", row[5]) for row in fields if row[0] == "OBX" and len(row) > 5)
    elif _HL7_REPEATS.search(text):
        text = _HL7_REPEAT.sub("\n", text)
    if not _HL7_ESCAPE.search(text):
        return text
    import hl7

    message = hl7.parse("MSH|^~\\&|")

    def meant(escape: re.Match[str]) -> str:
        return message.unescape(escape[0].lower() if "." in escape[0] else escape[0], {"H": "", "N": ""})

    # One escape at a time, since the library drops all that follows a lone backslash.
    return re.sub(r"\r\n?", "\n", _HL7_ESCAPE.sub(meant, text))


class _HtmlText(HTMLParser):
    """The text that a browser shows, with bars between a table's cells."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.breaks = 0  # those due before the next text
        self.cells: list[int] = []  # where each cell of the open row starts in `parts`
        self.unseen = self.denied = False

    def read(self, text: str) -> str:
        *closed, rest = _NO_TAG.sub("&lt;", text).rpartition("-->")
        self.feed("".join(closed) + rest.replace("<!--", "&lt;!--"))  # an open comment would hide all below it
        self.close()
        self._end_row()
        return "".join(self.parts)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self.unseen = tag in _UNSEEN
        if tag == "br":
            self.breaks += 1
        elif tag in ("td", "th"):
            self.handle_data("")
            self.cells.append(len(self.parts))
        elif tag in ("ul", "ol"):
            self.denied = denies_list("".join(self.parts[-5:]).rstrip())
        elif tag == "li" and self.denied:
            self.handle_data("- ")
        elif tag == "input" and dict(attrs).get("type") in ("checkbox", "radio"):
            self.handle_data("[x] " if "checked" in dict(attrs) else "[ ] ")

    def handle_endtag(self, tag: str) -> None:
        self.unseen = False
        if tag in ("tr", "table"):
            self._end_row()
        self.breaks = max(self.breaks, 2 if tag in _PARAGRAPHS else 1 if tag in _LINES else 0)

    def handle_data(self, data: str) -> None:
        if self.unseen or (self.breaks and data.isspace()):
            return
        if self.breaks and self.parts:
            self.parts[-1] = self.parts[-1].rstrip()
            data = "\n" * self.breaks + data.lstrip()
        self.parts.append(data)
        self.breaks = 0

    def _end_row(self) -> None:
        """Puts bars between the open row's cells, or line breaks if a cell has several lines and so is only layout."""
        if self.cells:
            cells = ["".join(self.parts[a:b]).strip() for a, b in pairwise([*self.cells, len(self.parts)])]
            is_layout = any("\n" in cell for cell in cells)
            self.parts[self.cells[0] :] = ["\n".join(cells) if is_layout else f"| {' | '.join(cells)} |"]
            self.cells = []
