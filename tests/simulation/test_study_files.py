import math

import pytest

from selparity import InputError
from selparity.api.studies import load_study

TEXT = """\
reps = 10
methods = ["backward-aic", "lasso-cp"]
[design]
kind = "equicorrelated"
n = 30
p = 2
q = 2
rho_x = 0.5
rho_z = 0.5
snr = 1
df = inf
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        path = tmp_path / "study.toml"
        path.write_bytes(text.encode())
        return load_study(path, **options)

    return load


def with_methods(methods):
    return TEXT.replace('["backward-aic", "lasso-cp"]', methods)


def arms(scenario):
    return [(*arm.key, arm.reps, arm.checked) for arm in scenario.arms]


MISTAKES = {
    "unknown key 'rep'; did you mean 'reps'": TEXT.replace("reps", "rep"),
    "reps is missing": TEXT.replace("reps = 10", ""),
    "reps must be greater than or equal to 1, not 0": TEXT.replace("= 10", "= 0"),
    "reps must be of type integer, not 'ten'": TEXT.replace("= 10", '= "ten"'),
    "reps must be of type integer, not 2.5": TEXT.replace("= 10", "= 2.5"),
    "reps must be less than or equal to 10000000": TEXT.replace("= 10", "= 1e12"),
    'r_reps: must be a whole number from 0, or "all"': "r_reps = -1\n" + TEXT,
    "seed": "seed = 99999999999\n" + TEXT,
    "methods is empty": with_methods("[]"),
    r"methods is missing; write it above \[design\]": TEXT.replace("methods", "#") + "methods = 1",
    r"methods\[2\]: unknown method 'laso-cp'": TEXT.replace("lasso", "laso"),
    r"methods\[1\]: unknown key 'lable'": with_methods('[{method = "full", lable = "a"}]'),
    r"methods\[1\].method is missing": with_methods('[{label = "a"}]'),
    r"methods\[2\]: full is listed twice": with_methods('["full", "full"]'),
    "label 'full' is that of full": with_methods('["full", {method = "lasso-cp", label = "full"}]'),
    "native cannot fit custom": with_methods('["custom"]'),
    "unknown scenario 'x'": with_methods('[{method = "full", scenarios = ["x"]}]'),
    "engines: unknown engine 'nativ'": 'engines = ["nativ"]\n' + TEXT,
    "metrics: unknown metric 'tpp'": 'metrics = ["tpp"]\n' + TEXT,
    "target_mcse: unknown metric 'size'": "target_mcse = {size = 1}\n" + TEXT,
    "design key 'rhox'": TEXT.replace("rho_x", "rhox"),
    "design is missing": TEXT.partition("[design]")[0],
    "scenario snr=-1: design.snr": TEXT + "[[sweep]]\nsnr = [1, -1]",
    r"sweep\[1\].snr is empty": TEXT + "[[sweep]]\nsnr = []",
    "sweep: reps is not part of the design": TEXT + "[[sweep]]\nreps = [1, 2]",
    r"scenario\[2\].id: '1' is used twice": TEXT + "[[scenario]]\nid = 1\n" * 2,
    "not valid TOML.*line 1": "reps = \n" + TEXT,
    "1,000,000,000 scenarios are too many": TEXT
    + "[[sweep]]\n"
    + "".join(f"{key} = {list(range(1, 1001))}\n" for key in "npq"),
    "over 50,000,000 fits in one scenario": "r_reps = 0\n"
    + with_methods('[{method = "forward-aic", each = {k = [1, 2, 3, 4, 5, 6]}}]').replace(
        "= 10", "= 10_000_000"
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_in_one_line(load, message):
    with pytest.raises(InputError, match=message) as raised:
        load(MISTAKES[message])
    assert "\n" not in str(raised.value)


def test_a_file_from_notepad_reads_as_a_clean_one(load):
    saved = load("\ufeff" + TEXT.replace("= 10", "= 1e1").replace("\n", "\r\n"))
    assert saved.file == load(TEXT).file
    assert saved.file.design["df"] == math.inf


def test_sweeps_are_a_union_named_by_what_differs_from_the_design(load):
    study = load(TEXT + "[[sweep]]\nsnr = [0.25, 1.0]\n[[sweep]]\nsnr = [0.25, 1]\np = [2, 3]")
    assert [s.id for s in study.scenarios] == ["snr=0.25", "base", "p=3,snr=0.25", "p=3"]
    assert study.scenarios[2].design.parameters["p"] == 3


def test_each_gives_a_method_for_every_point(load):
    entry = '{label = "BE {alpha}", method = "backward-p:shrink=global", each = {alpha = [0.1, 1]}}'
    study = load(with_methods(f"[{entry}]"))
    assert [(arm.label, arm.spec["alpha"]) for arm in study.methods] == [
        ("BE 0.1", 0.1),
        ("BE 1", 1),
    ]
    assert all(arm.spec["shrink"] == "global" for arm in study.methods)


def test_a_method_caps_its_replicates_and_a_typed_share_overrides_its_own(load):
    text = with_methods('["full", {method = "lasso-cp", reps = 40, r_reps = 0}]')
    assert arms(load(text, reps=100).scenarios[0]) == [
        ("full", "native", 100, 20),
        ("full", "r", 20, 0),
        ("lasso-cp", "native", 40, 0),
    ]
    assert arms(load(text, reps=100, r_reps="all").scenarios[0]) == [
        ("full", "native", 100, 100),
        ("full", "r", 100, 0),
        ("lasso-cp", "native", 40, 40),
        ("lasso-cp", "r", 40, 0),
    ]


def test_code_is_found_beside_the_study_file(load, tmp_path):
    (tmp_path / "port.py").write_text("def fit(X, y):\n    return 0, [0] * X.shape[1]\n")
    study = load(with_methods('[{label = "mine", method = "custom", engine = "py:port.py:fit"}]'))
    assert arms(study.scenarios[0]) == [("mine", "py:port.py:fit", 10, 0)]
