"""R's data sets, named `r:PACKAGE::NAME`, as data frames."""

import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from selparity.adapters.r.bridge import RError, call_r
from selparity.adapters.r.provision import get_data_directory, install_once
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.io.r_columns import ATTRIBUTES, RVector, build_frame

_NAME = re.compile(r"r:(?:(?P<package>[A-Za-z][A-Za-z0-9.]*)::)?(?P<name>[\w.]+)")


class DatasetLocation(NamedTuple):
    """The arguments of `get_dataset` in datasets.R."""

    name: str
    package: str
    library: str | None


def load_dataset(text: str) -> pd.DataFrame:
    """Read a data set; a package that the private R lacks is fetched, without its dependencies."""
    location = locate_dataset(text)
    try:
        description = call_r("read_dataset", **location._asdict(), attribute_names=ATTRIBUTES)
    except RError as error:
        raise InputError(f"cannot read {text}: {error}") from None
    return build_frame(_parse_vector(description))


def _parse_vector(description: dict[str, Any]) -> RVector:
    """Convert a result of `describe_vector` in datasets.R."""
    (type_name,), values = description["type"], description["values"]
    if type_name == "list":
        values = [_parse_vector(element) for element in values]
    elif isinstance(values, np.ndarray):
        values = values.astype(np.float64, copy=False)
    attributes = description["attributes"] or {}
    parsed = {name: _parse_vector(value) for name, value in attributes.items()}
    return RVector(type_name, values, parsed)


def locate_dataset(text: str) -> DatasetLocation:
    """Resolve ``r:PACKAGE::NAME``, fetching the package if necessary."""
    if not (parts := _NAME.fullmatch(text.strip())):
        raise InputError(f"write an R data set as r:PACKAGE::NAME, not {text!r}")
    package, name = parts["package"] or "datasets", parts["name"]
    installed = {known.casefold(): known for known in call_r("list_installed_packages")}
    library = None if package.casefold() in installed else _ensure_library(package)
    if library:
        installed = {path.name.casefold(): path.name for path in library.iterdir()}
    package = installed.get(package.casefold()) or package
    location = DatasetLocation(name, package, str(library) if library else None)
    try:
        names = call_r("list_dataset_names", package=package, library=location.library)
    except RError as error:
        raise InputError(f"cannot read {text}: {error}") from None
    if name not in names:
        raise make_unknown_name_error(f"{package} data set", name, names)
    return location


def _ensure_library(package: str) -> Path:
    directory = get_data_directory(package)
    install_once(directory, lambda: _download_package(package, directory))
    return directory / "lib" / "R" / "library"


def _download_package(package: str, directory: Path) -> None:
    from selparity.adapters.r.conda import open_conda_client

    print(f"Fetching the R package {package} from conda-forge (once) ...", file=sys.stderr)
    with open_conda_client(directory) as conda:
        if not (builds := conda.find_packages([f"r-{package.casefold()}"])):
            raise InputError(f"unknown R package {package!r}: neither R nor conda-forge has it")
        conda.install_packages(
            [max(builds, key=lambda build: (build.version, build.build_number))], directory
        )
