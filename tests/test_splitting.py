"""A source's part follows from the source, and every part is read as the training pairs are."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from simor_lib import Data, InputError, read_pairs, score_systems

ROWS = [(f"q {n}", f"t {n}") for n in range(1000)]
SOURCES = [source for source, _ in ROWS[:40]]


def parts(data):
    held = {source: name for name, split in data.splits.items() for source in split.sources}
    return held | {pair.source: "train" for pair in data.train}


@pytest.mark.parametrize(
    "edited", [[*ROWS, *[(f"n {n}", "x") for n in range(99)]], ROWS[200:], ROWS[::-1]]
)
def test_no_edit_moves_a_source_to_another_part(edited):
    old, new = Data(ROWS), Data(edited)
    shared = parts(old).keys() & parts(new).keys()
    assert [parts(old)[s] for s in shared] == [parts(new)[s] for s in shared]
    tests = ([s for s in data.splits["test"].sources if s in shared] for data in (old, new))
    assert next(tests) == next(tests)


def test_parts_have_about_their_share_and_the_seed_draws_them():
    assert [len(own.sources) for own in Data(ROWS[:50]).splits.values()] == [5, 5]
    assert all(70 < len(own.sources) < 130 for own in Data(ROWS).splits.values())
    assert [len(own.sources) for own in Data(ROWS, held_out_size=9).splits.values()] == [9, 9]
    assert Data(ROWS).frame("test")["source"].tolist() == Data(ROWS).splits["test"].sources
    assert parts(Data(ROWS)) != parts(Data(ROWS, seed=1))


@pytest.mark.parametrize(
    "twin",
    ["I don’t like item {}, sir.", "i dont like item {} sir", "“I don't like item {}; sir!”"],  # noqa: RUF001
)
def test_twins_stay_together(twin):
    both = ("I don't like item {}, sir.", twin)
    data = Data([(text.format(n), f"t {n}") for n in range(200) for text in both])
    assert {p.target for p in data.train}.isdisjoint(p.target for p in data.splits["test"].pairs)


def test_a_group_stays_in_one_part():
    frame = pd.DataFrame(ROWS, columns=["source", "target"]).assign(Template=np.arange(1000) % 50)
    data = Data(frame, group="template")
    groups = [set(data.frame(name)["Template"]) for name in ("train", "validation", "test")]
    assert list(map(len, groups)) == [40, 5, 5]
    with pytest.raises(InputError, match="no column 'kind'"):
        Data(frame, group="kind")


def test_intervals_resample_groups():
    rng, templates = np.random.default_rng(0), np.arange(400) // 20
    test = pd.DataFrame({"source": [f"s {n}" for n in range(400)], "target": "y", "g": templates})
    others = (pd.DataFrame({"source": [name], "target": "y", "g": name}) for name in "ab")
    data = Data(*others, test, group="g")

    def outputs():
        return np.where(rng.random(400) < rng.normal(0.5, 0.3, 20)[templates], "y", "n").tolist()

    found = [score_systems(data, {"a": outputs(), "b": outputs()}).verdict[0] for _ in range(80)]
    assert 1 <= len(found) - found.count("not distinguishable") <= 8


def test_one_test_item_gives_no_verdict():
    data = Data([(f"q {n}", f"the cat number {n} sat down here .") for n in range(12)])
    ((gold,),) = data.splits["test"].references
    found = score_systems(data, {"a": [gold.replace("cat", "dog")], "b": [gold]})
    assert set(found.verdict) == {"no verdict"}


def test_the_training_columns_names_serve_every_part(tmp_path):
    train = pd.DataFrame({"de": SOURCES, "en": "t"})
    test = pd.DataFrame({"en": ["morning"], "de": ["Morgen"]})
    test.to_csv(tmp_path / "test.csv", index=False)
    nested = [[{"translation": row} for row in own.to_dict("records")] for own in (train, test)]
    for one, other in [(train, test), (train, tmp_path / "test.csv"), nested]:
        assert Data(one, test=other).splits["test"].pairs == [("Morgen", "morning")]
    with pytest.raises(InputError, match="other side than in training"):
        Data(train, test=test.rename(columns={"de": "german"}))


@pytest.mark.parametrize("saved", [False, True])
def test_a_gap_changes_no_whole_number(tmp_path, saved):
    train = pd.DataFrame({"source": SOURCES, "target": [None, *[3] * 39]})
    test = pd.DataFrame({"source": ["new"], "target": [3 if saved else 3.0]})
    if saved:
        train.to_csv(train := tmp_path / "train.csv", index=False)
    data = Data(train, test=test)
    assert {pair.target for pair in [*data.train, *data.splits["test"].pairs]} == {"3"}


def test_arrow_columns_labels_and_nested_arrays_are_read():
    gaps = {
        "tags": pa.array([None] + [["x"]] * 39),
        "kind": pa.array([None] + ["x"] * 39).dictionary_encode(),
    }
    table = pa.table({"source": SOURCES, "target": ["t"] * 40} | gaps)
    assert len(Data(table.to_pandas(types_mapper=pd.ArrowDtype)).train) == 32
    squad = pa.table({"question": SOURCES, "answers": [{"text": ["a", "b"]}] * 40}).to_pandas()
    assert Data(squad, target="answers.text").splits["test"].references[0] == ["a", "b"]

    class Dataset(list):
        features = {"label": type("ClassLabel", (), {"names": ["bad", "good"], "int2str": None})}  # noqa: RUF012

    data = Data(Dataset({"text": text, "label": n % 3 - 1} for n, text in enumerate(SOURCES)))
    assert ({pair.target for pair in data.train}, data.facts["dropped_empty"]) == (
        {"bad", "good"},
        14,
    )


def workbook(path, cells):
    book = openpyxl.Workbook()
    book.active.append(["source", "target"])
    for value, form in cells:
        book.active.append(["s", value])
        book.active.cell(book.active.max_row, 2).number_format = form
    book.active.merge_cells(f"A2:A{len(cells) + 1}")
    book.save(path)
    return path


def test_a_cell_is_read_as_excel_shows_it(tmp_path):
    cells = {
        "02494": (2494, "00000"),
        "68%": (0.68, "0%"),
        "4.50": (4.5, "0.00"),
        "-1,234.13": (-1234.125, "#,##0.00"),
        "0.3": (0.1 + 0.2, "General"),
        "one\ntwo": ("one_x000D_\ntwo", "General"),
    }
    assert read_pairs(workbook(tmp_path / "a.xlsx", cells.values())) == [("s", t) for t in cells]
    for cell, cause in [(("=1+1", "General"), "formula"), ((5, '"$"0'), "in the format")]:
        with pytest.raises(InputError, match=f"line 2: the value of 'target' is .*{cause}"):
            read_pairs(workbook(tmp_path / "b.xlsx", [cell, (1, "0")]))


def test_a_list_that_may_be_one_target_is_refused_until_it_is_explained(tmp_path):
    def references(target, **options):
        frame = pd.DataFrame({"source": SOURCES, options.pop("name", "target"): [target] * 40})
        if options.pop("saved", False):
            frame.to_csv(frame := tmp_path / "saved.csv", index=False)
        return Data(frame, **options).splits["test"].references[0]

    tokens, sentences = ["SELECT", "a"], ["It's here.", "Here it is."]
    for target, options in [(tokens, {}), (sentences, {"saved": True})]:
        with pytest.raises(InputError, match="Set lists, or your_lists, to 'references'"):
            references(target, **options)
    assert references(tokens, lists="tokens") == ["SELECT a"]
    assert references(tokens, lists="text") == [json.dumps(tokens)]
    assert references(tokens, lists="references") == references(tokens, name="answers") == tokens
    assert (
        references(sentences) == references(sentences, saved=True, lists="references") == sentences
    )
    assert references({"red", "blue"}, any_order=True) == ["{blue, red}"]


def test_what_was_left_out_or_looks_like_a_placeholder_is_said(said):
    Data([(s, t if n % 2 else None) for n, (s, t) in enumerate(ROWS)])
    Data(ROWS, test=[(f"new {n}", -1) for n in range(20)])
    Data(pd.DataFrame({"question": SOURCES, "db_id": "shop", "query": "t"}))
    assert [line[-25:] for line in said] == [
        "or test data has too: 50.",
        "nly be a placeholder: 20.",
        "query'. Not read: 'db_id'",
    ]
