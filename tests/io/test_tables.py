import numpy as np
import openpyxl
import pandas as pd
import pytest

from selparity.core.errors import InputError
from selparity.io import read_table
from selparity.problems.frames import build_frame_problem

CLEAN = "y,x,g\n1.5,2,a b\n2.5,NA,c\n4,7,c\n3,1,a b\n"


def save_file(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def assert_clean(path):
    problem = build_frame_problem(read_table(path), y="y")
    assert problem.layout.names == ("x", "gc")
    assert problem.dropped_rows == 1
    assert problem.y.tolist() == [1.5, 4, 3]
    assert problem.design.to_dense().tolist() == [[2, 0], [7, 1], [1, 0]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ", ").replace("a b", '"a b"'),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("NA", "").rstrip(),
        CLEAN.replace("c\n4", "c\n,,\n\n  \n4") + ",,\n",
        CLEAN.replace("2.5,NA,c", "NA,NA,NA"),
        "Trial 2\n" + CLEAN,
        "Trial 2,,\n,,\n" + CLEAN,
        "Exported, 2024\n" + CLEAN,
        "# Source: us, them, others\n" + CLEAN,
        '  y   x g\n1.5   2 "a b"\n2.5  NA c\n  4   7 c\n  3   1 "a b"\n',
        "Unnamed: 0,y,x,g\n0,1.5,2,a b\n1,2.5,,c\n2,4,7,c\n3,3,1,a b\n",
    ],
)
def test_text_as_people_save_it(tmp_path, content):
    assert_clean(save_file(tmp_path, content))


@pytest.mark.parametrize("row_names", ["NULL", "c('p q', 'r', 's', 't')"])
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("t.csv", "write.csv(d, path)"),
        ("t.csv", "write.csv2(d, path)"),
        ("t.txt", "write.table(d, path)"),
        ("t.txt", "write.table(d, path, dec = ',')"),
        ("t.txt", "write.table(d, path, row.names = FALSE)"),
        ("t.tsv", "write.table(d, path, sep = '\\t', quote = FALSE)"),
        ("t.csv", "write.table(d, path, sep = ',')"),
        ("t.rds", "saveRDS(d, path)"),
        ("t.RData", "other <- 1:3; save(other, d, file = path)"),
    ],
)
def test_files_that_r_writes(tmp_path, run_r, name, call, row_names):
    make = f"d <- read.csv(text = text); rownames(d) <- {row_names}"
    run_r(f"{make}; {call}; NULL", text=CLEAN, path=str(tmp_path / name))
    assert_clean(tmp_path / name)


def test_r_files_keep_levels_order_and_logicals(tmp_path, run_r):
    run_r(
        """a <- data.frame(y = 1:5 / 2, o = ordered(c("lo", "hi", "lo", "hi", "hi"), c("lo", "hi")),
                           f = factor(c("b", "a", "b", "b", NA), c("b", "a")), l = c(NA, 1:4 > 2))
        b <- as.matrix(mtcars)
        save(a, b, file = path)""",
        path=str(tmp_path / "two.rda"),
    )
    problem = build_frame_problem(read_table(tmp_path / "two.rda::a"), y="y")
    assert (problem.layout.names, problem.dropped_rows) == (("o.L", "fa", "lTRUE"), 2)
    assert build_frame_problem(
        read_table(tmp_path / "two.rda::b"), y="mpg"
    ).design.to_dense().shape == (32, 10)
    with pytest.raises(InputError, match="data frames a, b; pick one"):
        read_table(tmp_path / "two.rda")


def test_matrix_columns_of_r_files(tmp_path, run_r):
    run_r(
        """d <- data.frame(y = 1:3)
        d$s <- scale(1:3); d$m <- cbind(a = 4:6, b = 7:9); d$k <- matrix(c(1:5, NA), 3)
        saveRDS(d, path)""",
        path=str(tmp_path / "t.rds"),
    )
    problem = build_frame_problem(read_table(tmp_path / "t.rds"), "y ~ s + m.a + m.b + k.1 + k.2")
    assert problem.layout.names == ("s", "m.a", "m.b", "k.1", "k.2")
    assert problem.design.to_dense().tolist() == [[-1, 4, 7, 1, 4], [0, 5, 8, 2, 5]]


def test_workbooks_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet("data")
    rows = [["Title"], [], ["y", "x", "g"], [1.5, "2", "a b"], [2.5, None, "c"], [], [4, 7, "c"]]
    for row in [*rows, [3, 1, "a b"]]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert_clean(tmp_path / "t.xlsx")

    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    assert_clean(tmp_path / "t.xlsx::data")
    with pytest.raises(InputError, match="sheets data, data Copy; pick one"):
        read_table(tmp_path / "t.xlsx")

    pd.read_csv(save_file(tmp_path, CLEAN)).set_axis([5, 3, 9, 1]).to_parquet(
        tmp_path / "t.parquet"
    )
    assert_clean(tmp_path / "t.parquet")


def test_numbers_are_read_to_the_last_bit(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 3)), columns=list("abc"))
    frame.to_csv(tmp_path / "t.csv")
    frame.to_csv(tmp_path / "t2.csv", sep=";", decimal=",")
    for name in ("t.csv", "t2.csv"):
        np.testing.assert_array_equal(read_table(tmp_path / name), frame)


def test_words_that_other_readers_take_for_missing_are_levels(tmp_path):
    frame = read_table(save_file(tmp_path, "y,g,s\n1,None,F\n2,null,M\n3,None,F\n"))
    assert build_frame_problem(frame, y="y").layout.names == ("gnull", "sM")


def test_a_word_far_down_a_column_of_numbers(tmp_path):
    frame = read_table(save_file(tmp_path, "y,x\n" + "1.5,2\n" * 500 + "3,oops\n"))
    assert frame.y.sum() == 753
    with pytest.raises(InputError, match="text 'oops' in row 501"):
        build_frame_problem(frame, y="y")


def test_a_table_of_words_keeps_its_header(tmp_path):
    frame = read_table(save_file(tmp_path, ",y,g\nAnn,yes,a\nBo,no,b\nCy,NA,a\n"))
    assert (list(frame), len(frame)) == (["y", "g"], 3)


def test_one_column(tmp_path):
    assert read_table(save_file(tmp_path, "my x\n1.5\nNA\n2\n")).shape == (3, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("y,x\n", "no table"),
        ("1.5,2\n3,4\n5,6\n", "no header"),
        ("y,x\n1.5,2,3\n3.5,4,5\n", "2 names, but its rows have 3"),
        ("y,x,z\n1,2,3\n4,5\n6,7,8\n", "row 2 under the header has 2 cells"),
        ("y,,z\n1,2,3\n4,5,6\n", "column 2 has values but no header"),
        ("y,x,x\n1,2,3\n4,5,6\n", "2 columns have the header 'x'"),
        ("y,x\n1,2\n2,oops\n3,4\n", "x looks numeric, but has the text 'oops' in row 2"),
        ("y,x\n1,2\n2,.\n3,.\n4,.\n", "x looks numeric, but has the text '.' in row 2"),
        ("y,x\n1,2%\n2,3%\n3,3%\n", "x looks numeric, but has the text '2%'"),
        ("y\tx\n1\t1,234\n2\t5\n3\t2,000\n", "x has values such as '1,234', whose mark"),
        ("y;x\n1;1.234\n2;5\n", "decimals or thousands"),
        ("y;x\n1,5;1.25\n2;5\n", "one decimal mark"),
        ("y,x\n1,31/01/2024\n2,31/01/2024\n3,01/02/2024\n", "x holds dates"),
        ("y,x\n1,31 Jan 2024\n2,31 Jan 2024\n3,1 Feb 2024\n", "x holds dates"),
        ("id,y,x\na,1,2\nb,2,1\nc,3,4\nd,5,5\n", "id differs in every row"),
        (",y,x\na,14,25\nb,27,12\nc,20,31\nd,11,9\ne,8,17\nTotal,80,94\n", "'Total'. is a summary"),
        ("y,x\n1,2\n2,Inf\n3,4\n", "x is infinite in row 2"),
        ("y,x,z\n1,,1\n2,,3\n", "2 dropped for missing values: 2 in x"),
    ],
)
def test_ambiguous_files_name_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        build_frame_problem(read_table(save_file(tmp_path, content)), y="y")


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.rds", "t.xls"])
def test_damaged_files_are_one_line(tmp_path, name):
    with pytest.raises(InputError, match=name) as caught:
        read_table(save_file(tmp_path, CLEAN, name))
    assert "\n" not in str(caught.value)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(4_000_000_001)
    with pytest.raises(InputError, match="the limit is 4,000,000,000"):
        read_table(tmp_path / "huge.csv")
