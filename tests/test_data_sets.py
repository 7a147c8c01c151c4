"""The loaders, against a server on loopback that has the official layouts."""

import gzip
import hashlib
import io
import json
import tarfile

import pyarrow
import pyarrow.parquet
import pytest
from helpers import tiny

from simor_lib import InputError
from simor_lib.data.download import DataFolder
from simor_lib.datasets import cfq_files as cfq
from simor_lib.datasets import corpora
from simor_lib.datasets.cfq import count_shapes, load, overlap
from simor_lib.datasets.cfq_files import in_our_order
from simor_lib.datasets.generated_queries import generate_queries
from simor_lib.datasets.generated_sentences import generate_corpus


@pytest.fixture
def folder(tmp_path, mirror):
    return DataFolder(tmp_path / "data", mirror.url)


@pytest.fixture
def archive(monkeypatch):
    """Twelve questions. Split n tests on question n, has n + 1 as dev, and trains on the rest."""
    records = [
        {
            "questionPatternModEntities": f"Did M0 do {i}",
            "sparqlPatternModEntities": f"SELECT count(*) WHERE {{\nM0 a M1 .\nM0 b{i} M1\n}}",
        }
        for i in range(12)
    ]
    files = {"cfq/dataset.json": records}
    for n, name in enumerate(cfq.OFFICIAL):
        train = [i for i in range(12) if i not in (n, n + 1)]
        files[f"cfq/splits/{name}.json"] = {"trainIdxs": train, "devIdxs": [n + 1], "testIdxs": [n]}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in files.items():
            member, data = tarfile.TarInfo(name), json.dumps(content).encode()
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    monkeypatch.setattr(cfq, "SHA256", hashlib.sha256(packed.getvalue()).hexdigest())
    return packed.getvalue()


def test_one_download_gives_all_eight_cfq_splits(mirror, folder, archive):
    mirror.serve(cfq.URL, archive)
    assert len(cfq.OFFICIAL) == 8
    for n, name in enumerate(cfq.OFFICIAL):
        data = cfq.load_cfq(name, folder)
        query = f"SELECT count(*) WHERE {{ M0 a M1 . M0 b{n} M1 }}"
        assert data.test == [(f"Did M0 do {n}", query)]
        assert (len(data.train), len(data.dev)) == (10, 1)
        assert overlap(data.train, data.test) == {"questions": 0, "queries": 0}
    assert len(mirror.requests) == 1


def test_a_partial_split_has_the_rows_that_mcd1_has(mirror, folder, archive):
    mirror.serve(cfq.URL, archive)
    whole = cfq.load_cfq("mcd2", folder)
    fewer = "".join(f"{question}\t{query}\n" for question, query in whole.train[:4])
    (folder.path / "cfq" / "mcd1.train.tsv.gz").write_bytes(gzip.compress(fewer.encode()))
    part = cfq.load_cfq("mcd2-partial", folder)
    assert part.parts == (whole.train[:4], [], whole.test)
    assert part.label == "CFQ MCD2 (its rows in MCD1)"


def test_pooling_puts_test_questions_in_train_but_not_held_out_ones(mirror, folder, archive):
    mirror.serve(cfq.URL, archive)
    data = cfq.load_cfq("pooled", folder)
    assert (len(data.train), len(data.dev), len(data.test)) == (50, 5, 5)
    assert overlap(data.train, data.test)["questions"] == 100
    assert count_shapes(data).counts["clauses"] == {2: 12}
    parts = load(tiny(data_dir=folder.path, cfq_held_out_size=3), "pooled")
    assert overlap(parts.train, parts.splits["held_out"].pairs)["questions"] == 0


def test_a_failed_download_says_which_file_to_put_where(mirror, folder, archive):
    place = folder.path / "cfq" / "cfq.tar.gz"
    with pytest.raises(InputError) as failure:
        cfq.load_cfq("mcd1", folder)
    assert f"Get {cfq.URL} yourself and save it as {place}" in str(failure.value)
    place.write_bytes(archive)
    assert len(cfq.load_cfq("mcd1", folder).train) == 10


def test_a_wrong_checksum_is_refused(mirror, folder, archive):
    place = folder.path / "cfq" / "cfq.tar.gz"
    mirror.serve(cfq.URL, archive[:-5])
    with pytest.raises(InputError, match="SHA256"):
        cfq.load_cfq("mcd1", folder)
    assert not place.exists()
    place.write_bytes(archive[:-5])
    with pytest.raises(InputError, match="SHA-256"):
        cfq.load_cfq("mcd1", folder)


def test_the_later_release_is_taken_too_unless_it_is_damaged(mirror, folder, archive):
    place = folder.path / cfq.LATER_ARCHIVE
    place.parent.mkdir(parents=True)
    place.write_bytes(archive[: len(archive) // 2])
    with pytest.raises(InputError, match=r"cfq1\.1\.tar\.gz: damaged"):
        cfq.load_cfq("mcd2", folder)
    place.write_bytes(archive)
    assert (len(cfq.load_cfq("mcd2", folder).train), mirror.requests) == (10, [])


def test_the_hub_stands_in_for_the_archive_and_says_so(mirror, folder, archive, said):
    for part in ("train", "test"):
        columns = {
            "question": [f"{part} {i}" for i in range(20)],
            "query": ["ASK {\na b c\n}"] * 20,
        }
        pyarrow.parquet.write_table(pyarrow.table(columns), data := io.BytesIO())
        mirror.serve(f"{cfq.HUB}/mcd1/{part}/0.parquet", data.getvalue())
    data = cfq.load_cfq("mcd1", folder)
    assert data.train[1] == ("train 1", "ASK { a b c }")
    assert sorted(p.source for p in data.dev + data.test) == sorted(columns["question"])
    assert min(len(data.dev), len(data.test)) > 5
    assert "halved for dev" in data.label
    assert "has no dev set" in "".join(said)
    mirror.serve(cfq.URL, archive)
    assert cfq.load_cfq("mcd1", folder) == data  # a study's data does not change by itself
    (folder.path / "cfq" / "cfq.tar.gz").write_bytes(archive)
    assert cfq.load_cfq("mcd1", folder).label == "CFQ MCD1"


def test_mcd1_in_any_row_order_is_the_committed_runs_data(real_data, said):
    parts = [cfq._read(real_data / "cfq" / f"mcd1.{part}.tsv.gz") for part in cfq.PARTS]
    assert (in_our_order([rows[::-1] for rows in parts]) == parts, said) == (True, [])
    parts[1].pop()
    assert in_our_order(parts) is parts
    assert "other pairs in dev than the committed runs" in said[0]


def test_a_bad_cfq_line_is_named(folder):
    (folder.path / "cfq").mkdir(parents=True)
    for part in cfq.PARTS:
        text = b"q\tASK { M0 ns:p M1 }\nq\tnot a query\n"
        (folder.path / "cfq" / f"mcd1.{part}.tsv.gz").write_bytes(gzip.compress(text))
    with pytest.raises(InputError, match=r"mcd1\.train\.tsv\.gz, line 2: not a query"):
        cfq.load_cfq("mcd1", folder)


def test_multi30k_is_fetched_once(mirror, folder):
    for part in ("train", "val", "test_2016_flickr"):
        for side in ("de", "en", "fr"):
            text = f"{part} {side}\n" + ("\n" if side == "de" else "more\n")
            mirror.serve(
                f"{corpora.MULTI30K_URL}/task1/raw/{part}.{side}.gz", gzip.compress(text.encode())
            )
    corpus = corpora.load_multi30k(folder)
    assert (corpus.train, corpus.train.dropped) == ([("train de", "train en")], 1)
    assert corpus.validation == [("val de", "val en"), ("", "more")]
    assert corpora.load_french(folder).train[0] == ("train en", "train fr")
    assert len(mirror.requests) == len(set(mirror.requests)) == 8


def test_wmt16_is_read_from_its_parquet_files(mirror, folder):
    for part, files in {"train": 3, "validation": 1, "test": 1}.items():
        for number in range(files):
            rows = [{"de": f"{part}\r{number}", "en": "x\u2028y"}, {"de": "leer", "en": ""}]
            data = io.BytesIO()
            pyarrow.parquet.write_table(pyarrow.table({"translation": rows}), data)
            url = f"{corpora.WMT_URL}/de-en/{part}-{number:05}-of-{files:05}.parquet"
            mirror.serve(url, data.getvalue())
    corpus = corpora.load_wmt16(folder)
    assert corpus.train == [(f"train\r{number}", "x\u2028y") for number in range(3)]
    assert corpus.train.dropped == 3
    assert corpus.test[0].source == "test\r0"

    (folder.path / "wmt/de-en/train-00001-of-00003.parquet").write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match=r"00001-of-00003\.parquet: not WMT16's parquet"):
        corpora.load_wmt16(folder)


def test_generated_test_sets_are_new():
    queries, sentences = generate_queries(), generate_corpus()
    assert overlap(queries.train, queries.dev + queries.test) == {"questions": 0, "queries": 0}
    assert overlap(sentences.train, sentences.validation + sentences.test)["questions"] == 0


def test_the_known_facts_of_mcd1(real_data, mirror):
    data = cfq.load_cfq("mcd1", DataFolder(real_data, mirror.url))
    assert (len(data.train), len(data.dev), len(data.test)) == (95_743, 11_968, 11_968)
    counts = count_shapes(data).counts
    assert [counts["variables"][n] for n in range(7)] == [6278, 49550, 48405, 13523, 1746, 166, 11]
    assert (counts["clauses"][1], max(counts["clauses"])) == (207, 24)
