"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, PasswordError, SheetVisibleEnum

from cxr_curriculum.data import limits
from cxr_curriculum.errors import UserError

ZIP_SIGNATURE, XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
EXACT_DIGITS = 15  # a spreadsheet keeps no more of a number


def is_workbook(path: Path) -> bool:
    """Judges by content, since many systems call text exports `.xls`. A pipe can be read only once, so it is none."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in (ZIP_SIGNATURE, XLS_SIGNATURE)


def visible_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The name and the rows, from row 1 and column A on, of each sheet that is neither hidden nor empty."""
    try:
        _check_unpacked_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            shown = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            for sheet in map(workbook.get_sheet_by_name, shown):
                if sheet.total_height * sheet.total_width > limits.MAX_WORKBOOK_CELLS:
                    raise _too_large(path)
                if sheet.height:
                    yield sheet.name, _rows(sheet)
    except PasswordError:
        raise UserError(f"{path} is protected by a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            raise _too_large(path) from None
        raise UserError(
            f"{path} is no workbook that can be read: it is damaged, has a password, or is another kind of file. "
            "Save it again as .xlsx or as 'CSV UTF-8'."
        ) from None


def _check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as packed:
            if sum(entry.file_size for entry in packed.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise _too_large(path)


def _too_large(path: Path) -> UserError:
    return UserError(
        f"{path} is over the limits for a workbook: {limits.MAX_WORKBOOK_BYTES // 2**20:,} MB unpacked, and "
        f"{limits.MAX_WORKBOOK_CELLS:,} cells up to a sheet's last used one. Delete any stray cells far from the "
        "table, or save it as 'CSV UTF-8'."
    )


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """The sheet's rows as text. A cell that is merged downwards is repeated in each of its rows."""
    left = [""] * (sheet.start or (0, 0))[1]
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merged.setdefault(top, []).append((column, bottom))
    held: list[tuple[int, int, str]] = []
    for number, cells in enumerate(sheet.iter_rows()):
        row = left + [cell if isinstance(cell, str) else _text(cell) for cell in cells]
        held = [(column, bottom, text) for column, bottom, text in held if number <= bottom]
        for column, _, text in held:
            row[column] = text
        held += [(column, bottom, row[column]) for column, bottom in merged.get(number, ()) if column < len(row)]
        yield row


def _text(cell: object) -> str:
    """A cell as text: whole numbers without `.0`, rounded ones as Excel shows them, and dates in ISO's order."""
    return f"{cell:.{EXACT_DIGITS}G}" if type(cell) in (int, float) else str(cell)
