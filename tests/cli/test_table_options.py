import json

import pytest

ROWS = [("1,5", "1"), ("?", "2"), ("3,5", "3"), ("4,5", "4")]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "trial.txt"
    path.write_text("\n".join(["y|2020", *map("|".join, ROWS)]))
    return path


def test_options_apply_to_the_data_and_to_new_rows(cli, table):
    options = ["--na", "?", "--separator", "|", "--decimal", ",", "--header-row", "1"]
    model = ["--y", "y", "--method", "full", "--json"]
    code, output, message = cli("fit", table, *model, *options, "--predict", table)
    assert code == 0, message
    assert json.loads(output)["predictions"] == pytest.approx([1.5, 2.5, 3.5, 4.5])


@pytest.mark.parametrize("data", [[], ["r:mtcars", "--y", "mpg"]])
def test_an_option_without_a_file_is_an_error(cli, data):
    code, _, message = cli("check", *data, "--na", "?")
    assert code == 2
    assert "--na requires DATA to be a file" in message
