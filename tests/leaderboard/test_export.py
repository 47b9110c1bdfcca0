import io

import pytest
from matplotlib.figure import Figure
from pypdf import PdfReader

from leaderboard.figures import export as exporting
from leaderboard.figures.sheet import Drawing


@pytest.mark.parametrize("label", ["AVATAR office, 0.5 ± 1 ≥ Δ", "Жуков"])
def test_the_small_font_changes_nothing_on_the_page(label, monkeypatch, caplog):
    def page():
        figure = Figure()
        figure.text(0.5, 0.5, label, ha="center")
        pdf = exporting.export(Drawing("name", "Title", "", figure), "").pdf
        return PdfReader(io.BytesIO(pdf)).pages[0]

    ours = page()
    monkeypatch.setattr(exporting, "font_settings", lambda _: {})
    assert ours.get_contents().get_data() == page().get_contents().get_data()
    assert label[:4] in ours.extract_text().replace(" ", "")
    assert "findfont" not in caplog.text
