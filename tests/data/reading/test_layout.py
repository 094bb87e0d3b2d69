from datetime import date

import pytest

from tamcli.data.reading.preview import preview

ROWS = "2024-01-01,1.5,a\n2024-01-02,2.5,b\n2024-01-03,,c\n"
CLEAN = "t,y,x\n" + ROWS
TRUTH = [(date(2024, 1, 1), 1.5), (date(2024, 1, 2), 2.5), (date(2024, 1, 3), None)]

SPELLINGS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaced": CLEAN.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "trailing separators": "t,y,x\n" + ROWS.replace("\n", ",\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n", 2) + ",,\n\n",
    "index column": ",t,y\n0,2024-01-01,1.5\n1,2024-01-02,2.5\n2,2024-01-03,\n",
    "names": " T ,Y,x\n" + ROWS,
}
EXTRAS = {
    "title": 'Sales of 5" nails\n\n' + CLEAN,
    "prose": "Sales of nails, screws, bolts, nuts, washers\n" + CLEAN,
    "metadata": "Exported,2024-02-01\nStation,Oslo\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "groups": ",Measured,\n" + CLEAN,
    "units": "t,y,x\n,m3,(-)\n" + ROWS,
    "comments": "# by hand\n" + CLEAN.replace("a\n", "a\n# meter changed, twice\n#2024-01-02,9,z\n"),
    "repeated header": CLEAN.replace("a\n", "a\nt,y,x\n"),
    "total": CLEAN + "Total,4.0,\n",
    "footer": CLEAN + "\nSource: the office, which gives no warranty, none, at all\nExported:,2024-02-01\n",
}


@pytest.mark.parametrize("kind", [*SPELLINGS, *EXTRAS])
def test_the_table_is_found_with_or_without_a_schema_and_what_is_left_out_is_told(read, notes, tmp_path, kind):
    assert read((SPELLINGS | EXTRAS)[kind]).rows() == TRUTH
    assert bool(notes) == (kind in EXTRAS)
    assert preview(tmp_path / "data.csv").rename(str.lower).select("t", "y").rows() == TRUTH


def test_lines_count_from_the_top_of_the_file(refusal):
    assert refusal("Title\n\nt,y\n,kg\n1,1\n\n2,x\n3,1\n").samples == ("line 7: 'x'",)


@pytest.mark.parametrize("key", ["#12", "Total", "id"])
@pytest.mark.parametrize("row", ["2024-01-01,1", "1,1", "Jan 2024,"])
def test_a_record_is_never_taken_for_a_comment_or_a_total(read, key, row):
    assert read(f"id,t,y\na,{row}\n{key},{row}\n", series="id")["id"].to_list() == ["a", key]


@pytest.mark.parametrize("row", ["oops,4,d", ",4,d", "2024-01-0,,"])
def test_a_last_row_with_a_bad_time_is_no_footer(refusal, row):
    assert refusal(CLEAN + row).samples[0].startswith("line 5")


def test_a_row_that_spills_over_is_a_problem(refusal):
    problem = refusal(CLEAN + "2024-01-04,1,234.5,d\n")
    assert (problem.code, problem.samples) == ("ragged-row", ("line 5: 'd'",))


def test_an_unclosed_quote_is_shown(refusal):
    assert refusal(CLEAN.replace(",b", ',"b')).samples[0].startswith("line 3")


def test_quotes_hold_separators_and_line_ends(read):
    loaded = read('t,"y\n(kg)",id\n1,2,"a,\n""b"""\n', target="y (kg)", series="id")
    assert loaded.rows() == [('a,\n"b"', 1, 2)]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "no-rows"),
        ("t,y\n", "no-rows"),
        ("t,y", "no-rows"),
        (ROWS, "no-header"),
        ("t,y,y\n1,2,3", "duplicate-column"),
    ],
)
def test_a_file_without_a_usable_table_is_refused(refusal, text, code):
    assert refusal(text).code == code


def test_an_exact_name_wins_over_another_case(read):
    assert read("T,t,y\n1,2,3\n", inputs={"T": "known-future"}).to_dicts() == [{"t": 2, "y": 3, "T": 1}]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *((encoding, "Zürich 東京") for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")),
        *(("cp1252", name) for name in ("Orléans", "Zürich", "São Paulo", "12 °C", "prix €")),
        ("cp1251", "Москва и область"),
    ],
)
def test_encodings_are_detected(read, encoding, name):
    text = "t,y,id\n" + "".join(f"{step},1,{name}\n" for step in range(20))
    assert read(text.encode(encoding), series="id")["id"].unique().to_list() == [name]


def test_an_accent_deep_in_a_file_counts(read):
    assert read("t,y,id\n" + "1,1,a\n" * 50_000 + "1,1,é\n", series="id")["id"][-1] == "é"


def test_the_encoding_and_the_separator_can_be_set(read, refusal):
    data = "t y id\n1 2 Łódź\n".encode("cp1250")
    assert read(data, series="id", encoding="cp1250", separator=" ").rows() == [("Łódź", 1, 2)]
    assert "schema.encoding" in refusal(data, encoding="utf-8").message
