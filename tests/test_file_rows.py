"""No row of a file is lost, shifted or taken for what it is not."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import awe_automl
from awe_automl.data.files import TableFile, Wanted, streams
from tests.sales import CLEAN, HEADER, LINES, SALES, output, predictions, train, with_line, write


def total(rows, label="Total"):
    return f"{label},{rows.units.sum()},{rows.profit.sum():.2f}\n"


MEAN = f"Average,{SALES.units.mean():.2f},{SALES.profit.mean():.2f}\n"
SUBTOTALS = [total(SALES[:80], "Subtotal"), *LINES[80:], total(SALES[80:], "Subtotal")]
# Each file, and a part of the note that it must get.
NOT_DATA = {
    "title": ("Sales by town\n\n" + CLEAN, "line 1"),
    "padded title": ("Sales by town,,\n,,\n" + CLEAN, "line 1"),
    "export details": ("# Exported: 2024-01-31\n# Rows: 200\n" + CLEAN, "2 lines"),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";"), "line 1"),
    "units": (with_line(0, ",pieces,EUR\n"), "line 2"),
    "rule": (with_line(0, "----,----,----\n"), "line 2"),
    "repeated header": (with_line(70, HEADER), "line 72"),
    "total": (CLEAN + total(SALES), "line 202"),
    "total with no label": (CLEAN + total(SALES, ""), "line 202"),
    "total and mean": (CLEAN + total(SALES, "Grand Total") + MEAN, "2 lines, from line 202"),
    "subtotals": ([HEADER, *LINES[:80], *SUBTOTALS, total(SALES)], "3 lines, from line 82"),
    "whole mean": (
        CLEAN + f"Mean,{SALES.units.mean():.0f},{SALES.profit.mean():.0f}\n",
        "line 202",
    ),
    "sum and count": (CLEAN + total(SALES, "Sum of sales") + "Count,200,200\n", "2 lines"),
    "total and source": (CLEAN + total(SALES, "") + "Source: our ledger,,\n", "2 lines"),
    "total and mean with no label": (CLEAN + total(SALES, "") + MEAN[7:], "2 lines"),
    "total in another language": (CLEAN + total(SALES, "Yhteensä"), "line 202"),
    "row counter": (SALES.to_csv(sep="\t"), "labels the rows"),
    "trailing separators": (CLEAN.replace("\n", ",\n"), "no name and no values"),
    "header case": ([HEADER.upper(), *LINES], "Took the column"),
}


@pytest.mark.parametrize("form", NOT_DATA)
def test_what_is_not_data_changes_nothing_and_is_noted(form, awe, sales):
    content, note = NOT_DATA[form]
    assert predictions(awe, "clean.awe", write(content)) == sales
    assert note in awe.notes
    train(awe, "t.csv")
    assert note in awe.notes
    assert predictions(awe, "m.awe", "clean.csv") == sales


REFUSED = {
    "long line": (with_line(50, "Köln,3,4,5\n"), "line 52"),
    "short line": (with_line(50, "Köln,3\n"), "line 52"),
    "wider second part": (CLEAN + SALES[:5].assign(note="x").to_csv(index=False), "line 202"),
    "header in another order": (with_line(9, "units,town,profit\n"), "line 11"),
    "open quote": (with_line(9, '"Köln,3,4\n'), "line 11"),
    "two stray quotes": ([*with_line(9, '"Köln,3,4\n'), '"Köln,3,4\n'], "line 11"),
    "data above the header": ([LINES[0], HEADER, *LINES[1:]], "line 1"),
    "wrong total": (CLEAN + "Total,3,4\n", "line 202"),
    "value with no name": ([*CLEAN.replace("\n", ",\n"), "Köln,3,4,5\n"], "line 202"),
    "repeated name": (SALES.assign(x=1).to_csv(index=False).replace(",x", ",units"), "'units'"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_a_doubtful_line_is_refused_by_its_number(form, awe, sales):
    content, cause = REFUSED[form]
    assert cause in train(awe, write(content), fails=True)
    assert cause in awe("predict", "clean.awe", "t.csv", fails=True)


def test_the_options_that_refusals_name_work(awe, sales):
    write(REFUSED["data above the header"][0])
    assert predictions(awe, "clean.awe", "t.csv", "--skip", 1) == sales[1:]
    write(REFUSED["value with no name"][0])
    assert "--drop column3" in train(awe, "t.csv", fails=True)
    assert "201 rows of 2 columns" in train(awe, "t.csv", "--drop", "column3")
    assert predictions(awe, "clean.awe", "t.csv", "--keep", "column3")[:200] == sales
    write(CLEAN.replace(",", "~"))
    assert "--delimiter" in awe("predict", "clean.awe", "t.csv", fails=True)
    assert predictions(awe, "clean.awe", "t.csv", "--delimiter", "~") == sales
    write(["1,2,3\n", *(line.replace(line.split(",")[0], "0") for line in LINES)])
    assert "--header" in train(awe, "t.csv", target="total", fails=True)
    assert "200 rows" in train(awe, "t.csv", "--header", target="3")
    assert "201 rows" in train(awe, "t.csv", "--no-header", target="column2")


def test_a_second_copy_of_the_target_matters_only_in_training(awe, sales):
    write(pd.concat([SALES, SALES.profit], axis=1).to_csv(index=False))
    assert "both named 'profit'" in train(awe, "t.csv", fails=True)
    assert predictions(awe, "clean.awe", "t.csv") == sales


@pytest.mark.parametrize("row", [",,\n", "NA,NA,NA\n", '"","",""\n', " , , \n"])
@pytest.mark.parametrize("position", [0, 100, 200])
def test_a_row_of_missing_cells_keeps_its_line(row, position, awe, sales):
    found = predictions(awe, "clean.awe", write(with_line(position, row)))
    assert found[:position] + found[position + 1 :] == sales
    assert f"1 row(s) whose cells are all empty, first on line {position + 2}" in awe.notes


@pytest.mark.parametrize("blank", ["\n", "   \n", "\r\n"])
def test_a_blank_line_is_no_row(blank, awe, sales):
    assert predictions(awe, "clean.awe", write(with_line(9, blank))) == sales


def test_a_category_called_total_is_data(awe):
    rows = SALES.assign(town=SALES.town.replace("Köln", "Total")).sort_values("town")
    assert "200 rows" in train(awe, write(rows.to_csv(index=False)))
    write([HEADER, "Malmö,1,5\n", "Malmö,2,5\n", "Total,3,10\n"])
    assert len(predictions(awe, "m.awe", "t.csv")) == 3


PEOPLE = "name,units,profit,town\n"
LIKE_TOTALS = {
    "a sum by chance": [f"p{n},1{n},{n}00,Köln" for n in (10, 15, 20, 10, 25)] + ["f,58,8000,Köln"],
    "a person called Max": ["a,30,2000.5,Köln", "b,60,3000.25,Köln", "Max,70,8500,Köln"],
    "Max with gaps": ["a,30,2000.5,Köln", "b,60,3000.25,Köln", "Max,70,8500,"],
    "several such names": ["a,1,2,Köln", "b,2,3,Köln", "All,3,5,Köln", "Min,1,2,Köln", "Max,9,9,"],
    "a firm": [f"p{n},{n},{n}0,Köln" for n in range(1, 50)] + ["Total Wine & More,80,950,"],
    "a firm that adds up": ["a,3,2000,Köln", "b,4,3000,Köln", "Total Gym,25,5000,Köln", "c,1,1,"],
    "signs that cancel": [f"p{n},{(-1) ** n},{n},Köln" for n in range(41)] + ["q,1,7,Köln"],
}


@pytest.mark.parametrize("form", LIKE_TOTALS)
def test_data_that_is_like_a_total_keeps_its_line(form, awe, sales):
    rows = LIKE_TOTALS[form]
    printed = awe("predict", "clean.awe", write(PEOPLE + "\n".join(rows)), "--keep", "name")
    assert output(printed)["name"].tolist() == [row.split(",")[0] for row in rows]
    assert "Skipped" not in awe.notes


@given(st.integers(0, 10**6), st.sampled_from(["Total", "total loss", "Max", "average", "x"]))
def test_no_random_row_is_a_total(tmp_path_factory, seed, word):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.integers(1, 9, (60, 2)), columns=["a", "b"])
    rows["kind"] = random.permutation([word, "p", "q"] * 20)
    rows.to_csv(path := tmp_path_factory.mktemp("totals") / "t.csv", index=False)
    assert len(TableFile(path).read()) == 60


def test_subtotals_may_be_labelled_in_any_column(awe, sales):
    def lines(rows, label):
        text = rows.assign(a="x", b="y")[["a", "b", "units", "profit", "town"]].to_csv(
            index=False, header=False
        )
        return text + f",,{rows.units.sum()},{rows.profit.sum():.2f},{label} Total\n"

    write(["a,b,units,profit,town\n", lines(SALES[:80], "East"), lines(SALES[80:], "West")])
    assert predictions(awe, "clean.awe", "t.csv") == sales


def test_words_in_unused_columns_are_no_units(awe, sales):
    write(
        "name,units,town,phone,zip\nAnn,,Berlin,withheld,SW1A\nBo,3,Köln,123,456\nCy,4,Köln,78,9\n"
    )
    assert len(predictions(awe, "clean.awe", "t.csv")) == 3


@pytest.mark.parametrize("row", ["Ann,unknown,unknown,", ",<18,>9000,", ",-,-,", "Ann,low,high,"])
def test_a_first_row_that_may_be_data_is_never_skipped(row, awe):
    X = SALES[["units", "profit"]]
    awe_automl.AWEClassifier().fit(X, SALES.town).save("m.awe")
    write([PEOPLE, row + "\n", "Bo,3,4,Köln\n", "Cy,5,6,Köln\n"])
    assert "line 2" in awe("predict", "m.awe", "t.csv", fails=True)


def test_dashes_for_units_change_no_training(awe, sales):
    train(awe, write(with_line(0, ",-,-\n")))
    assert predictions(awe, "m.awe", "clean.csv") == sales


def test_the_name_of_a_printed_index_is_no_row(awe, sales):
    named = SALES.assign(name=[f"p{n}" for n in range(200)]).set_index("name")
    printed = output(
        awe("predict", "clean.awe", write(named.to_string(), "t.txt"), "--keep", "name")
    )
    assert printed.to_dict("list") == {"name": list(named.index), "prediction": sales}


def test_a_value_given_as_the_target_is_no_header(awe):
    assert "no column 'Köln'" in train(awe, write(CLEAN), target="Köln", fails=True)


def test_a_header_of_years_is_a_header(awe, rng):
    X = pd.DataFrame(rng.integers(0, 99, (300, 2)), columns=["2019", "2020"])
    X["country"] = ["DE", "FR"] * 150
    model = awe_automl.AWEClassifier().fit(X, np.where(X["2019"] > 50, "high", "low"))
    model.save("m.awe")
    write(X[:4][["country", "2020", "2019"]].to_csv(index=False))
    assert predictions(awe, "m.awe", "t.csv") == model.predict(X[:4]).tolist()


def test_kept_columns_are_as_they_were_typed(awe, sales):
    keys = ["007", "1.50", "NA", "", 'a,"b"\nc', " x ", "12345678901234567890", "-3"] * 25
    write(SALES.assign(key=keys).to_csv(index=False, quoting=csv.QUOTE_ALL))
    printed = awe("predict", "clean.awe", "t.csv", "--keep", "key", "--keep", "town")
    lines = output(printed, keep_default_na=False, dtype={"key": str})
    assert lines.to_dict("list") == {"key": keys, "town": list(SALES.town), "prediction": sales}
    assert "no column 'id'" in awe("predict", "clean.awe", "t.csv", "--keep", "id", fails=True)


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_kept_cell_has_its_spaces_whatever_else_the_file_holds(gap, awe, sales):
    write(f"key,town,units\n  a,Köln,3\n{gap} b,Köln,4\n")
    printed = awe("predict", "clean.awe", "t.csv", "--keep", "key")
    assert output(printed)["key"].tolist() == ["  a", " b"]


def test_late_rows_are_judged_like_early_ones(awe, sales, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 200)
    write([*with_line(150, HEADER), total(SALES)])
    assert predictions(awe, "clean.awe", "t.csv") == sales
    assert "line 152" in awe.notes
    assert "line 203" in awe.notes
    write(with_line(190, "Köln,many,4\n"))
    assert "line 192" in awe("predict", "clean.awe", "t.csv", fails=True)


@given(
    st.lists(st.text('ab ,"\n', max_size=6), min_size=1, max_size=150),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(20, 400),
)
def test_cells_and_lines_do_not_depend_on_blocks(tmp_path_factory, cells, quoting, block_bytes):
    text, starts, cells = io.StringIO(), [], ["x" + cell for cell in cells * 4]
    writer = csv.writer(text, quoting=quoting, lineterminator="\n")
    writer.writerow(["one", "note"])
    for cell in cells:
        starts.append(text.getvalue().count("\n") + 1)
        writer.writerow([0, cell])
    path = tmp_path_factory.mktemp("blocks") / "t.csv"
    path.write_text(text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK_BYTES", block_bytes)
        pieces = list(TableFile(path).pieces(Wanted(["one"], kept=["note"])))
    assert [cell for piece in pieces for cell in piece.as_typed["note"].to_pylist()] == cells
    assert [line for piece in pieces for line in piece.frame.index] == starts
