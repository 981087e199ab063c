"""From a file's bytes to its text."""

import codecs
import logging

import charset_normalizer

from kpa_ray.errors import KpaError

logger = logging.getLogger(__name__)


def decode(source: str, data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\x1f\x8b")):
        raise KpaError(
            f"{source} is not text, but a workbook or a packed file. Give it its own extension, "
            "unpack it, or save it as CSV or .xlsx."
        )
    encoding = _wide_encoding(data)
    try:
        return data.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    # Read as Windows-1252, the part that is UTF-8 would turn to nonsense.
    is_mixed = _is_mostly_utf_8(data)
    guess = charset_normalizer.from_bytes(data, cp_isolation=["cp1252"], threshold=1).best()
    if encoding or is_mixed or guess is None or _is_another_alphabet(data):
        raise KpaError(
            f"{source}, line {line} is not text in UTF-8, UTF-16 or Windows-1252, or the file "
            "mixes them. Save it as UTF-8."
        )
    logger.warning("%s is not UTF-8; reading it as Windows-1252 (Western European).", source)
    return str(guess)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Those that are not blank. `splitlines` would also split at characters within a text."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _wide_encoding(data: bytes) -> str | None:
    """Without a byte order mark, UTF-16 shows in the zero beside each Latin letter."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, half in ("utf-16-le", data[1:400:2]), ("utf-16-be", data[0:400:2]):
        if 2 * half.count(0) > len(half) > 1:
            return encoding
    return None


def _is_mostly_utf_8(data: bytes) -> bool:
    text = data.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    return 2 * text.count("\ufffd") <= beyond_ascii


def _is_another_alphabet(data: bytes) -> bool:
    """In Western European text, most letters have no accent."""
    return 3 * len(data.decode("ascii", errors="ignore")) < 2 * len(data)
