import pytest

from bench.run.merge import merge, set_reference
from bench.run.plan import Plan
from bench.store.records import RowRecord, RunRecord, shareable
from protocols.errors import InputError
from protocols.protocol import Protocol


def after(earlier, *names, code="v1", reference=None, **protocol):
    """The folder's record after a command that plans these rows."""
    run = RunRecord.model_construct(protocol=Protocol(name="mine", **protocol))
    tuned = {"trials": 5, "facts": {"objective": "roc_auc"}}
    rows = {
        name: RowRecord(method=name[0], group="custom", code=code, **(tuned if name[1:] else {}))
        for name in names
    }
    merge(run, earlier, Plan(rows))
    set_reference(run, reference)
    return run


def test_running_a_method_again_keeps_the_reference():
    first = after(None, "B", "B+tuned", "A")
    assert after(first, "B").reference == first.reference == "B"
    assert after(after(first, "B", reference="A"), "B").reference == "A"


def test_a_misspelt_reference_in_a_protocol_is_refused():
    run = RunRecord.model_construct(protocol=Protocol(name="mine", reference="last_vist"))
    with pytest.raises(InputError, match="last_vist"):
        set_reference(run, None)


@pytest.mark.parametrize("change", [{"code": "v2"}, {"primary_metric": "pr_auc"}])
def test_a_tuned_row_does_not_outlive_its_code_or_objective(change):
    first = after(None, "A", "A+tuned")
    assert list(after(first, "A").rows) == ["A", "A+tuned"]
    run = after(first, "A", **change)
    assert (list(run.rows), list(run.skipped)) == (["A"], ["A+tuned"])


def test_shared_settings_hold_no_folder():
    assert shareable({"weights": "/data/site/w.pth", "C": 1}) == {"weights": "w.pth", "C": 1}
    assert shareable({"weights": "C:\\site\\w.pth"}) == {"weights": "w.pth"}


def test_a_slash_alone_does_not_make_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "w.pth").touch()
    settings = {"penalty": "l1/l2", "separator": "/", "weights": "site/w.pth"}
    assert shareable(settings) == settings | {"weights": "w.pth"}
