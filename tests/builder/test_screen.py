import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prober.builder.duplicates import find_repeats, spaced
from prober.builder.personal import PersonalDetails
from prober.builder.screen import screen
from tests.support.commands import write_jsonl

DETAILS = PersonalDetails(["杭州", "Ann", "Acme Corp"])


def repeats(*texts):
    return find_repeats([spaced(text) for text in texts], [None] * len(texts))


@pytest.mark.parametrize(
    ("text", "sort"),
    [
        ("打我电话13812345678", "phone_number"),
        ("手机１３８ １２３４ ５６７８", "phone_number"),
        ("座机010-62345678", "phone_number"),
        ("call +1 (415) 555-0132", "phone_number"),
        ("身份证11010519900307123X", "id_number"),
        ("ssn 078-05-1120", "id_number"),
        ("发到li.lei@example.com吧", "email"),
        ("我是1990年3月7日出生的", "birth_data"),
        ("我92年生的", "birth_data"),
        ("生日是农历八月十五", "birth_data"),
        ("我妈说我是早上六点半生的", "birth_data"),
        ("I was born on 7 March", "birth_data"),
        ("DOB 1990-03-07", "birth_data"),
        ("后来去了杭州上班", "listed_name"),
        ("ask ANN, she knows", "listed_name"),
        ("I left acme  corp.", "listed_name"),
    ],
)
def test_personal_details_are_found(text, sort):
    assert DETAILS.find(text) == sort


@pytest.mark.parametrize(
    "text",
    [
        "2014-2016年换过两次",
        "2015 2016 2017都在读书",
        "2019.10.01领的证",
        "亏了1000000",
        "2022年3月女儿出生",
        "我2018年生的孩子",
        "那是2016年5月20号发生的",
        "我到底几点出生的",
        "出生时间能再准一点吗",
        "I cannot, annoyingly",
        "my son was born in 2019",
    ],
)
def test_dates_amounts_and_life_events_are_not_personal_details(text):
    assert DETAILS.find(text) is None


def test_case_width_and_punctuation_do_not_make_a_reply_new():
    assert repeats("没换过。", "OK, fine", "没 换过！", "ｏｋ fine!") == {2: 0, 3: 1}


def test_distinct_short_replies_all_stay():
    short = ["有", "没有", "有换过工作", "没有换过工作", "？？", "。。。", "😂", "🙄", "I did move", "I did not move"]

    assert repeats(*short) == {}


@pytest.mark.parametrize(
    ("text", "same_prompt", "stays"),
    [
        ("不记得了", False, True),
        ("不记得了", True, False),
        ("the second one", False, True),
        ("那年真没换过", False, False),
    ],
)
def test_only_a_short_reply_may_recur_and_only_under_another_prompt(project, text, same_prompt, stays):
    first, *others = items = project.plan()
    second = next(item for item in others if (item.prompt is first.prompt) == same_prompt)
    rejected = screen(project.recipe(), items, {first.id: text, second.id: f"{text}!"})

    assert {item: why.reason for item, why in rejected.items()} == ({} if stays else {second.id: "duplicate"})


def test_a_korean_option_is_not_found_inside_a_word():
    assert spaced("네") in spaced("네, 맞아요")
    assert spaced("네") not in spaced("우리 동네 좋네요")


def test_a_template_with_one_slot_changed_is_a_near_duplicate():
    template = "那阵子确实挺折腾的，{}年我从原来的单位辞了职，歇了大半年才找到下家"

    assert repeats(template.format(2014), "完全不同的一句话，说的是家里装修房子的那些事", template.format(2019)) == {
        2: 0
    }


def test_planted_near_duplicates_are_found_among_thousands_and_nothing_else_is():
    draw = random.Random(1)
    alphabet = [chr(0x4E00 + offset) for offset in range(300)]
    texts = ["我记得那个时候" + "".join(draw.choices(alphabet, k=23)) for _ in range(3000)]
    copies = [text[:15] + "啊" + text[16:] for text in texts[::10]]

    assert repeats(*texts, *copies) == {3000 + number: 10 * number for number in range(300)}


@given(st.lists(st.text("ab 。字词", max_size=40), max_size=30))
def test_a_repeat_always_points_to_an_earlier_reply_that_stays(texts):
    found = repeats(*texts)
    kept = [spaced(text) for at, text in enumerate(texts) if at not in found]

    assert all(earlier < later and earlier not in found for later, earlier in found.items())
    assert len(set(kept)) == len(kept)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("well, SIGN me up!", "quotes_option"),
        ("no.", "quotes_option"),
        ("I know nothing", None),
        ("", "empty"),
        ("la " * 200, "too_long"),
    ],
)
def test_a_reply_is_rejected_for_whole_options_and_for_running_away(project, text, reason):
    items = project.plan()
    rejection = screen(project.recipe(), items, {items[0].id: text}).get(items[0].id)

    assert (rejection and rejection.reason) == reason


def test_a_reply_that_a_local_target_trains_on_is_rejected(project):
    items = project.plan()
    example = items[0].prompt.columns | {"reply": "Rather not", "stance": "declines"}
    write_jsonl(project.folder / "examples.jsonl", [example])
    project.study["targets"]["floor"] = {"kind": "local", "examples": "examples.jsonl"}

    assert screen(project.recipe(), items, {items[0].id: "rather not"})[items[0].id].reason == "training_example"
