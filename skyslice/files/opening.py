"""Gets a user's file into memory: unpacked, within a limit, and as text if it is text."""

import io
import zipfile

from skyslice.errors import InputError
from skyslice.scenario.files import DescribedFile

MAX_BYTES = 100_000_000
#: A workbook's XML is several times as long as the same table in CSV.
_WORKBOOK_TIMES = 3
#: How these formats begin.
PARQUET, _ZIP = b"PAR1", b"PK\3\4"
WORKBOOKS = _ZIP, b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def read_bytes(source: DescribedFile, max_bytes: int = MAX_BYTES) -> bytes:
    """The limit is on its unpacked size. A workbook, which is a zip archive, stays packed."""
    from xopen import xopen

    path = source.path
    try:
        with xopen(path, "rb", threads=0) as file:
            data = file.read(max_bytes + 1)
        check_size(source, len(data), max_bytes)
        return _unzipped(source, data, max_bytes) if data.startswith(_ZIP) else data
    except InputError:
        raise
    except Exception as error:  # Each decompressor has errors of its own.
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from None


def is_text(data: bytes) -> bool:
    return not data.startswith((PARQUET, *WORKBOOKS))


def decoded(source: DescribedFile, data: bytes) -> str:
    """With its line ends made `\\n`."""
    from bs4.dammit import UnicodeDammit

    if not data:
        return ""
    # A byte-order mark decides. Text in any other encoding is almost never valid UTF-8.
    tried = ["utf-8", source.encoding or "windows-1252"]
    text = UnicodeDammit(data, user_encodings=tried).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{source.path}: is not text, a workbook or Parquet; save it as CSV")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _unzipped(source: DescribedFile, data: bytes, max_bytes: int) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [each for each in archive.infolist() if not each.is_dir()]
        if _WORKBOOK_PARTS & set(archive.namelist()):
            check_size(source, sum(x.file_size for x in members), _WORKBOOK_TIMES * max_bytes)
            return data
        members = [each for each in members if not each.filename.startswith("__MACOSX/")]
        # A KMZ file has icons beside its KML.
        members = [each for each in members if each.filename.endswith(".kml")] or members
        if len(members) != 1:
            raise InputError(f"{source.path}: holds {len(members)} files; unpack the one to read")
        check_size(source, members[0].file_size, max_bytes)
        return archive.read(members[0])


def check_size(source: DescribedFile, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(
            f"{source.path}: larger than the limit of {max_bytes / 1e6:g} MB, unpacked; trim it"
        )
