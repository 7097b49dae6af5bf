"""An audit's table in pandas, its plots and its report."""

import io
import pickle
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from structscore.inspection import (
    audit,
    audit_report,
    plot_ace,
    plot_ace_heatmap,
    unmoved_captions,
)
from structscore.inspection._audit.findings import summary_table, verdict

MARKUP = '<script>alert("&amp;")</script> <img src=x>'
TEXTS = ["a red cat", "a blue cat", "a red dog", f"a bird {MARKUP}"]
EDITS = {
    "ADP-the": lambda text: text.replace("a ", "the "),
    "ADJ-blue": lambda text: text.replace("red", "blue"),
    "<b>$\\x$": lambda text: text.replace("bird", "<i>"),
}


def shared_words(documents, queries):
    return [[len(set(d.split()) & set(q.split())) for q in queries] for d in documents]


@pytest.fixture
def table():
    return audit(shared_words, TEXTS, TEXTS, EDITS)


@pytest.fixture
def other():
    return audit(shared_words, TEXTS[:2], TEXTS[:2], {"ADJ-blue": EDITS["ADJ-blue"]})


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_table_survives_pandas(table, other):
    captions = unmoved_captions(table)
    assert captions["code"].value_counts().to_dict() == {"ADP-the": 4, "<b>$\\x$": 1}
    for same in (pickle.loads(pickle.dumps(table)), pd.concat([table[:1], table[1:]]).round(2)):
        pd.testing.assert_frame_equal(unmoved_captions(same), captions)
    assert unmoved_captions(table.sort_index()[:1])["edited"].tolist() == [f"a <i> {MARKUP}"]
    both = pd.concat({"first": table, "second": other})
    assert both.xs("ADJ-blue", level="code")["ace"].tolist() == [25_000, 50_000]
    with pytest.raises(ValueError, match="carries no captions"):
        unmoved_captions(both.loc["first"])


@pytest.mark.parametrize(("column", "scale"), [("ace", 1), ("normalized_ace", 4e-5)])
def test_bars_are_sorted_with_their_intervals(table, column, scale):
    table.loc["ADP-the", ["ace", "normalized_ace"]] = np.nan
    ax = plot_ace(table, column=column, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "ADJ-blue",
        "<b>$\\x$",
        "ADP-the",
    ]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([25_000 * scale, 0, 0])
    interval = table.loc["ADJ-blue", ["signed_ace_low", "signed_ace_high"]].to_numpy(float) * scale
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], interval)
    assert [text.get_text() for text in ax.texts] == [" undefined"]
    assert ax.get_xlabel().endswith("ACE of t2i_recall@1")


def test_intervals_are_normalized_also_where_no_edit_moved_the_metric(table):
    ax = plot_ace(table[:1], column="normalized_ace", ax=Figure().subplots())
    interval = table.loc["ADP-the", ["signed_ace_low", "signed_ace_high"]].to_numpy(float) * 4e-5
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 0], interval)


def test_the_heat_map_aligns_models_by_edit(table, other):
    tables = {"first": table, "second": other}
    for data in (tables, pd.concat(tables)):
        ax = plot_ace_heatmap(data, column="ace", ax=Figure().subplots())
        assert ax.images[0].get_array().tolist() == [[0, None], [25_000, 50_000], [0, None]]
        assert [label.get_text() for label in ax.get_yticklabels()] == list(EDITS)
        assert [label.get_text() for label in ax.get_xticklabels()] == list(tables)
        assert {t.get_rotation() for t in ax.get_xticklabels() + ax.get_yticklabels()} == {0}


def test_a_cell_within_noise_is_pale_and_does_not_set_the_scale(varied):
    lucky = varied.assign(clear=[False, True, False, False])
    [image] = plot_ace_heatmap({"a": lucky}, ax=Figure().subplots()).images
    assert (image.get_alpha().ravel() == 1).tolist() == [False, True, False, False]
    assert image.get_clim() == (-1250, 1250)


def test_the_report_is_one_file_in_which_captions_stay_text(table, other, tmp_path):
    html = audit_report({"<u>é": table, "second": other}, tmp_path / "a.html", title="<em>")
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == html
    page = Page(html)
    assert not page.tags & {"script", "i", "u", "em", "link"}
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 3
    for text in (f"a bird {MARKUP}", f"a <i> {MARKUP}", "<u>é", "<b>$\\x$: 1 of 1", "25,000.00"):
        assert text in page.text
    assert "the blue cat" in page.text
    assert "a blue dog" not in page.text


def test_a_report_says_when_pandas_dropped_the_captions(table, other):
    with pytest.warns(UserWarning, match="carries no captions"):
        html = audit_report(pd.concat({"first": table, "second": other}))
    assert "50,000.00" in html


@pytest.fixture(scope="module")
def varied():
    """Of 40 queries, 20 are found. One edit loses 10, one wins 15, and one only lowers scores."""

    def model(documents, queries):
        scores = np.zeros((len(documents), len(queries)))
        for column, (i, word, _) in enumerate(map(str.split, queries)):
            found = int(i) < {"worse": 10, "better": 35}.get(word, 20)
            scores[int(i), column] = found * (0.5 if word == "fainter" else 1)
        return scores

    texts = [f"{i} old dog" for i in range(40)]
    words = {"ADJ-A": "better", "ADJ-E": "worse", "ADJ-B": "fainter", "ADJ-P": "same"}
    edits = {code: lambda text, w=w: text.replace("old", w) for code, w in words.items()}
    return audit(model, texts, texts, edits)


def svg_texts(plot, data):
    figure, buffer = Figure(), io.StringIO()
    plot(data, ax=figure.subplots())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg")
    return {text.strip() for text in ElementTree.fromstring(buffer.getvalue()).itertext()}


def test_the_report_opens_with_three_findings(varied):
    most, least, precision = (Page(item).text for item in audit_report(varied).split("<li>")[1:])
    assert re.search(r"ADJ-E.*fell from 50.0% to 25.0%.*ADJ-A.*rose from 50.0% to 87.5%", most)
    assert re.search(
        r"least to what .ADJ-P.*did not change.*ADJ-B.*fell by 0.25. That is 50%", least
    )
    assert precision.startswith(
        "With 40 queries, the audit cannot tell the effect of 2 of the 4 edits. "
        "That would take about 150 queries."
    )
    assert "the audit has enough data" in audit_report(varied[:2])
    named = audit_report(varied.drop(columns="name"))
    assert "most clearly on adjectives." in named and "least to the order of adjectives." in named


def test_each_verdict(varied):
    rows = varied.assign(queries_needed=[np.nan, np.nan, np.nan, 150])
    assert [verdict(row) for _, row in rows.iterrows()] == [
        "The metric rose.",
        "The metric fell.",
        "Any effect is small.",
        "More data is needed.",
    ]


def test_the_terminal_shows_each_interval_that_is_known(varied):
    rows = varied.loc[["ADJ-E"]].assign(score_drop_low=-0.05, score_drop_high=0.4)
    assert " 0.250 (-0.050 to 0.400) " in summary_table(rows)
    assert " 0.250  " in summary_table(rows.assign(score_drop_low=np.nan, score_drop_high=np.nan))


def test_the_terminal_shows_which_way_the_metric_moved(varied):
    rows = varied.iloc[:1].assign(before=0.4, after=0.457)
    assert " 0.400 \u2192 0.457 " in summary_table(rows)


def test_an_edit_that_raised_the_metric_points_the_other_way(varied):
    ax = plot_ace(varied, ax=Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == [1250, 0, 0, -1875]
    assert [bar.get_facecolor()[3] == 1 for bar in ax.patches] == [True, False, False, True]
    assert "\u21911875" in svg_texts(plot_ace_heatmap, varied)
    assert "1,875.00" in audit_report(varied)
    assert "Shuffle the adjectives (ADJ-P)" in svg_texts(plot_ace, varied[["ace"]])
    ax = plot_ace(varied, column="score_drop", ax=Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == [0.25, 0.25, 0, -0.375]


def test_names_and_examples_are_shown_and_escape_characters_stay_text():
    texts = ["a red \x1b[2J$x^$\ud800", "a blue cat \x07"]
    table = audit(shared_words, texts, texts, {"ADJ-B": "ADJ-B", "\x1b[1m": str.upper})
    table.loc["ADJ-B", "example"] = texts[0]
    shown = ["Delete each adjective (ADJ-B)", r"a red \x1b[2J$x^$\ud800", r"\x1b[1m"]
    for plot in (plot_ace, plot_ace_heatmap):
        assert set(shown) <= svg_texts(plot, table)
    page = Page(audit_report({"\x1b": table}, title="\x1b")).text
    assert all(text in page for text in [*shown, r"a cat \x07"])
    assert not set(page) & set("\x1b\x07\ud800")


def test_bad_tables_are_named(table):
    with pytest.raises(ValueError, match="no column 'mrr'"):
        plot_ace(table, column="mrr")
    with pytest.raises(ValueError, match="several audits"):
        plot_ace(pd.concat([table, table]))
    with pytest.raises(TypeError, match="dict of them by model name"):
        plot_ace_heatmap([table])


def test_audits_of_different_sizes_are_compared_by_the_normalized_ace():
    texts = ["black cat", "white cat", "black dog", "white dog"]
    edits = {"no first word": lambda caption: caption.split()[1]}
    tables = {str(n): audit(shared_words, texts[:n], texts[:n], edits) for n in (2, 4)}
    ax = plot_ace_heatmap(tables, ax=Figure().subplots())
    assert ax.images[0].get_array().ravel().tolist() == [1, 1]
