import gzip

import polars as pl
import pytest

from flarepipe.errors import InputError
from flarepipe.tables import FAULT, LINE, Layout, naming, read_table

LAYOUT = Layout({"day": ("day", "date"), "size": ("size",)}, required=[["day"], ["size"]])


def read(tmp_path, content, name="table.csv", **options):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with naming(path):
        return read_table(path, LAYOUT, **options)


@pytest.mark.parametrize(
    "content",
    [
        "day,size\na,1\nb,\n",
        "\ufeffDAY;Size (km)\r\na;1\r\n;\r\nb;\r\n",
        "Size by day\n\nexported, by me\nDate\tsize\tmore\r a \t1\tx\rb\t\tx\r",
        'sep=|\n"size"|"day"|\n"1"|"a"|\n# a comment\n""|"b"|\n',
        "day,size\na,1\nday,size\nb\n",
        'day   size\na     1\nb     ""\n',
        "Größe\nday,size\na,1\nb,\n".encode("cp1252"),
    ],
)
def test_variants_read_like_the_clean_file(tmp_path, content):
    assert read(tmp_path, content)[["day", "size", FAULT]].rows() == [
        ("a", "1", None),
        ("b", None, None),
    ]


def test_gzip_and_parquet(tmp_path):
    assert read(tmp_path, gzip.compress(b"day,size\na,1\n"), "t.csv.gz")["size"].to_list() == ["1"]
    pl.DataFrame({"Date": ["a"], "SIZE": [1]}).write_parquet(tmp_path / "t")
    assert read_table(tmp_path / "t", LAYOUT).rows() == [("a", 1, 1, None)]


def test_ragged_rows_are_faults_and_an_error_value_is_no_comment(tmp_path):
    table = read(tmp_path, "title\nday,size\n\n#REF!,1\nb,1,5\nc")
    assert table[[LINE, FAULT]].rows() == [
        (4, None),
        (5, "more cells than the header has"),
        (6, "the line is cut off"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("day,size\n", "no rows"),
        ("day,weight\na,1\n", r"no column for size in \['day', 'weight'\]"),
        ("day (EST),size\na,1\n", "no column for day"),
        ("day,size,Size\na,1,2\n", "columns 2 and 3"),
        ('day,size\n"a,1\nb,2\nc,3\n', "quote opened on line 2"),
        ("day,size\na,1\n".encode("utf-16"), "UTF-8"),
        ("day,size\n" + "a,1\n" * 4, "over 3 rows"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(tmp_path, content, max_rows=3)


@pytest.mark.parametrize(
    "content",
    [
        "day  note  size\na    x     1\nb    y\n",
        " day   my note  size\n   a               1\n   b       x y\n",
        "day,size\n0,a,1\n1,b,\n",
        '    day size\n 9    a    1\n10    b   ""\n',
        '[{"day": "a", "size": 1.0}, {"day": "b", "more": [1]}]',
        '{"result": [{"day": "a", "size": 1}, {"day": "b", "size": null}], "overmax": false}',
    ],
)
def test_other_shapes_of_one_table(tmp_path, content):
    test_variants_read_like_the_clean_file(tmp_path, content)


def test_a_short_row_without_alignment_is_not_shifted(tmp_path):
    table = read(tmp_path, "day note size\na x 1\nb 2\nc  3\n")
    assert [fault is None for fault in table[FAULT]] == [True, False, True]
    assert table["size"][2] == "3"


def test_the_notes_name_the_columns_taken_and_left_out(tmp_path):
    notes = []
    read(tmp_path, ",Date,Day,Size (km)\n0,a,b,1\n", notes=notes)
    assert notes == [
        "Columns taken: day='Day', size='Size (km)'.",
        "Columns left out: column 1, 'Date'.",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"day": "a", "si', "not valid JSON"),
        ('{"day": {"0": "a"}}', "an object for each row"),
        ("# %ECSV 1.0\nday size\n", "not valid ECSV"),
        (b"PK\x03\x04 broken", "no readable workbook"),
        ("2014-01-01,5\n2014-01-02,6\n", "no header"),
    ],
)
def test_refusals_of_other_formats(tmp_path, content, message):
    test_refusals_name_the_file_and_the_cause(tmp_path, content, message)
