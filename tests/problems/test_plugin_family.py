"""Problems of a family that is not built in depend on its attributes, never on its name."""

import numpy as np
import pandas as pd
import pytest

from selparity.api.inputs import make_problem
from selparity.core.family import FAMILIES, get_family

TABLE = pd.DataFrame(
    {
        "x": [0.5, 1.5, -1.0, 2.0, 0.0],
        "count": [1.0, 4.0, 2.0, 7.0, 3.0],
        "status": [1, 0, 1, 1, 0],
        "arm": ["a", "b", "b", "a", "b"],
    }
)


@pytest.mark.parametrize(
    ("base_name", "response", "y"),
    [
        ("gaussian", "count", TABLE["count"]),
        ("poisson", "count", TABLE["count"]),
        ("binomial", "arm", TABLE["arm"]),
        ("binomial", "cbind(count, status)", TABLE[["count", "status"]]),
        ("cox", "Surv(count, status)", TABLE[["count", "status"]]),
    ],
)
def test_a_renamed_family_builds_the_same_problem(monkeypatch, base_name, response, y):
    family = type("PluginFamily", (type(get_family(base_name)),), {"name": "plugin"})()
    monkeypatch.setitem(FAMILIES._items, "plugin", family)
    expected = make_problem(f"{response} ~ x", TABLE, family=base_name)

    for arguments in ((f"{response} ~ x", TABLE), (TABLE[["x"]], y), (TABLE[["x"]].to_numpy(), y)):
        actual = make_problem(*arguments, family="plugin")

        assert actual.family is family
        assert actual.layout.intercept == expected.layout.intercept
        assert actual.modelled_level == expected.modelled_level
        np.testing.assert_equal(vars(actual.response), vars(expected.response))
        np.testing.assert_equal(actual.design.to_dense(), expected.design.to_dense())
