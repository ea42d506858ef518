from click import command, option


@command("cache")
@option("--remove", metavar="PART", help="Remove r, r-data, kernels or all.")
def handle_cache(remove: str | None) -> None:
    """Show what selparity keeps in its cache, or remove it.

    What is removed comes back when it is next needed. SELPARITY_CACHE moves the directory.

    \b
    Examples:
      selparity cache
      selparity cache --remove all
    """
    from selparity.api import cache as cached
    from selparity.runtime.cache import get_cache_root

    if remove is not None:
        print(f"Removed {cached.remove_cache_part(remove) / 1e6:,.1f} MB.")
    print(get_cache_root())
    for part in cached.list_cache_parts():
        print(f"  {part.name:<8} {part.size / 1e6:>8,.1f} MB  {part.holds}")
