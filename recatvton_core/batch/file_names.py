"""File names that are safe on every system, from a row's own text."""

import re
import unicodedata

OUTDATED, REJECTED, THUMBNAILS = "outdated", "rejected", "thumbnails"
SUBFOLDERS = (OUTDATED, REJECTED, THUMBNAILS)  # of the output folder

_RESERVED = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³])(\.|$)", re.IGNORECASE)  # devices, on Windows
_LONGEST = 120  # bytes


def safe_stem(text: str) -> str:
    """One path component that every system accepts, and that starts with a letter or a digit."""
    text = re.sub(r"\.(png|jpe?g|webp)$", "", unicodedata.normalize("NFC", text), flags=re.IGNORECASE)
    text = "".join(char if char in "-_. " or unicodedata.category(char)[0] in "LMN" else "_" for char in text)
    text = re.sub(r"^[\W_]+", "", text).encode()[:_LONGEST].decode(errors="ignore").rstrip(". ")
    return f"x{text}" if not text or _RESERVED.match(text.replace(" ", "")) else text


def same_file_key(stem: str) -> str:
    """A key that is equal for two names that Windows or macOS would take for one file."""
    return unicodedata.normalize("NFKC", stem).casefold()
