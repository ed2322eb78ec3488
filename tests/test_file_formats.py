"""Every format, encoding and spelling of the same table gives the same result."""

import bz2
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl.data.files import streams
from tests.sales import CLEAN, HEADER, LINES, SALES, predictions, train, write


def workbook(**sheets):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return stream.getvalue()


def with_profit(spell, **options):
    return SALES.assign(profit=SALES.profit.map(spell)).to_csv(index=False, **options)


def accounting(amount):
    return f" $({-amount:,.2f})" if amount < 0 else f" ${amount:,.2f} "


SAVED_AS = {
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode.txt": CLEAN.replace(",", "\t").encode("utf-16"),
    "wide.csv": CLEAN.encode("utf-32"),
    "mixed_ends.csv": HEADER + "".join(LINES[:99]).replace("\n", "\r\n") + "".join(LINES[99:]),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "accounting.csv": with_profit(accounting),
    "swiss.csv": with_profit(lambda amount: f"{amount:,.2f}".replace(",", "'")),
    "german.csv": with_profit(
        lambda amount: f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")), sep=";"
    ),
    "units.csv": SALES.assign(units=SALES.units.map("{} kg".format)).to_csv(index=False),
    "aligned.txt": SALES.to_string(index=False),
    "spaces.txt": CLEAN.replace(",", " "),
    "rows.jsonl": SALES.to_json(orient="records", lines=True),
    "book.xlsx": workbook(sales=SALES),
    "second_sheet.xlsx": workbook(notes=pd.DataFrame({"about": ["Sales"]}), sales=SALES),
    "typed.parquet": SALES.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it(name, awe, sales):
    assert predictions(awe, "clean.awe", write(SAVED_AS[name], name)) == sales
    train(awe, name)
    assert predictions(awe, "m.awe", "clean.csv") == sales


@pytest.mark.parametrize("name", ["windows.csv", "packed.csv.bz2", "rows.jsonl", "book.xlsx"])
def test_standard_input_is_a_file(name, awe, sales, monkeypatch):
    content = Path(write(SAVED_AS[name])).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert predictions(awe, "clean.awe", "-") == sales


def test_a_sheet_is_chosen_by_name_or_number(awe, sales):
    write(workbook(north=SALES[:50], south=SALES[50:]), "t.xlsx")
    assert predictions(awe, "clean.awe", "t.xlsx") == sales[:50]
    assert "--sheet" in awe.notes
    for sheet in ("South", 2):
        assert predictions(awe, "clean.awe", "t.xlsx", "--sheet", sheet) == sales[50:]
    assert "'north', 'south'" in awe("predict", "clean.awe", "t.xlsx", "--sheet", "x", fails=True)


def test_a_folder_of_parquet_files_is_read_in_order(awe, sales):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for part in range(20):
        SALES[10 * part : 10 * part + 10].to_parquet(f"parts/part-{part}.parquet")
    assert predictions(awe, "clean.awe", "parts") == sales
    train(awe, "parts")
    assert predictions(awe, "m.awe", "clean.csv") == sales
    SALES.to_parquet("towns", partition_cols=["town"])
    assert sorted(predictions(awe, "clean.awe", "towns")) == sorted(sales)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("old.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
        ("renamed.csv", b"%PDF-1.7"),
        ("sheet.ods", b"PK\x03\x04"),
        ("page.csv", SALES.to_html()),
        ("array.json", SALES.to_json(orient="records")),
    ],
    ids=lambda text: text[:11],
)
def test_any_other_format_is_called_unsupported(name, content, awe):
    assert "unsupported format" in train(awe, write(content, name), fails=True)


@pytest.mark.parametrize(
    ("codec", "towns"),
    [
        ("cp1251", ["Москва", "Новосибирск", "Екатеринбург"]),
        ("shift_jis", ["東京都", "大阪府", "さいたま市"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
    ],
)
def test_an_encoding_is_found_or_given(codec, towns, awe):
    text = SALES.assign(town=np.resize(towns, 200)).to_csv(index=False)
    for options in [(), ("--encoding", codec)]:
        train(awe, write(text.encode(codec)), *options)
        assert set(awe_automl.load("m.awe").model_.binning.features[0].categories) == set(towns)
    assert "line 2 is not utf-8" in train(awe, "t.csv", "--encoding", "utf-8", fails=True)
    assert "no text encoding" in train(awe, "t.csv", "--encoding", "latin-99", fails=True)


def test_a_unit_is_stored_and_another_is_refused(awe):
    train(awe, write(SAVED_AS["units.csv"]))
    write([HEADER, "Köln,3 kg,\n", "Köln,3 lb,\n"])
    assert "line 3: Column 'units' holds numbers of 'kg'" in awe(
        "predict", "m.awe", "t.csv", fails=True
    )


def test_numbers_do_not_become_categories_in_silence(awe):
    mixed = SALES.units.astype(str) + np.where(SALES.units % 2, " kg", " lb")
    train(awe, write(SALES.assign(units=mixed).to_csv(index=False)))
    assert "'units' is mostly numbers" in awe.notes


def test_doubtful_targets(awe):
    write(SALES.assign(name=[f"n{row}" for row in range(200)], kids=SALES.units % 13).to_csv())
    assert "200 classes in 200 rows" in train(awe, "t.csv", target="name", fails=True)
    assert "13 classes" in train(awe, "t.csv", target="kids")
    assert "--task regression" in awe.notes
    assert "RMSE" in train(awe, "t.csv", "--task", "regression", target="kids")


@pytest.fixture
def ledger(awe):
    """Rows with dates and amounts, and what a model of them, trained on plain text, predicts."""
    rows = pd.DataFrame({"day": pd.date_range("2024-01-20", periods=200, freq="2D")})
    rows["sum"] = np.r_[1234.5, np.random.default_rng(0).integers(1000, 9000, 199)]
    rows["profit"] = rows["sum"] / 7 + np.arange(200) * 5
    train(awe, write(rows.to_csv(index=False)))
    return rows, predictions(awe, "m.awe", "t.csv")


@pytest.mark.parametrize(("form", "order"), [("%d/%m/%Y", "dmy"), ("%m/%d/%y", "mdy")])
def test_a_files_own_dates_settle_their_order(form, order, awe, ledger, monkeypatch):
    rows, expected = ledger
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    assert predictions(awe, "m.awe", write(rows.to_csv(date_format=form))) == expected
    write(rows[7:9].to_csv(date_format=form))
    assert "--date-order" in awe("predict", "m.awe", "t.csv", fails=True)
    assert predictions(awe, "m.awe", "t.csv", "--date-order", order) == expected[7:9]


def test_a_files_own_numbers_settle_their_marks(awe, ledger, monkeypatch):
    rows, expected = ledger
    rows["sum"] = rows["sum"].map("{:,g}".format)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    assert predictions(awe, "m.awe", write(rows.to_csv())) == expected
    assert "--decimal" in awe("predict", "m.awe", write(rows[1:].to_csv()), fails=True)
    assert predictions(awe, "m.awe", "t.csv", "--decimal", ".") == expected[1:]


def test_a_spreadsheets_day_numbers_are_named(awe, ledger):
    write(ledger[0].assign(day=45311).to_csv())
    assert "format the column as dates" in awe("predict", "m.awe", "t.csv", fails=True)


def test_a_linked_partition_is_read_and_never_written_over(awe, sales):
    for folder, rows in (("parts/k=1", SALES[:80]), ("elsewhere", SALES[80:])):
        Path(folder).mkdir(parents=True)
        rows.to_parquet(f"{folder}/a.parquet")
    Path("parts/k=2").symlink_to("../elsewhere")
    Path("parts/k=1/loop").symlink_to("..")
    for out in ("parts/k=2/a.parquet", "elsewhere/a.parquet", "parts/k=2/new.csv"):
        assert "would write into" in awe("predict", "clean.awe", "parts", "--out", out, fails=True)
    assert predictions(awe, "clean.awe", "parts") == sales


def test_a_column_of_two_currencies_is_refused(awe):
    prices = [f"{'$¥'[row == 7]}{units}" for row, units in enumerate(SALES.units)]
    message = train(awe, write(SALES.assign(units=prices).to_csv(index=False)), fails=True)
    assert "line 9: Column 'units' has both '$" in message


def test_json_that_would_lose_cells_is_refused(awe, sales):
    write('{"units": 1, "town": "Köln"}\n{"Units": 2, "town": "Köln"}\n', "t.jsonl")
    assert "line 2 has the key 'Units'" in awe("predict", "clean.awe", "t.jsonl", fails=True)
    write(SALES.to_json(), "t.json")
    assert "unsupported format" in awe("predict", "clean.awe", "t.json", fails=True)


def test_merged_cells_formulas_and_a_dictionary_sheet(awe, sales):
    order = SALES.town.argsort(kind="stable")
    with pd.ExcelWriter("t.xlsx") as book:
        meanings = pd.DataFrame({"column": list(SALES), "meaning": ["where", "sold", "earned"]})
        meanings.to_excel(book, sheet_name="Dictionary", index=False)
        SALES.iloc[order].to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"].merge_cells("A2:A9")
    assert predictions(awe, "clean.awe", "t.xlsx") == [sales[row] for row in order]
    assert "200 rows" in train(awe, "t.xlsx")
    assert "formulas" not in awe.notes
    assert "--sheet" in train(awe, "t.xlsx", target="loss", fails=True)
    SALES.assign(units=["=1+1", *SALES.units[1:]]).to_excel("t.xlsx", index=False)
    predictions(awe, "clean.awe", "t.xlsx")
    assert "formulas with no saved value" in awe.notes


def test_an_error_names_the_encoding_that_was_guessed(awe, sales):
    write((CLEAN + "Köln,fünf,3\n").encode("cp1252"))
    assert "--encoding" in awe("predict", "clean.awe", "t.csv", fails=True)


@pytest.mark.parametrize(("marks", "separator"), [(",.", ","), (".,", ";")])
def test_in_training_one_column_proves_anothers_thousands(marks, separator, awe):
    rows = SALES.assign(units=SALES.units * 31)
    train(awe, write(rows.to_csv(index=False), "plain.csv"), out="plain.awe")
    grouped = {
        name: rows[name].map(form.format).str.translate(str.maketrans(",.", marks))
        for name, form in (("units", "{:,}"), ("profit", "{:,.2f}"))
    }
    train(awe, write(rows.assign(**grouped).to_csv(index=False, sep=separator)))
    assert predictions(awe, "m.awe", "t.csv") == predictions(awe, "plain.awe", "plain.csv")
