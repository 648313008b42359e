"""One spelling for each letter, however it was typed."""

import re
import unicodedata

# Normalising takes quadratic time on a long run of accents, so it is done a piece at a time.
_PIECE = re.compile(r"\S{1,100}")


def lower_case(text: str) -> str:
    """Lower case, with each accent joined to its letter and ligatures spelt out."""
    if text.isascii():
        return text.lower()
    composed = _PIECE.sub(lambda piece: unicodedata.normalize("NFKC", piece[0]), text)
    # The lower case of İ would be two characters, the second of them no letter.
    return composed.replace("İ", "i").lower()
