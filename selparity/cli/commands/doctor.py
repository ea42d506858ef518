from click import command, option


@command("doctor")
@option("--r", default="", metavar="CHOICE", help="Another R: packages, a path, or system.")
def handle_doctor(r: str) -> None:
    """Show the versions in use, and check that R works, installing it first if need be.

    Exits 3, with the remedy, if something is broken.

    \b
    Examples:
      selparity doctor
      selparity doctor --r R=4.4,rms
    """
    from selparity.api.doctor import describe_python, describe_r

    _print_fact(describe_python())
    _print_fact(describe_r(r.removeprefix("r:")))
    print("Everything works.")


def _print_fact(facts: dict[str, str]) -> None:
    print("".join(f"{name:<14} {fact}\n" for name, fact in facts.items()), flush=True)
