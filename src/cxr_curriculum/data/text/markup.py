"""Takes off what a hospital's systems wrap a report in: HL7, RTF, HTML and Excel's escapes.

Each is undone only where its own syntax shows, so plain text with `<`, `&` or a backslash stays as it is.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import groupby, pairwise

from cxr_curriculum.data.headers import HEADERS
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
_HL7_FRAME = "\x0b\x1c\ufeff \r\n"  # MLLP's marks around a message, and what a file adds
_HL7_ATTACHMENTS = ("ED", "RP")
_SECTION_NAMES = {name: name for names in HEADERS.values() for name in names} | {"imp": "impression"}
_RTF_UNSEEN = ("strike", "striked", "deleted", "v")

_PARAGRAPHS = frozenset(("p", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "table", "pre", "section", "blockquote"))
_LINES = frozenset(("div", "li", "ul", "ol", "dl", "dt", "dd", "tr", "caption", "header", "footer", "paragraph"))
_UNSEEN = frozenset(("style", "script", "title"))
_TOKENISER_MARKS = ("<s>", "</s>", "<pad>")
_STRUCK = frozenset(("del", "strike"))
_UNSEEN_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden|line-through")
_OTHERS = (
    "br|html|head|body|meta|link|main|article|center|t[dh]|thead|tbody|tfoot|col|colgroup|span|font|[abiu]|em|strong|"
    r"su[bp]|small|big|mark|code|tt|label|input|img|content|ins|del|strike|[a-z]\w*:\w+"
)
_TAG = (
    rf"(?i:/?(?:{'|'.join(sorted(_PARAGRAPHS | _LINES | _UNSEEN))}|{_OTHERS})"
    r"(?:\s+(?:checked|hidden))?(?:\s+[\w:-]+\s*=[^<>]*)?\s*/?>|!--|!doctype |\?xml )"
)
_HTML_TAG, _NO_TAG = re.compile(f"<{_TAG}"), re.compile(f"<(?!{_TAG})")
_ELEMENT = re.compile(r"<(/?)([A-Za-z][\w-]*)(?:\s+[\w:-]+\s*=[^<>]*)?>")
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
    plain = _from_xml(plain)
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
        return rtf_to_text(_without_unseen_rtf(text), errors="replace")
    except (ValueError, TypeError, LookupError, OverflowError):
        return ""  # damaged, so it counts as a report without text


def _without_unseen_rtf(text: str) -> str:
    """The RTF less its struck-out and hidden characters, which the library would keep."""
    from striprtf.striprtf import PATTERN

    groups: list[frozenset[str]] = [frozenset()]  # for each open group, the formats in force that hide text
    kept = []
    for token in PATTERN.finditer(text):
        word, number, _, _, brace, _ = token.groups()
        if brace == "{":
            groups.append(groups[-1])
        elif brace and len(groups) > 1:
            groups.pop()
        elif word == "plain":
            groups[-1] = frozenset()
        elif word in _RTF_UNSEEN:
            groups[-1] = groups[-1] - {word} if number == "0" else groups[-1] | {word}
        if not groups[-1] or brace or (word and word != "u"):
            kept.append(token[0])
    return "".join(kept)


def _from_xml(text: str) -> str:
    """Undoes the paired tags that are not plainly HTML's. One that opens a statement becomes its header."""
    tags = {(tag[1], tag[2].lower()) for tag in _ELEMENT.finditer(text)}
    is_tokenised = text.lstrip().startswith(_TOKENISER_MARKS) and text.rstrip().endswith(_TOKENISER_MARKS)

    def meant(tag: re.Match[str]) -> str:
        closes, name = tag[1], tag[2].lower()
        if not {("", name), ("/", name)} <= tags or _HTML_TAG.match(tag[0]):
            return tag[0]
        if name == "s":  # around a whole text, it is a tokeniser's mark and strikes nothing out
            return tag[0] if is_tokenised else f"<{closes}del>"
        if closes:
            return "\n" if text.startswith("<", tag.end()) else ""
        before = text[max(0, tag.start() - 80) : tag.start()].rstrip(" \t")
        return f"\n{name.replace('_', ' ').upper()}: " if before[-1:] in ("", ">", ".", "\n") else ""

    return _ELEMENT.sub(meant, text)


def _observations(message: str) -> Iterator[str]:
    """The text of each OBX segment, and a header wherever their identifier (OBX-3) names a new section."""
    fields = (segment.split("|") for segment in message.splitlines())
    rows = (row for row in fields if row[0] == "OBX" and len(row) > 5 and row[2] not in _HL7_ATTACHMENTS)
    for identifier, run in groupby(rows, key=lambda row: row[3].lower()):
        text = "\n".join(_HL7_REPEAT.sub("\n", row[5]) for row in run)
        name = next(filter(None, map(_SECTION_NAMES.get, reversed(re.split("[&^]", identifier)))), None)
        is_named = name and not text.lower().startswith(f"{name}:") and not _is_rtf(text.replace("\\E\\", "\\"))
        yield f"{name.upper()}:\n{text}" if name and is_named else text


def _from_hl7(text: str) -> str:
    if _HL7_SEGMENT.match(message_text := text.strip(_HL7_FRAME)):
        text = "\n".join(_observations(message_text))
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
        # By tag, the open elements. Of one that is hidden or struck out: the parts and breaks there were before it.
        self.open: dict[str, list[tuple[int, int] | None]] = {}

    def read(self, text: str) -> str:
        *closed, rest = _NO_TAG.sub("&lt;", text).rpartition("-->")
        self.feed("".join(closed) + rest.replace("<!--", "&lt;!--"))  # an open comment would hide all below it
        self.close()
        self._end_row()
        return "".join(self.parts)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._break_at(tag)
        self.unseen = tag in _UNSEEN
        is_hidden = tag in _STRUCK or "hidden" in dict(attrs) or _UNSEEN_STYLE.search(dict(attrs).get("style") or "")
        self.open.setdefault(tag, []).append((len(self.parts), self.breaks) if is_hidden else None)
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
        # Text goes only once its element closes, so that a lost end tag hides nothing.
        if self.open.get(tag) and (before := self.open[tag].pop()):
            count, self.breaks = before
            del self.parts[count:]
            del self.cells[bisect_right(self.cells, count) :]
        self._break_at(tag)

    def _break_at(self, tag: str) -> None:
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
