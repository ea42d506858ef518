from selparity.methods.catalogue import METHODS
from selparity.reporting.style import method_styles


def test_a_registered_method_looks_the_same_in_any_company():
    names = [name for name, method in METHODS.items() if method.runs_by_default]
    together = method_styles(["mine", *names])
    assert all(method_styles([name])[name] == together[name] for name in names)


def test_no_two_methods_share_a_colour_and_marker():
    styles = method_styles([*METHODS, *(f"mine {index}" for index in range(10))])
    assert len({(style.colour, style.marker) for style in styles.values()}) == len(styles)
