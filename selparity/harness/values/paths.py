"""The path of a field within a result, and the selectors by which users name fields."""

from functools import lru_cache

from selparity.core.values import normalize_name

FieldPath = tuple[str | int, ...]  # an int is the 0-based index of an unnamed item

ROOT_NAME = "value"


def format_path(path: FieldPath) -> str:
    """Return a path such as `fit.coefficients[0]`; the whole result is `value`."""
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return text[1:] if text.startswith(".") else ROOT_NAME + text


@lru_cache(maxsize=4096)
def get_spellings(path: FieldPath) -> frozenset[str]:
    """Return the normalised selectors that name `path`: with its indices, and without them."""
    names = tuple(part for part in path if isinstance(part, str))
    forms = [path, names] if path and isinstance(path[-1], str) else [path]
    return frozenset(normalize_name(format_path(form)) for form in forms)


def find_match_depth(selector: str, path: FieldPath) -> int:
    """Return the length of the prefix of `path` that `selector` names, or -1 if there is none."""
    key = normalize_name(selector)
    # A field that is itself called `value` takes that name from the whole result.
    shortest = 1 if path and isinstance(path[0], str) else 0
    depths = range(len(path), shortest - 1, -1)
    return next((depth for depth in depths if key in get_spellings(path[:depth])), -1)


def is_below(selector: str, path: FieldPath) -> bool:
    """Return whether `selector` may name a field inside `path`."""
    key = normalize_name(selector)
    if all(isinstance(part, int) for part in path):
        return bool(path) or key != ROOT_NAME
    names = tuple(part for part in path if isinstance(part, str))
    prefixes = get_spellings(path) | get_spellings(names)
    return any(key.startswith((f"{prefix}_", f"{prefix}[")) for prefix in prefixes)
