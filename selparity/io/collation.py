"""The order in which R sorts text in an English locale, whatever this machine's locale is."""

import unicodedata

# Unicode's root collation, as far as the levels of factors need it.
_SIGNS = "\t\n\r _-\u2013\u2014,;:!?.'\u2018\u2019\"()[]{}@*/\\&#%`^°+±<=>|~\u2212≤≥$£¥€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_DECOMPOSITIONS = str.maketrans(
    {
        "ø": "o\u0338",
        "ł": "l\u0335",
        "đ": "d\u0335",
        "æ": "a\u0335e",
        "œ": "o\u0335e",
        "ß": "s\u0335s",
    }
)
_OTHER_SIGN = {"P": _SIGNS.index("%"), "S": _SIGNS.index("~")}


def make_english_sort_key(text: str) -> tuple[object, ...]:
    """Compare by letters first, then by accents, then with lower case before upper."""
    letters: list[tuple[int, str]] = []
    accents: list[int] = []
    for char in unicodedata.normalize("NFKD", text).lower().translate(_DECOMPOSITIONS):
        if unicodedata.combining(char):
            accents.append(1 + _ACCENTS.index(char) if char in _ACCENTS else ord(char))
        else:
            letters.append(_get_character_rank(char))
            accents.append(0)
    return letters, accents, [char.isupper() for char in text], text


def _get_character_rank(char: str) -> tuple[int, str]:
    if char in _SIGNS:
        return _SIGNS.index(char), ""
    return _OTHER_SIGN.get(unicodedata.category(char)[0], len(_SIGNS)), char
