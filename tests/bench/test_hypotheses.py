import pytest

from bench.options import as_pairs
from bench.run.hypotheses import declare, mark_changed
from bench.store.records import RowRecord, RunRecord
from protocols.errors import InputError


@pytest.fixture
def run():
    rows = {
        name: RowRecord(method=name[0], group="custom")
        for name in ("a", "a+tuned", "b", "b+tuned", "c")
    }
    return RunRecord.model_construct(rows=rows, hypotheses=[])


def listed(run):
    return [(h.method, h.reference, h.in_advance) for h in run.hypotheses]


def test_a_comparison_keeps_the_standing_of_its_first_declaration(run):
    declare(run, [("a", "b")], None, seen=[])
    declare(run, [("b", "a"), ("c", "a")], 0.02, seen=["a", "b"])
    assert (listed(run), run.margin) == ([("b", "a", True), ("c", "a", False)], 0.02)
    mark_changed(run, ["b"])
    declare(run, [("b", "a")], None, seen=[])
    assert (listed(run)[0], run.margin) == (("b", "a", False), 0.02)


def test_rows_that_a_command_tunes_are_compared_as_tuned(run):
    declare(run, [("a", "b"), ("a", "c"), ("a+tuned", "a")], None, [], tuned=run.rows)
    assert [pair[:2] for pair in listed(run)] == [
        ("a+tuned", "b+tuned"),
        ("a", "c"),
        ("a+tuned", "a"),
    ]


@pytest.mark.parametrize(
    ("compare", "margin", "cause"),
    [
        ("a", None, "two different"),
        ("a,a", None, "two different"),
        ("a,z", None, "z is not in"),
        ((), 0, "--margin"),
    ],
)
def test_a_bad_declaration_is_refused(run, compare, margin, cause):
    with pytest.raises(InputError, match=cause):
        declare(run, as_pairs(compare), margin, [])
