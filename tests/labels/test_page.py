import re
import signal
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.labels.conftest import TEAM
from tests.support.commands import PROBER


@pytest.fixture
def start():
    """start() serves the study in the working directory, and gives the process with its `address`."""
    servers = []

    def start_one(*options):
        command = [*PROBER, "label", "study.toml", "--no-browser", *options]
        servers.append(server := subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8"))
        server.address = server.stdout.readline().strip()
        return server

    yield start_one
    for server in servers:
        server.kill()
        server.wait()
        server.stdout.close()


@pytest.fixture
def visit(browser):
    """Fails the test if a page loads anything from elsewhere, or its script fails."""
    contexts, trouble = [], []

    def open_page(server, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or trouble.append(request))
        page.goto(server.address)
        return idle(page)

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def idle(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        idle(page)


def on_show(page):
    return "s" + re.search(r"\d+", page.locator("#state .text").last.inner_text())[0]


def label_rightly(page, pair):
    names = page.locator(".option span").all_inner_texts()
    press(page, str(1 + names.index(pair.truth[on_show(page)]["team"])))


def test_only_the_printed_address_works_and_only_from_its_own_origin(unlabelled, start):
    pair = unlabelled()
    address = start().address
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{20,}/", address)
    root = address.rsplit("/", 2)[0]
    with httpx.Client(trust_env=False) as client:
        item = client.post(address + "next", json={"tab": "a"}).json()["item"]
        label = {"tab": "a", "position": item["position"], "question": "team", "outcome": "unsure"}
        refused = [
            client.get(root + "/"),
            client.post(root + "/guess/label", json=label),
            client.post(address + "label", json=label, headers={"Origin": "http://other.example"}),
            client.post(address + "label", json=label, headers={"Host": "other.example"}),
        ]
        assert [reply.status_code for reply in refused] == [403] * 4
        for bad in ({"position": 10**6}, {"outcome": "right", "values": ["no such team"]}, {"position": "x"}):
            assert "error" in client.post(address + "label", json=label | bad).json()
    assert pair.stored() == []
    assert "elder" not in str(item) and "younger" not in str(item)


@pytest.mark.browser
def test_from_the_first_row_to_the_verdict_through_a_reload_two_tabs_and_a_kill(unlabelled, start, visit):
    pair = unlabelled(2000)
    server = start()
    page = visit(server)
    first = on_show(page)
    label_rightly(page, pair)
    assert [line["sample"] for line in pair.stored()] == [first]

    second = on_show(page)
    page.reload()
    assert on_show(idle(page)) == second != first
    press(page, "Control+z")
    assert on_show(page) == first
    expect(page.locator("#count")).to_have_text("0 labelled")

    other = visit(server)
    for tab in (page, other, page, other):
        assert on_show(page) != on_show(other)
        label_rightly(tab, pair)
    server.kill()
    server.wait()
    label_rightly(page, pair)
    expect(page.get_by_role("alert")).to_contain_text("not saved")

    server = start()
    page = visit(server)
    expect(page.locator("#count")).to_have_text("4 labelled")
    while page.locator("#row").is_visible():
        label_rightly(page, pair)
    expect(page.locator("#settled")).to_be_visible()
    assert len(pair.stored()) < 200
    server.send_signal(signal.SIGINT)
    assert "Replace elder with younger" in server.communicate()[0]
    assert server.returncode == 0
    assert pair.score().plans["elder"].action == "replace"


@pytest.mark.browser
def test_typing_searches_77_options_and_the_other_outcomes_have_keys(unlabelled, start, visit):
    criteria = TEAM["criteria"] | {f"card_{'abcdefgh'[n // 10]}{'klmnopqrst'[n % 10]}": "A card" for n in range(72)}
    pair = unlabelled(questions={"team": TEAM | {"criteria": criteria | {"lost_pin": "Forgot the secret code"}}})
    page = visit(start())
    expect(page.locator(".option")).to_have_count(77)
    expect(page.locator("#given .option")).to_have_count(2)
    page.keyboard.type("secret")
    press(page, "Enter", "=", "-", "?")
    assert [(len(line["right"]), len(line["wrong"])) for line in pair.stored()] == [(1, 0), (2, 0), (0, 2), (0, 0)]
    assert pair.stored()[0]["right"] == ["lost_pin"]


@pytest.mark.browser
@pytest.mark.parametrize(
    ("question", "answers", "keys", "stored"),
    [
        ({"type": "noul", "instructions": "Urgent?"}, (True, False), [*"no", "Enter"], [False]),
        ({"type": "score", "criteria": ["1", "2", "3"]}, ("1", "2"), ["3", "Enter"], [2]),
        ({"type": "number", "instructions": "Which?"}, (1, 2), [*"-1,212.50", "Enter"], [-1212.5]),
        (
            {"type": "date", "instructions": "Which?"},
            ("2026-01-01", "2026-01-02"),
            [*"14 March 2026", "Enter"],
            ["2026-03-14"],
        ),
        ({"type": "text", "instructions": "Which?"}, ("Leeds", "York"), [*"Hull 2", "Enter"], ["Hull 2"]),
        (
            TEAM | {"type": "tags"},
            (["billing"], []),
            [*"ret", "Enter", *"acc", "Enter", "Enter"],
            [["account", "returns"]],
        ),
    ],
    ids=["noul", "score", "number", "date", "text", "tags"],
)
def test_every_type_of_question_can_be_answered_from_the_keyboard(
    unlabelled, start, visit, question, answers, keys, stored
):
    pair = unlabelled(questions={"q": question}, answers=lambda n: ({"q": answers[0]}, {"q": answers[1]}))
    press(visit(start()), *keys)
    assert [line["right"] for line in pair.stored()] == [stored]


@pytest.mark.browser
def test_a_conversation_reads_as_text_in_chinese_on_a_phone(unlabelled, start, visit):
    hostile = "<img src=x onerror=window.ran=1>" + "w" * 200

    def row(n):
        said = (("user", hostile), ("assistant", "您好"), ("user", f"订单 {n} 还没到"))
        return {"text": [{"role": role, "content": text} for role, text in said]}

    pair = unlabelled(row=row)
    page = visit(start("--lang", "zh"), viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    expect(page.locator(".turn .role")).to_have_text(["user", "assistant", "user"])
    expect(page.locator(".turn").first).to_contain_text(hostile)
    assert page.evaluate("[window.ran, document.images.length, document.documentElement.scrollWidth]") == [None, 0, 360]
    page.get_by_role("button", name="无法判断").tap()
    expect(page.locator("#count")).to_have_text("已标 1 条")
    assert len(pair.stored()) == 1
