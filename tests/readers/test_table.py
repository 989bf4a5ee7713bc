import pytest

from metaradar.errors import InputError
from metaradar.readers.formats.table import read_table

CLEAN = "label,range_m,count\ntruck,1.5,3\nNA,-0.25,4\ncar,2,5\n"
SAVED_OTHERWISE = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "    "),
    "spaces after commas": CLEAN.replace(",", " , "),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "capitals": CLEAN.replace("label,range_m", "Label,RANGE_M"),
    "words": CLEAN.replace("range_m", "Range (m)"),
    "units row": CLEAN.replace("count\n", "count\n-,[m],-\n"),
    "a short units row": CLEAN.replace("count\n", "count\n-,[m],\n"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "title": "Trial 7 at the pier,,\nPRF,1000\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "pandas index": ",label,range_m,count\n0,truck,1.5,3\n1,NA,-0.25,4\n2,car,2,5\n",
    "header as a comment": "# " + CLEAN,
}


@pytest.mark.parametrize("text", SAVED_OTHERWISE.values(), ids=SAVED_OTHERWISE)
def test_the_same_table_however_it_was_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    expected = {"label": ["truck", "NA", "car"], "range_m": [1.5, -0.25, 2.0], "count": [3, 4, 5]}
    assert read_table(tmp_path / "a.csv").to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n\n", "no rows"),
        (b"1,2\n3,4\n", "no header"),
        (b"a,A\n1,2\n", "two columns named 'a'"),
        (b"a,b\n1,2,3\n4,5\n6,7\n8,9\n", "line 2: 3 fields"),
        (b"a;b\n1,234;5\n", "line 2.*decimals or thousands"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_safely_is_explained(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.csv")
