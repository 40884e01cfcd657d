import json

import pytest

from benchmarks.keep_records import keep_records

RECORD = {"seed": 0, "per_class": {}, "confusion": {}}


@pytest.mark.parametrize(("small", "expected"), [(False, RECORD), (True, {"seed": 0})])
def test_only_new_records_of_current_runs_are_copied(tmp_path, small, expected):
    for run in ["runs/task/new", "runs/task/old", "runs/task/.replaced/new", "kept/task/old"]:
        (tmp_path / run).mkdir(parents=True)
        (tmp_path / run / "result.json").write_text(json.dumps(RECORD))
    old = tmp_path / "kept/task/old/result.json"
    old.write_text("as it was")

    (copy,) = keep_records(tmp_path / "runs", tmp_path / "kept", small)
    assert copy == tmp_path / "kept/task/new/result.json"
    assert json.loads(copy.read_text()) == expected
    assert old.read_text() == "as it was"
