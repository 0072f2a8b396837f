"""Files that are read by way of a copy: text that is not UTF-8, and workbooks."""

import gzip

import pandas as pd
import pytest

from evenhand.data.files import FileSource
from evenhand.data.options import Reading
from evenhand.errors import InputError


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_characters_survive_the_edges_of_chunks(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr("evenhand.data.text._CHUNK", 3)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress("g,d\r\n€é,1\r\nüb,0\r\n".encode(encoding)))
    source = FileSource([tmp_path / "t.csv.gz"], ["g"], Reading(encoding=encoding))
    assert source.fetch(["g"])[0]["g"].tolist() == ["€é", "üb"]


def test_a_codec_that_is_not_for_text_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("g,d\na,1\n")
    with pytest.raises(InputError, match='"hex" is not an encoding'):
        FileSource([tmp_path / "t.csv"], ["g"], Reading(encoding="hex"))


def test_a_sheet_gives_columns_that_were_not_named_at_first(tmp_path):
    table = pd.DataFrame({"g": ["a", None, None, "b"], "other": [1, True, None, 'say "hi"']})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    source = FileSource([tmp_path / "t.xlsx"], ["g"], Reading())
    assert source.fetch(["g"])[0]["g"].tolist() == ["a", None, "b"]
    assert source.fetch(["other"])[0]["other"].tolist() == ["1", "true", 'say "hi"']


def test_full_width_digits_are_not_called_missing(tmp_path):
    (tmp_path / "t.csv").write_text("g,score\na,\uff10\uff0e\uff15\n", encoding="gb18030")
    source = FileSource([tmp_path / "t.csv"], ["g"], Reading(encoding="gb18030"))
    with pytest.raises(InputError, match=r"line 2 .* plain ones, as in 0\.5"):
        source.fetch([], ["score"])
