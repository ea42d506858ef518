import pickle

import pytest

from selparity.core.errors import InputError
from selparity.core.registry import load_object
from selparity.methods.catalogue import METHODS, parse_method, require_family


def test_options_are_typed_and_defaults_filled():
    spec = parse_method("Backward-P: alpha=0.01, shrink=Parameterwise")
    assert spec.method.name == "backward-p"
    assert (spec["alpha"], spec["shrink"], spec["shrink_folds"]) == (0.01, "parameterwise", "loo")
    assert spec.given == ("alpha", "shrink")


def test_a_spec_and_its_variant_survive_pickling():
    spec = parse_method("forward-cv:folds=3").with_options(validate=4)
    restored = pickle.loads(pickle.dumps(spec))
    assert (restored.method, restored.options) == (spec.method, spec.options)


def test_custom_options_keep_their_types():
    spec = parse_method("custom:depth=3,rate=0.5,fast=true,kind=tree")
    assert spec.options == {"depth": 3, "rate": 0.5, "fast": True, "kind": "tree"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backwards-aic", "did you mean 'backward-aic'"),
        ("backward-p:alhpa=0.1", "did you mean 'alpha'"),
        ("backward-p:alpha=5", "alpha must be a number from 0 to 1, or auto, not '5'"),
        ("backward-p:alpha=nan", "alpha must be a number"),
        ("backward-p:alpha=0,05", "key=value, not '05'"),
        ("backward-p:alpha=0.1,alpha=0.2", "given twice"),
        ("forward-cv:folds=1", "from 2 up"),
        ("lasso", "lasso needs lambda"),
        ("lasso-cv:shrink=global", "unknown lasso-cv option 'shrink'"),
        ("full:clip=unit", "clip has no effect without shrink"),
        ("full:shrink=global,groups=a+b", "groups has no effect without shrink=joint"),
        ("forward-p:levels=0.1/0.2", "levels has no effect without alpha=auto"),
    ],
)
def test_a_bad_method_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_method(text)


def test_a_method_that_a_family_lacks_is_not_supported():
    with pytest.raises(InputError, match="is not supported for the"):
        require_family(parse_method("lasso-cp"), "cox")


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_every_method_has_both_implementations(method):
    assert all(callable(load_object(each)) for each in (method.native, *method.diagnosers))
    scripts = (method.r.script, *method.r.script.parent.glob("*.R"))  # a tuner is shared
    definition = f"{method.r.function} <- function"
    assert any(definition in script.read_text(encoding="utf-8") for script in scripts)
