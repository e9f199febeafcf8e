import gzip

import pytest

from keras_lite import data

RECORDS = [b"", b"abc", bytes(range(256)) * 1100, b"\0" * 7, b"last"]


def write(path, records, compression=None):
    with data.TFRecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB"])
def test_records_come_back_and_a_cut_file_is_named(tmp_path, compression):
    path = write(tmp_path / "a", RECORDS, compression)
    assert list(data.TFRecordDataset([path, path], compression)) == RECORDS * 2
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(ValueError, match=f"{path} is"):
        list(data.TFRecordDataset(path, compression))


def test_a_record_has_the_bytes_that_tensorflow_writes(tmp_path):
    assert (
        write(tmp_path / "a", [b"abc"]).read_bytes().hex()
        == "0300000000000000b099490e6162636e57f121"
    )


def test_any_changed_byte_is_noticed(tmp_path):
    whole = write(path := tmp_path / "a", [b"one", b"two"]).read_bytes()
    for i in range(len(whole)):
        path.write_bytes(whole[:i] + bytes([whole[i] ^ 16]) + whole[i + 1 :])
        with pytest.raises(ValueError, match=f"Record {i // 19} of"):
            list(data.TFRecordDataset(path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_read_alike_however_they_were_saved(tmp_path, encoding, end):
    saved = end.join(["é", "", "last"]).encode(encoding)
    (tmp_path / "a").write_bytes(saved)
    (tmp_path / "b").write_bytes(gzip.compress(saved))
    assert list(data.TextLineDataset(tmp_path / "a")) == ["é", "", "last"]
    assert list(data.TextLineDataset(tmp_path / "b", "GZIP")) == ["é", "", "last"]
    with pytest.raises(ValueError, match="compression_type='GZIP'"):
        list(data.TextLineDataset(tmp_path / "b"))


def test_another_encoding_is_named_with_its_line(tmp_path):
    (path := tmp_path / "a").write_bytes(b"plain\n" * 5000 + "é".encode("cp1252") + b"\n")
    with pytest.raises(ValueError, match="0xe9 in line 5001"):
        list(data.TextLineDataset(path))
    assert list(data.TextLineDataset(path, encoding="cp1252"))[-1] == "é"


def test_listed_files_take_turns(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name}1\n{name}2\n")
    files = data.Dataset.list_files(tmp_path / "*.txt", shuffle=False)
    assert list(data.TextLineDataset(files, num_parallel_reads=2)) == ["a1", "b1", "a2", "b2"]


def test_records_of_a_fixed_length(tmp_path):
    (path := tmp_path / "a").write_bytes(b"HaabbccFFF")
    assert list(data.FixedLengthRecordDataset(path, 2, 1, 3)) == [b"aa", b"bb", b"cc"]
    with pytest.raises(ValueError, match="whole number"):
        list(data.FixedLengthRecordDataset(path, 4))
