"""Headers, columns and formats, as other programs write them."""

import datetime
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import Data, InputError, read_pairs, read_parallel

PAIRS = [("fetch the oars", "[oar, oar]"), ('say "ahoy" now', 'say("ahoy")'), ("NA", "007")]
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "lines.json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "array.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "columns.json": lambda frame, path: frame.to_json(path),
    "table.json": lambda frame, path: frame.to_json(path, orient="table"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, startrow=1, startcol=1),
}


@pytest.fixture
def read(tmp_path):
    def read(name, text, **columns):
        (tmp_path / name).write_bytes(text.encode())
        return read_pairs(tmp_path / name, **columns)

    return read


@pytest.mark.parametrize(
    "names", [["Input", "OUTPUT"], ["mr", "ref"], ["question", "query"], [0, 1]]
)
@pytest.mark.parametrize("suffix", WRITERS)
def test_what_pandas_writes_is_read(tmp_path, suffix, names):
    frame = pd.DataFrame(PAIRS, columns=names)
    WRITERS[suffix](frame.rename(columns=str), tmp_path / f"p.{suffix}")
    assert read_pairs(tmp_path / f"p.{suffix}") == PAIRS


@pytest.mark.parametrize(
    "text",
    [
        "sql,question\nb 1,a 1\n",
        "id,prompt,completion\n7,a 1,b 1\n",
        "ID,Frage,Antwort\n7,a 1,b 1\n",
        "Made on Monday\nsrc,tgt,split\na 1,b 1,train\n",
    ],
)
def test_usual_names_and_ids_show_a_header(read, text):
    assert read("p.csv", text) == [("a 1", "b 1")]


def test_row_numbers_without_a_header_are_not_sources(read):
    assert read("p.tsv", "1\ta 1\tb 1\n2\ta 2\tb 2\n") == [("a 1", "b 1"), ("a 2", "b 2")]
    assert read("p.tsv", "1\tone\n2\ttwo\n") == [("1", "one"), ("2", "two")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("instruction,input,output\na,b,c\n", "several columns.*'instruction', 'input', 'output'"),
        ("Question,Equation,Answer\na,b,c\n", "several columns could be meant"),
        (",de,en,fr\n0,a,b,c\n", "Its columns are '', 'de', 'en', 'fr'"),
        (",text\n0,a\n1,b\n", "looks like a header"),
        ("de,en\nrot,red\n", "looks like a header"),
        ("Satz,Formel\n" + "Es regnet heute sehr.,rain(today)\n" * 3, "looks like a header"),
        ("q17,a b,c d\nq4,e f,g h\n", "may be an id"),
    ],
)
def test_a_doubtful_table_is_refused_with_what_to_set(read, text, message):
    with pytest.raises(InputError, match=f"p.csv, line 1: .*{message}.*your_source_column"):
        read("p.csv", text)


def test_columns_are_chosen_by_one_name_or_by_number(read):
    assert read("p.csv", "Question,Equation,Answer\na,b,c\n", target="equation") == [("a", "b")]
    assert read("p.csv", "de,en\nrot,red\n", source=2, target=1) == [("en", "de"), ("red", "rot")]
    assert read("p.csv", "input,output\nrot,red\n", source="2", target="1") == [("red", "rot")]


def test_what_is_not_read_is_named(read, said):
    assert read("p.tsv", "ja\tyes\tyeah\nnein\tno\tnope\n").unread == ["column 3"]
    assert read("q.csv", "source,target,note,\na,b,c,\n").unread == ["'note'"]
    assert [line.split(". ")[-1] for line in said] == ["Not read: column 3", "Not read: 'note'"]


FIELD = st.text('ab "\t\n', min_size=1).map(lambda text: f"x{text}")


@given(st.lists(st.tuples(FIELD, FIELD), max_size=4))
def test_a_tsv_file_that_pandas_has_quoted_comes_back(tmp_path_factory, pairs):
    path, pairs = tmp_path_factory.getbasetemp() / "quoted.tsv", [*pairs, ("x", 'a "b"')]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(path, sep="\t", index=False)
    assert read_pairs(path) == pairs


def test_a_quote_that_no_program_put_there_is_text(read):
    assert read("p.tsv", 'f\t"if a:\n\tb()"\ng\tc\n') == [("f", "if a:\n\tb()"), ("g", "c")]
    typed = [("Hallo.", '"Hello.'), ("Na.", 'Well."'), ('"Ja."', '"Yes."')]
    assert read("p.tsv", "".join(f"{s}\t{t}\n" for s, t in typed)) == typed


def test_quotes_that_follow_a_programs_rule_are_not_text(read):
    assert read("p.tsv", '"a 1"\t"b"\n"c"\t"d"\n') == [("a 1", "b"), ("c", "d")]
    assert read("p.tsv", 'a 1\t"b, c"\n' * 3) == [("a 1", "b, c")] * 3


def test_a_list_is_several_targets_and_a_number_stays_as_written(read):
    lines = ['{"source": "hi", "target": ["a", "b"]}', '{"source": 3, "target": 2.50}']
    found = read("p.jsonl", "\n".join([*lines, '{"source": "none", "target": []}']))
    assert (found, found.dropped) == ([("hi", "a"), ("hi", "b"), ("3", "2.50")], 1)


def chat(*turns, **columns):
    messages = [{"role": role, "content": content} for role, content in turns]
    return {"messages": messages} | columns


def test_a_chats_last_message_is_the_target_and_the_others_are_the_source(read, tmp_path):
    rows = [
        chat(("user", "hi"), ("assistant", "hello"), source="forum"),
        chat(("system", "Be brief."), ("user", "2+2?"), ("assistant", "4"), source="exam"),
    ]
    pairs = [("hi", "hello"), ("Be brief.\n2+2?", "4")]
    found = read("p.jsonl", "\n".join(map(json.dumps, rows)))
    assert (found, found.unread) == (pairs, ["'source_column'"])
    pd.DataFrame(rows).to_parquet(tmp_path / "p.parquet")
    for part in (rows, pd.DataFrame(rows), tmp_path / "p.parquet"):
        assert Data(part, [("v", "x")], [("t", "x")]).train == pairs
    with_columns = chat(("user", "hi"), ("assistant", "hello"), prompt="a", completion="b")
    assert read("p.jsonl", json.dumps(with_columns)) == [("a", "b")]


@pytest.mark.parametrize("turns", [[], [("user", "hi")], [("user", "hi"), ("assistant", None)]])
def test_a_chat_without_an_answer_is_refused(read, turns):
    rows = [chat(("user", "a"), ("assistant", "b")), chat(*turns)]
    with pytest.raises(InputError, match=r"line 2: expected messages .* the assistant's"):
        read("p.jsonl", "\n".join(map(json.dumps, rows)))


def test_parquet_lists_numbers_and_nested_columns(tmp_path):
    path = tmp_path / "p.parquet"
    pd.DataFrame({"input": pd.array([1, None]), "output": [["a", "b"], ["c"]]}).to_parquet(path)
    assert read_pairs(path) == [("1", "a"), ("1", "b")]
    pd.DataFrame({"translation": [{"de": "rot", "en": "red"}]}).to_parquet(path)
    assert read_pairs(path, source="translation.en", target="translation.de") == [("red", "rot")]


def test_a_spreadsheets_date_is_refused_and_its_other_sheets_are_named(tmp_path, said):
    with pd.ExcelWriter(tmp_path / "p.xlsx") as book:
        frame = pd.DataFrame({"source": ["a", "b"], "target": [2, datetime.date(2020, 1, 2)]})
        pd.DataFrame({"Notes": []}).to_excel(book, sheet_name="cover", index=False)
        for name in ("one", "two"):
            frame.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="line 3: the value of 'target' must be text"):
        read_pairs(tmp_path / "p.xlsx")
    assert "and not ['two', 'cover']" in said[0]


def test_an_array_on_one_line_may_be_longer_than_a_line(read):
    assert len(read("p.json", json.dumps([{"source": "a" * 500, "target": "b"}] * 3000))) == 3000


def test_scans_own_format(read):
    assert read("p.txt", "IN: skip left OUT: I_LEFT I_SKIP\n") == [("skip left", "I_LEFT I_SKIP")]


def test_joined_files_lose_their_headers_and_keep_their_own_column_order(read):
    text = "\ufeffinput\toutput\nja\tyes\n\ufeffInput\tOutput\nnein\tno\noutput\tinput\nso\talso\n"
    assert read("p.tsv", text) == [("ja", "yes"), ("nein", "no"), ("also", "so")]


def test_a_carriage_return_inside_a_csv_line_is_kept(read):
    assert read("p.csv", "source,target\r\na\rb,c\r\n") == [("a\rb", "c")]


def test_a_blank_last_line_does_not_hide_a_shift(tmp_path):
    (tmp_path / "de").write_text("ja\nnein\n\n")
    (tmp_path / "en").write_text("yes\n\nno\n\n")
    with pytest.raises(InputError, match=r"has 3 lines and .* has 4"):
        read_parallel(tmp_path / "de", tmp_path / "en")


def test_the_public_tables_are_read_as_published(real_data):
    counts = {"e2e/devset.csv.gz": 4672, "cogs/dev.tsv.gz": 3000, "scan/tasks.txt.gz": 20_910}
    assert {name: len(read_pairs(real_data / name)) for name in counts} == counts
