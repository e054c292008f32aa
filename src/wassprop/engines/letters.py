"""Text without its case and accents, the same in Python and in both engines."""

import unicodedata

UNSPLITTABLE = {"ł": "l", "ø": "o", "đ": "d", "\u0131": "i", "ς": "\u03c3", "ß": "ss"}
"""Letters that Unicode does not split into a base and an accent."""


def unaccented(text: str) -> str:
    """Text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    parts = unicodedata.normalize("NFD", text.lower())
    bases = "".join(UNSPLITTABLE.get(part, part) for part in parts if not unicodedata.category(part).startswith("M"))
    return unicodedata.normalize("NFC", bases)
