import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from prober.report import write
from prober.report.render import charts, figures, markdown
from prober.scorer.score import score_run
from prober.store.chosen import ChosenLabel, write_chosen
from prober.wording import Words
from tests.support import reports
from tests.support.commands import prober
from tests.support.folders import answer, sample, trial, unavailable, write_folder
from tests.support.reports import HOSTILE, SHAPES, from_log, outputs, pair
from tests.support.verdicts import write_pair

GITHUB = MarkdownIt().enable(["table", "strikethrough"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.pieces.append(data)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_run_gets_a_whole_report_in_both_languages(tmp_path, shape):
    score = score_run(SHAPES[shape](tmp_path).path)
    for words in (Words("en", "report"), Words("zh", "report")):
        page, text = Page(write.html_report(score, words)), write.markdown_report(score, words)
        for shown in (page.text, text):
            assert not re.search(r"\b(None|nan|inf)\b|\w\(hits=", shown)
            assert all(words(f"decision.{verdict.decision}") in shown for verdict in score.verdicts.values())
            assert score.record.labels_sha256 in shown
        links = {value[1:].partition("?")[0] for name, value in page.attributes if name == "href"}
        assert links <= {value for name, value in page.attributes if name == "id"}


def test_every_output_opens_with_the_plan_and_gives_its_own_figures_beside_todays(tmp_path):
    shown = outputs(pair(tmp_path, wrong=40))
    plan = score_run(tmp_path).plans["old"]
    assert plan.action == "cascade"
    for text in (Page(shown["report.html"].split("<nav>")[0]).text, shown["report.md"], shown["terminal"]):
        flat = " ".join(text.split())
        opening = flat.split("Can new replace old outright?")[0]
        assert flat.count(plan.instruction.text) == 1 and flat.index(plan.instruction.text) < 150
        assert all(
            each.text.replace("`", "") in re.sub(r"\\?`", "", opening)
            for each in (plan.saves, *plan.risks, plan.assurance)
        )
        assert re.search(rf"Right answers\W+{plan.accuracy.share:.1%}.{{8,14}} 100.0%", opening)


def test_a_command_in_a_sentence_is_shown_as_code(tmp_path):
    assert "<code>price</code>" in outputs(pair(tmp_path))["report.html"].split("<nav>")[0]


def test_reused_answers_and_their_date_are_said_under_the_plan(tmp_path):
    reused = {"count": 300, "first": "2026-03-01T09:00:00+00:00", "last": "2026-03-01T09:05:00+00:00"}
    shown = outputs(pair(tmp_path, targets={"new": {"replaces": "old", "reused": reused}, "old": {}}))
    said = "Reused, not asked again: 300 answers of new, given 2026-03-01 09:00 – 09:05 UTC."
    for text in (Page(shown["report.html"]).text, shown["report.md"], " ".join(shown["terminal"].split())):
        places = [text.index(each) for each in ("answered 2026-03-01 09:00", "Replace old", said, "Can new replace")]
        assert places == sorted(places)


def test_several_candidates_are_one_ranked_table_and_a_chart_of_cost_against_accuracy(tmp_path):
    samples = [sample(n, topic="a") for n in range(1000)]
    costs = {"old": 0.002, "dear": 0.001, "poor": 0.00001, "cheap": 0.0002}
    trials = [
        trial(name, s, fields={"cost": cost}, topic="ab"[name == "poor" and n < 200])
        for name, cost in costs.items()
        for n, s in enumerate(samples)
    ]
    targets = {name: {"replaces": "old"} for name in costs} | {"old": {}}
    first = outputs(write_folder(tmp_path, samples, trials, targets=targets))["report.html"].split("<nav>")[0]
    ranking = Page(first.split('class="ranking"')[1].split("</table>")[0]).text
    assert re.findall("Today|cheap|dear|poor", ranking) == ["Today", "cheap", "dear", "poor"]
    assert "poor: 80.0% (800/1,000), 0.0100 USD" in Page(first).text


@pytest.mark.parametrize("shape", ["full", "drifted", "stopped_early", "corrected", "priced", "no_confidence"])
def test_the_chinese_report_and_summary_have_no_english_sentence(tmp_path, shape, monkeypatch):
    monkeypatch.setenv("PROBER_LANG", "zh")
    shown = outputs(SHAPES[shape](tmp_path), "zh")
    for text in (Page(shown["report.html"].split("<pre>")[0]).text, shown["report.md"], shown["terminal"]):
        assert re.findall(r"(?<!prober )\b[A-Za-z]+(?: [a-z]{2,}){3}", text) == []


def test_an_unfinished_run_says_so_before_its_verdict(tmp_path):
    shown = outputs(pair(tmp_path, finished=0.5))
    assert shown["terminal"].startswith("Unfinished: new has 150 of 300 trials")
    for text in (Page(shown["report.html"]).text, shown["report.md"]):
        assert text.index("Unfinished: new has 150 of 300") < text.index("Insufficient data")


def test_blocked_targets_local_baselines_and_endpoints_are_named_everywhere(tmp_path):
    shown = outputs(reports.blocked(tmp_path))
    for name in ("report.html", "report.md", "terminal"):
        assert all(text in shown[name] for text in ("HOSTED_API_KEY", "local baseline", "http://127.0.0.1"))


def test_errors_are_grouped_by_cause_most_confident_first(tmp_path):
    folder = pair(tmp_path, wrong=9, study={"report": {"causes": {"Colloquial": ["slang"]}}})
    grouped = Page(outputs(folder)["report.html"].split('<section id="portrait">')[1]).text
    assert "Colloquial 44.4% (4/9)" in grouped and "Other 55.6% (5/9)" in grouped
    assert re.findall(r"message (\d+)", grouped) == ["1", "3", "5", "0", "2", "4"]


def test_a_figure_just_past_its_limit_is_not_shown_as_equal_to_it(tmp_path):
    shown = outputs(pair(tmp_path, 1031, wrong=31))["report.md"]
    assert re.search(r"Accuracy on topic .* −3\.01 pp", shown)


def test_users_text_stays_text_in_html(tmp_path):
    page = Page(outputs(reports.hostile(tmp_path))["report.html"])
    assert page.tags.count("script") == 2 and "img" not in page.tags
    assert not [name for name, _ in page.attributes if name.startswith("on") or name in ("src", "style")]
    assert any(HOSTILE in piece for piece in page.pieces)


def test_users_text_stays_text_in_markdown(tmp_path):
    text = outputs(reports.hostile(tmp_path))["report.md"]
    page = Page(GITHUB.render(text))
    assert not {"script", "img", "a", "b", "em"} & set(page.tags) and page.tags.count("h1") == 1
    assert "<script>window.ran=1</script>" in page.text
    assert "@someone" not in page.text and "#12" not in page.text and "http://127.0.0.1/a" not in page.text
    for table in re.findall(r"(?m)(?:^\|.*\n)+", text):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1


@given(st.text("ab1 _*`[]()<>&|\\#!~$@:/.-+=;", min_size=1, max_size=12).filter(str.strip))
def test_escaped_markdown_reads_back_as_written_in_a_list_and_in_a_cell(text):
    escaped = markdown.escape(text)
    for source, tags in ((f"- {escaped}", 2), (f"| {escaped} |\n| --- |", 4)):
        page = Page(GITHUB.render(source))
        assert page.text.replace("\u2060", "") == " ".join(text.split())
        assert len(page.tags) == tags


def test_reports_shed_detail_to_stay_within_their_sizes(tmp_path, monkeypatch):
    score, words = score_run(reports.wide(tmp_path, questions=8, targets=3).path), Words("en", "report")
    html, text = write.html_report(score, words), write.markdown_report(score, words)

    monkeypatch.setattr(write, "MAX_HTML_BYTES", len(html) * 3 // 4)
    assert len(write.html_report(score, words)) <= write.MAX_HTML_BYTES

    monkeypatch.setattr(write, "MAX_MARKDOWN_BYTES", len(text) - 1)
    shorter = write.markdown_report(score, words)
    assert len(shorter) < len(text) and "more in prober score" in shorter and "## Record" in shorter

    monkeypatch.setattr(write, "MAX_MARKDOWN_BYTES", 1000)
    shortest = write.markdown_report(score, words)
    assert len(shortest) < 1100 and "Keep model-0" in shortest and "Cut to fit" in shortest


def test_nothing_of_a_private_sample_appears_in_any_output(tmp_path):
    about = {"topic": "a", "free": ["SECRET label"], "cluster": "SECRET cluster", "tags": ["SECRET tag"]}
    private = [sample(f"SECRET{n}", source="real", text="SECRET text", **about) for n in range(40)]
    public = [sample(n, topic="a", free=["x"]) for n in range(40)]
    trials = [unavailable("new", private[0], fields={"detail": "SECRET echo"})]
    for repeat in (1, 2):
        wrong = {"topic": answer("b", 0.9), "fields": {"request_id": "id"}, "repeat": repeat}
        trials += [trial("new", s, free="SECRET answer", **wrong) for s in private[1:]]
        trials += [trial("new", s, **wrong) for s in public] + [
            trial("old", s, repeat=repeat) for s in private + public
        ]
    change = {"question": "topic", "frozen": "a", "corrected": "b", "reason": "SECRET reason"}
    folder = write_folder(
        tmp_path,
        private + public,
        trials,
        questions={"topic": {"type": "choice", "criteria": {"a": "", "b": ""}}, "free": {"type": "text"}},
        targets={"new": {"replaces": "old", "passes": [80, 80]}, "old": {"passes": [80, 80]}},
        sources={"real": {"role": "anchor", "private": True}},
        corrections=[change | {"source": "real", "sample": "sSECRET1"}],
    )
    shown = [
        *outputs(folder).values(),
        *outputs(folder, "zh").values(),
        prober("export", tmp_path, "--out", "-").stdout,
    ]

    assert "SECRET" in folder.trials_path.read_text("utf-8")
    assert [text[:60] for text in shown if "secret" in text.lower()] == []
    assert (
        "from private sources are counted, and never shown" in shown[0]
        and "message 7" in shown[0]
        and "message 7" in shown[-1]
    )


def test_the_command_writes_three_files_in_the_studys_language_unless_told_otherwise(tmp_path):
    pair(tmp_path, study={"report": {"language": "zh"}})
    written = prober("report", tmp_path).stdout.splitlines()
    assert written == [str(tmp_path / name) for name in ("report.html", "report.md", "thresholds.json")]
    assert "可接" in (tmp_path / "report.md").read_text("utf-8")
    prober("report", tmp_path, "--lang", "en")
    assert "Adopt" in (tmp_path / "report.html").read_text("utf-8")


def test_rare_events_and_unknowns_are_never_shown_as_zero():
    assert [figures.percent(share) for share in (None, 0, 1e-6, 1 - 1e-6, 1)] == [
        "–",
        "0.0%",
        "<0.1%",
        ">99.9%",
        "100.0%",
    ]
    assert [figures.money(amount) for amount in (None, 0, 2.52e-5, 1234.5)] == ["–", "0", "0.0000252", "1,234.50"]


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(-1e9, 1e9)), max_size=5))
def test_any_points_are_drawn_inside_the_chart_and_in_their_order(points):
    drawn = charts.chart("title", [charts.ChartSeries("", sorted(points), style="dots")], charts.Axis(), charts.Axis())
    places = [float(place) for place in re.findall(r'cx="([^"]*)%"', drawn)]
    assert len(places) == len(points) and places == sorted(places) and all(0 <= place <= 100 for place in places)


def test_a_saving_says_what_it_leaves_out_and_a_changed_fingerprint_is_named(tmp_path):
    samples = [sample(n, topic="a") for n in range(300)]
    trials = [
        trial(name, s, fields={"fingerprint": f"fp{n // 200}"})
        for name in ("new", "old")
        for n, s in enumerate(samples)
    ]
    shown = outputs(write_folder(tmp_path, samples, trials, study={"report": {"uncompared": ["summary"]}}))
    assert "only if you can do without summary" in shown["report.html"].split("<nav>")[0]
    assert "fp0 × 200, fp1 × 100" in shown["report.md"]


def test_nothing_beside_the_plan_seems_to_reject_the_model_that_it_recommends(tmp_path):
    targets = {"new": {"replaces": "old"}, "old": {}, "spare": {"replaces": "old", "passes": []}}
    shown = outputs(pair(tmp_path, wrong=40, targets=targets))
    assert "Reject" not in shown["report.html"].split("<nav>")[0] and "REJECT" not in shown["terminal"]
    assert "outright? No (Reject), so the plan keeps old behind it." in shown["report.md"]


def test_a_label_has_the_same_counts_in_its_reason_its_gate_and_its_table(tmp_path):
    """Some of the samples that the incumbent gives "c" have no label, and are no part of any count."""
    truth = ["c" if n < 60 else "ab"[n % 2] for n in range(2000)]
    samples = [sample(n, **{"topic": topic} if n >= 5 else {}) for n, topic in enumerate(truth)]
    trials = [trial("old", s, topic=topic) for s, topic in zip(samples, truth, strict=True)]
    trials += [trial("new", s, topic="a" if n < 30 else truth[n]) for n, s in enumerate(samples)]
    shown = outputs(write_folder(tmp_path, samples, trials))
    assert "finds 30 of the 55 samples labelled “c”, and the incumbent finds 55" in shown["report.md"]
    assert "“c” on topic | 54.5% (30/55) | 100.0% (55/55) | −45.5 pp |" in shown["report.md"]
    assert "Recall of the other labels on topic" in shown["report.md"]
    assert "c 55 54.5% 30/55" in Page(shown["report.html"].split('<section id="labels">')[1]).text


def test_a_gate_that_waits_for_labels_is_undecided_and_shows_no_p_value(tmp_path):
    row = next(line for line in outputs(from_log(tmp_path))["report.md"].splitlines() if "| Recall of “c”" in line)
    assert row.endswith("| undecided | inconclusive (100 disagreements without a label) |")


def test_a_study_from_a_log_shows_its_worst_labels_and_the_counts_behind_each_bound(tmp_path):
    folder = from_log(tmp_path)
    write_chosen(folder, [ChosenLabel(20 * n, "topic", ["c"], complete=True) for n in range(60)])
    shown = outputs(folder)
    labels = Page(shown["report.html"].split('<section id="labels">')[1].split("</section>")[0]).text
    assert "agreement and not accuracy" in labels and "Recall" not in labels
    assert labels.endswith("c 50.0% 100/200 60 0 40 b 100.0% 1,800/1,800 0 0 40")
    assert "The upper end rests on the first 1,181: 0 won and 60 lost" in shown["report.md"]


def test_a_page_of_private_rows_says_how_to_see_them_and_has_no_filters(tmp_path):
    page = outputs(from_log(tmp_path, sources={"main": {"private": True}}))["report.html"]
    assert "<code>private = false</code>" in page and "<form" not in page and 'id="labels"' in page


def test_figures_that_include_tuning_samples_say_so(tmp_path):
    score = score_run(write_pair(tmp_path, "R" * 600, "R" * 600, history={"tuned_on": {"new": list(range(200))}}))
    metrics = write.markdown_report(score, Words("en", "report")).split("## Metrics")[1]
    assert "include the 200 samples that its wording was tuned on" in metrics


def test_chinese_has_its_own_punctuation_and_no_jargon_on_the_first_screen(tmp_path, monkeypatch):
    monkeypatch.setenv("PROBER_LANG", "zh")
    shown = outputs(pair(tmp_path, wrong=40), "zh")
    assert re.findall("[一-鿿][:;]", shown["terminal"] + shown["report.md"]) == []
    assert re.findall("可接|先判", shown["report.html"].split("<nav>")[0]) == []
