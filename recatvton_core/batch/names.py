"""A result's file name and seed, from its row's own text."""

import re
import unicodedata

from ..hashing import digest

SUBFOLDERS = OUTDATED, REJECTED, THUMBNAILS = "outdated", "rejected", "thumbnails"  # of the output folder

_RESERVED = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³])(\.|$)", re.IGNORECASE)  # devices, on Windows
_LONGEST = 120  # bytes


def seed_for(identity: str) -> int:
    return int(identity[:8], 16)


def next_seed(seed: int, *why: object) -> int:
    """Another seed for the same row, which is again the same on every run."""
    return seed_for(digest(seed, *why))


def safe_stem(text: str) -> str:
    """One path component that every system accepts, and that starts with a letter or a digit."""
    text = re.sub(r"\.(png|jpe?g|webp)$", "", unicodedata.normalize("NFC", text), flags=re.IGNORECASE)
    text = "".join(char if char in "-_. " or unicodedata.category(char)[0] in "LMN" else "_" for char in text)
    text = re.sub(r"^[\W_]+", "", text).encode()[:_LONGEST].decode(errors="ignore").rstrip(". ")
    return f"x{text}" if not text or _RESERVED.match(text.replace(" ", "")) else text


def same_file_key(stem: str) -> str:
    """Equal for two names that Windows or macOS would take for one file."""
    return unicodedata.normalize("NFKC", stem).casefold()
