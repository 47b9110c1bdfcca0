from bench.imaging.preprocessing.resume import PIPELINE
from bench.imaging.preprocessing.work import process
from protocols.code import code_fingerprint


def test_a_change_to_the_pipelines_code_comes_with_a_decision_on_its_version():
    assert (PIPELINE[0], code_fingerprint(process)) == (1, "32ad4a00c9a89710667e"), (
        "The code that preprocesses a scan has changed. If its volumes or scores can differ, raise "
        "the number in resume.PIPELINE, which redoes users' scans. Then record both values here."
    )
