import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simor_lib import InputError, read_pairs, read_parallel

PAIRS = [("eins, zwei", "one; two"), ("Größe", "size")]
TSV = "source\ttarget\neins, zwei\tone; two\nGröße\tsize\n"
CSV = 'source,target\n"eins, zwei",one; two\nGröße,size\n'
JSONL = "".join(json.dumps({"source": s, "target": t}) + "\n" for s, t in PAIRS)
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "blank lines at the end": lambda text: text + "\n\n",
}


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        data = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


def test_only_a_line_feed_ends_a_line(save):
    pairs = read_parallel(save("de", "eins\rzwei\ndrei\u2028vier\x85\n"), save("en", "one\ntwo\n"))
    assert [pair.source for pair in pairs] == ["eins\rzwei", "drei\u2028vier\x85"]
    assert [pair.target for pair in pairs] == ["one", "two"]


def test_unequal_files_are_named_with_their_counts(save):
    with pytest.raises(InputError, match=r"a\.de has 2 lines and .*b\.en has 3"):
        read_parallel(save("a.de", "a\nb\n"), save("b.en", "x\n\ny\n"))


def test_a_pair_with_an_empty_side_is_dropped_and_counted(save):
    pairs = read_parallel(save("de", "a\n\nc\nd\n"), save("en", "w\nx\n \nz\n"))
    assert (pairs, pairs.dropped) == ([("a", "w"), ("d", "z")], 2)


@pytest.mark.parametrize("zipped", ["", ".gz"])
@pytest.mark.parametrize("how", SAVED)
def test_files_as_saved_read_as_the_clean_file(save, how, zipped):
    for name, text in {"p.tsv": TSV, "p.csv": CSV, "p.jsonl": JSONL}.items():
        assert read_pairs(save(name + zipped, SAVED[how](text))) == PAIRS
    source = save("de" + zipped, SAVED[how]("eins, zwei\nGröße\n"))
    assert read_parallel(source, save("en", "one; two\nsize\n")) == PAIRS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.tsv", "eins, zwei\tone; two\nGröße\tsize\n"),
        ("p.tsv", "Target\t SOURCE \none; two\teins, zwei\nsize\tGröße\n"),
        ("p.tsv", "id\tsource\ttarget\n1\teins, zwei\tone; two\n\t\t\n2\tGröße\tsize\n"),
        ("p.tsv", "My pairs\n\n" + TSV),
        ("p.csv", 'source;target\neins, zwei;"one; two"\nGröße;size\n'),
        ("p.csv", 'source, target\n"eins, zwei", "one; two"\nGröße, size\n'),
        ("p.csv", "Exported today,\n" + CSV),
        ("P.CSV", '"eins, zwei","one; two"\nGröße,size\n'),
    ],
)
def test_headers_and_separators(save, name, text):
    assert read_pairs(save(name, text)) == PAIRS


def test_the_caller_names_the_columns(save):
    assert read_pairs(save("p.csv", "en,de\none,eins\n"), source="de", target="en") == [
        ("eins", "one")
    ]


def test_text_is_kept_as_typed(save):
    pairs = read_pairs(save("p.tsv", '"Ja\t"Yes," he said\nNA\tnull\n007\t=1+1\n'))
    assert pairs == [('"Ja', '"Yes," he said'), ("NA", "null"), ("007", "=1+1")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.tsv", "a\tb\nc\td\te\n", r"p\.tsv, line 2: expected 2 fields.*found 3"),
        ("p.tsv", "a\tb\nc\n", r"p\.tsv, line 2: expected 2 fields.*found 1"),
        ("p.tsv", "source\tAntwort\na\tb\n", "line 1: looks like a header"),
        ("p.tsv", "a\tb\nsource\ttarget\nc\td\n", "line 1: a row above the header"),
        ("p.csv", "a,b\nsource,target\nc,d\n", "line 1: a row above the header"),
        ("p.tsv", b"a\tb\nGr\xf6\xdfe\tsize\n", "line 2: not UTF-8"),
        ("p.tsv", "\n", "holds no pairs"),
        ("p.tsv", "a\t\nb\t\n", "each of its 2 rows has an empty side"),
        ("p.tsv", TSV.replace("\n", "\r"), "line 1: its lines end in bare carriage returns"),
        ("p.csv", 'source,target\na,"b\n', "line 2: not valid CSV"),
        ("p.csv", "a, b;c\nd, e;f\n", "could separate the columns"),
        ("p.jsonl", JSONL + "{oops\n", "line 3: expected one JSON object"),
        ("p.jsonl", '{"source": "a"}\n', "line 1: expected the key 'target'"),
        ("p.jsonl", '{"source": "a", "target": [[1]]}\n', "line 1: .* must be text"),
        ("p.xlsx", "", "cannot be read as Excel"),
        ("p.docx", "", "must end in"),
    ],
)
def test_bad_input_names_the_file_line_and_cause(save, name, text, message):
    with pytest.raises(InputError, match=message):
        read_pairs(save(name, text))


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(InputError, match=r"absent\.tsv: No such file"):
        read_pairs(tmp_path / "absent.tsv")
    (tmp_path / "cut.tsv.gz").write_bytes(gzip.compress(TSV.encode())[:-12])
    with pytest.raises(InputError, match="damaged gzip"):
        read_pairs(tmp_path / "cut.tsv.gz")


@pytest.mark.parametrize("name", ["a.tsv", "a.csv.gz", "a.json", "a.jsonl", "a.parquet", "a.xlsx"])
def test_a_missing_files_error_says_where_it_looked(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="No such file") as caught:
        read_pairs(f"sub/{name}")
    assert str(caught.value).endswith(f"Looked in {tmp_path / 'sub'}")


FIELD = st.text('ab ,;"\t\nä\u2028', min_size=1).filter(str.strip)


@given(st.lists(st.tuples(FIELD, FIELD), min_size=1, max_size=4), st.sampled_from(",;"))
def test_whatever_a_csv_writer_saves_comes_back(tmp_path_factory, pairs, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("source", "target"), *pairs])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert read_pairs(path) == pairs


def test_the_real_corpora_stay_aligned(real_data):
    wmt = read_parallel(*(real_data / "wmt" / f"train-sample.{side}.gz" for side in ("de", "en")))
    assert len(wmt) + wmt.dropped == 41_778
    assert wmt.dropped == 1
    multi30k = read_parallel(*(real_data / "multi30k" / f"train.{side}" for side in ("de", "en")))
    assert len(multi30k) == 29_000


def test_a_header_shows_that_a_tsv_file_has_semicolons(tmp_path):
    (tmp_path / "a.tsv").write_text('source;target\n"a;b";c\n')
    assert read_pairs(tmp_path / "a.tsv") == [("a;b", "c")]


def test_half_of_an_escape_pair_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(r'{"source": "a", "target": "\ud83d"}')
    with pytest.raises(InputError, match="line 1: the value of 'target' holds half"):
        read_pairs(tmp_path / "a.jsonl")
