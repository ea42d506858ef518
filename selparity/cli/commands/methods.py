from click import argument, command

from selparity.core.method import ALL_FAMILIES, METHODS, MethodDefinition
from selparity.core.options import VALIDATE, Option


@command("methods")
@argument("name", required=False, metavar="[NAME]", help="Show this method's options.")
def handle_methods(name: str | None) -> None:
    """List the methods, or one method's options.

    \b
    Examples:
      selparity methods
      selparity methods backward-p
    """
    if name is None:
        _print_table(
            [("method", "what", "families", "R reference"), *map(_format_row, METHODS.values())]
        )
        print(
            "\nWrite a method as NAME[:key=value,...]. `selparity methods NAME` lists its options."
        )
        return
    method = METHODS.require(name.casefold())
    print("{}: {}\nFamilies: {}\nR reference: {}\n".format(*_format_row(method)))
    options = [
        (each.name, _format_default(each), each.help) for each in (*method.options, VALIDATE)
    ]
    _print_table([("option", "default", "meaning"), *options])


def _format_row(method: MethodDefinition) -> tuple[str, ...]:
    excluded = [name for name in ALL_FAMILIES if name not in method.families]
    families = ", ".join(method.families)
    if len(excluded) < 2:
        families = " but ".join(["all", *excluded])
    return method.name, method.summary, families, method.reference


def _format_default(option: Option) -> str:
    if isinstance(option.default, tuple):
        return "/".join(map(str, option.default))
    return "required" if option.required else "" if option.default is None else str(option.default)


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
