import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recatvton_core import TryOnError
from recatvton_core.sheets import Faults, read_sheet

CLEAN = "person,garment,category,name,seed\npeople/Zoë.jpg,tops/007.jpg,upper,007,5\npeople/José.jpg,b.jpg,,Añil œ,\n"


def read(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    faults = Faults()
    rows = read_sheet(path, faults)
    faults.stop_if_any(path)
    return [
        (row.person.relative_to(path.parent).as_posix(), row.garment.name, row.category, row.name, row.seed)
        for row in rows
    ]


EXPECTED = [("people/Zoë.jpg", "007.jpg", "upper", "007", 5), ("people/José.jpg", "b.jpg", None, "Añil œ", None)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Spring, 2027,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("person,garment", " Person ,GARMENT").replace("upper", "Upper"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace(",5", ",005.0").replace(",", ", "),
        CLEAN.replace("\n", ",extra\n"),
    ],
    ids=["clean", "bom", "windows", "utf-16", "semicolons", "sep", "title", "case", "backslashes", "spaces", "more"],
)
def test_csv_as_users_save_it(tmp_path, content):
    assert read(tmp_path / "sheet.csv", content) == EXPECTED


def test_a_shops_own_columns_may_hold_anything(tmp_path):
    content = "person,garment,CategoryID,note\na,b,7,Летнее платье\n".encode("cp1251")
    assert read(tmp_path / "sheet.csv", content) == [("a", "b", None, None, None)]


@pytest.mark.parametrize("name", ["辨", "辨识度", "é", "裙子 2"])
def test_a_little_utf_8_among_much_ascii_is_still_utf_8(tmp_path, name):
    content = f"person,garment,category,name,seed,Colour\na.png,pale-top-on-grey.jpg,upper,{name},5,red\n"
    assert read(tmp_path / "sheet.csv", content)[0][3] == name


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet()
    for row in (["Spring"], [], *csv.reader(CLEAN.splitlines())):
        sheet.append(row)
    sheet["D4"], sheet["E4"] = 7, 5.0
    sheet["D4"].number_format = "000"
    book.save(tmp_path / "sheet.xlsx")
    assert read(tmp_path / "sheet.xlsx") == EXPECTED


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("number_format", ["000-000", '"SKU-"0000', "00.00", "yyyy-mm-dd"])
def test_a_number_that_excel_shows_otherwise_is_refused_by_its_cell(tmp_path, number_format):
    book = workbook(path := tmp_path / "a.xlsx", ["person", "garment", "name", "price"], ["a", "b", 50, 9.5])
    book.active["D2"].number_format = "0.00"
    book.save(path)
    assert read_sheet(path, Faults())[0].others == (("price", "9.5"),)
    book.active["C2"].number_format = number_format
    book.save(path)
    with pytest.raises(TryOnError, match="line 2: cell C2"):
        read(path)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = workbook(path := tmp_path / "a.xlsx", ["person", "garment", "category"], ["a", "b", "dress"], [None, "c"])
    for area in ("A2:A3", "C2:C3"):
        book.active.merge_cells(area)
    book.save(path)
    assert read(path) == [("a", "b", "dress", None, None), ("a", "c", "dress", None, None)]


def test_of_two_worksheets_one_must_be_chosen(tmp_path):
    book = workbook(path := tmp_path / "a.xlsx", ["person", "garment"], ["a", "b"])
    book.copy_worksheet(book.active).title = "Autumn"
    book["Autumn"]["B2"] = "coat"
    book.save(path)
    with pytest.raises(TryOnError, match="several worksheets.*Autumn"):
        read(path)
    assert [row.garment.name for row in read_sheet(path, Faults(), "Autumn")] == ["coat"]


def test_thousands_of_faults_take_a_few_lines():
    faults = Faults()
    for line in range(2, 5002):
        faults.add(line, f"The person /a/{line}.jpg is cut off." if line % 100 else f"the seed 'x{line}' is no number.")
    first, second = faults.summary().splitlines()
    assert "/a/2.jpg is cut off. And 4,949 more" in first and "And 49 more" in second


def test_every_bad_row_is_listed_with_its_line(tmp_path):
    content = 'person,garment,category,seed\n\na,,,\na,b,hat,\na,b,,1.2E+15\na,b,,1,2\nok,ok\n"a,b\nc,d\n'
    expected = r"(?s)5 problem.*line 3: no garment.*line 4.*hat.*line 5.*1.2E.*line 6.*more cells.*line 8.*quote"
    with pytest.raises(TryOnError, match=expected):
        read(tmp_path / "sheet.csv", content)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "model,cloth\na,b\n", "no header row"),
        ("a.csv", "", "no header row"),
        ("a.csv", "person,garment\n", "no rows"),
        ("a.csv", "person,garment,Person\n", "two columns"),
        ("a.csv", "person,garment,categroy\na,b,dress\n", "Call it 'category'"),
        ("a.csv", "person,garment,name\na,b,Платье\n".encode("cp1251"), "CSV UTF-8"),
        ("a.csv", "person,garment\na,https://example.com/b.jpg\n", "line 2: .* web address"),
        ("a.csv", "person,garment,maks\na,b,c\n", "Call it 'mask'"),
        ("a.csv", "person,garment,mask_path\na,b,c\n", "Call it 'mask'"),
        ("a.csv", "person,garment,name\na,b,#N/A\n", "line 2: its name is the spreadsheet error"),
        ("a.csv", "person,garment,bottom,mask\na,b,c,d\n", "line 2: with a bottom"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "old, locked or damaged"),
    ],
)
def test_files_that_are_no_sheet(tmp_path, name, content, message):
    with pytest.raises(TryOnError, match=message):
        read(tmp_path / name, content)


NAMES = st.text(
    st.characters(categories=("Lu", "Ll", "Nd"), max_codepoint=0x52F) | st.sampled_from(',;"=<'), min_size=1, max_size=9
)


@given(st.lists(NAMES, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_csv_writes_is_read_back(tmp_path_factory, names, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(
        [["garment", "person"], *([name, "p"] for name in names)]
    )
    assert [row[1] for row in read(tmp_path_factory.getbasetemp() / "written.csv", text.getvalue())] == names


@given(st.binary(max_size=120), st.sampled_from([b"", b"person,garment,seed\n", b"PK\x03\x04"]))
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, tail, head):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.csv").write_bytes(head + tail)
    faults = Faults()
    try:
        assert read_sheet(path, faults) or faults.found
    except TryOnError as error:
        assert "fuzzed.csv" in str(error)
