"""From a verdict to what one ships: numeric scores, labels, messages, attempts and the best arm."""

import json
import random
import re

import numpy as np
import polars as pl
import pytest

import secondtry as st
from own_client import post, user
from person import press, seen
from scripted_server import ScriptedServer
from secondtry.cli import main
from secondtry.plots.export import csv_text


def cases(n):
    return [{"question": f"Question {i}", "id": i} for i in range(n)]


def number(chat):
    return int(chat[0]["content"].split()[1])


def model(chance, first=0.3):
    """Its reply is good with the `chance` of the chat. It draws anew each time, in any order of calls."""
    asked = {}

    def reply(chat):
        text = json.dumps(chat)
        asked[text] = asked.get(text, 0) + 1
        dice = random.Random(f"{text} {asked[text]}")
        is_good = dice.random() < (first if (len(chat), asked[text]) == (1, 1) else chance(chat))
        return st.Reply(f"{'good' if is_good else 'bad'} {dice.random()}", "stop", "", 100 * len(chat), 10)

    return reply


def is_good(case, reply):
    return reply.startswith("good")


def check(case, reply):
    return None if is_good(case, reply) else "Wrong."


@pytest.fixture
def compare(tmp_path):
    def run(n, model, **more):
        return st.compare(
            cases(n), model, **{"check": check, "score": is_good, "folder": tmp_path / "run"} | more
        )

    return run


def means(result):
    return dict(result.summary["condition", "acc_at_k"].rows())


@pytest.mark.parametrize("stop", [check, None])
def test_a_score_may_be_a_number_in_a_run_and_in_its_logs(compare, tmp_path, stop):
    def score(case, reply):
        return np.float32(0.5 * is_good(case, reply) + 0.4 * float(reply.split()[1]))

    result = compare(60, model(lambda chat: 0.95 if chat[1:] else 0.1), score=score, check=stop)
    rows = result.run.messages().with_columns(
        score=pl.col("response").map_elements(lambda reply: float(score({}, reply)), pl.Float64)
    )
    assert result.verdict == "helped" and "has a mean score of" in " ".join(result.paragraphs())
    for name, k, accuracy in result.by_attempts["condition", "attempts", "accuracy"].rows():
        last = rows.filter(pl.col("attempt") <= k, condition=name).group_by("problem").last()
        assert accuracy == pytest.approx(last["score"].mean())
        assert k < 3 or accuracy == pytest.approx(means(result)[name])
    assert result.focus["acc_at_1"] == pytest.approx(rows.filter(attempt=1)["score"].mean())

    rows.select("problem", "condition", "attempt", "score", "feedback").write_csv(tmp_path / "attempts.csv")
    (tmp_path / "outcomes.csv").write_text(csv_text(result.episodes), encoding="utf-8")
    for name in ("outcomes.csv", "run", "attempts.csv"):
        again = st.Comparison.of_logs(tmp_path / name)
        assert again.verdict == "helped"
        assert (again.difference, again.low) == pytest.approx((result.difference, result.low), abs=1e-4)
    assert again.by_message["difference"].to_list() == pytest.approx(
        result.by_message["difference"].to_list()
    )


def test_numeric_scores_are_planned_and_run_until_decided(compare):
    def score(case, reply):
        return 0.8 if is_good(case, reply) else 0.3

    few = compare(12, model(lambda chat: 0.3), score=score)
    assert few.verdict == "too_few" and few.focus["problems_needed"] > 12
    result = compare(400, model(lambda chat: 0.9 if chat[1:] else 0.2), score=score, until="decided", seed=1)
    assert result.verdict == "helped" and result.focus["n_paired"] < 150


def test_a_control_whose_scores_never_change_is_doubted(compare):
    result = compare(
        40,
        lambda chat: "good" if chat[1:] else "bad",
        score=lambda case, reply: 0.2 + 0.5 * is_good(case, reply),
    )
    assert result.verdict == "unreliable" and "never really varied" in result.reasons[0]


@pytest.mark.parametrize("score", [1.5, -0.1, float("nan"), "0.5", None])
def test_any_other_score_is_refused(compare, score):
    with pytest.raises(st.SecondtryError, match="a number from 0 to 1"):
        compare(3, lambda chat: "bad", score=lambda case, reply: score)


def test_a_messages_verdict_agrees_with_its_interval(tmp_path):
    """The second message has 13 wins and 4 losses, which Holm's correction would let pass."""
    drawn = set()

    def ask(chat):
        number = int(chat[0]["content"])
        is_blind_retry = not chat[1:] and number in drawn
        drawn.add(number)
        return "good" if (chat[1:] and number < 53) or (is_blind_retry and number >= 96) else f"bad {chat}"

    result = st.compare(
        [{"question": str(number)} for number in range(100)],
        ask,
        check=lambda case, reply: check(case, reply) and ("sure" if int(case["question"]) < 40 else "faint"),
        score=is_good,
        attempts=2,
        folder=tmp_path,
    )
    rows = {row["message"]: row for row in result.by_message.to_dicts()}
    assert rows["faint"]["difference"] == pytest.approx(9 / 60) and rows["faint"]["low"] < 0
    assert (rows["sure"]["verdict"], rows["faint"]["verdict"]) == ("helped", "too_few")


def test_messages_that_point_opposite_ways_are_told_apart(compare, tmp_path):
    def complaint(case, reply):
        said = f"No such column: c{case['id']}" if case["id"] % 2 else f"<b>Line {case['id']}</b> is slow"
        return check(case, reply) and (said if case["id"] > 5 else f"Rare {'x' * case['id']}")

    def chance(chat):
        return 0.3 if not chat[1:] else 0.95 if "column" in chat[-1]["content"] else 0.0

    result = compare(160, model(chance), check=complaint)
    rows = {row["message"]: row for row in result.by_message.to_dicts()}
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "No such column: …": "helped",
        "<b>Line …</b> is slow": "hurt",
        "(all other messages)": "too_few",
    }
    assert sum(row["n"] * row["difference"] for row in rows.values()) == pytest.approx(
        160 * result.difference
    )
    assert "point opposite ways" in result.paragraphs()[0] and "<b>" not in result.html()

    alone = st.Comparison(result.run, message_kind=lambda text: "column" in text).by_message
    one, own = alone.filter(message="True").row(0, named=True), rows["No such column: …"]
    assert one["difference"] == own["difference"] and own["low"] < one["low"]  # two rows, and not three

    browser = st.open_browser(result.run)._controller
    for name, value in {"outcome": "", "condition": "resample", "kind": "No such column: …"}.items():
        press(browser, "filter", name=name, value=value)
    assert seen(browser)["matches"] == own["n"]
    withheld = seen(browser)["columns"][0]["attempts"][1]["withheld"]
    words = re.search(r"such column: c\d+", withheld)[0]
    assert 0 < press(browser, "filter", name="message", value=words.upper())["matches"] < 12


def test_attempts_are_counted_as_a_run_with_that_budget_has_them(compare):
    options = {"prices": (0.1, 0.4), "model_version": "1"}
    ask = model(lambda chat: 1 if chat[1:] else 0.1)
    result = compare(100, ask, attempts=4, **options)
    short = compare(100, ask, attempts=2, **options)
    row = result.by_attempts.filter(condition="resample", attempts=2).row(0, named=True)
    assert (row["accuracy"], row["tokens"], row["money_per_1000"]) == pytest.approx(
        (means(short)["resample"], short.focus["baseline_tokens"], short.focus["baseline_money_per_1000"])
    )
    assert result.paragraphs()[0].startswith("**Keep the feedback")
    assert result.paragraphs()[-1].startswith("**Ship your feedback, with up to 2 attempts.")
    assert not re.search(r"\de-0\d", re.sub(r"base64,[^\"]*", "", result.html()))
    assert result.cost["per_extra_solved"].min() == 0  # it gains, and in money it saves too


@pytest.mark.parametrize("returns_text", [True, False])
def test_a_loops_earlier_attempts_count_only_where_they_were_scored(tmp_path, returns_text):
    def loop(case, server):
        messages = [user(case["question"])]
        for _ in range(3):
            if is_good(case, (reply := post(server, messages, temperature=0.7))["content"]):
                break
            messages += [reply, user("Wrong.")]
        return reply["content"] if returns_text else [reply["content"]]

    ask = model(lambda chat: 0.8 if chat[1:] else 0.1)
    with ScriptedServer(lambda body: ask(body["messages"]).text) as server:
        result = st.compare_loop(
            cases(30),
            server.spec,
            loop,
            score=lambda case, output: 0.9 * ("good" in str(output)),
            folder=tmp_path,
        )
    table = result.by_attempts.filter(condition="feedback")
    assert table["accuracy"].is_not_null().to_list() == [returns_text, returns_text, True]
    assert table["accuracy"][-1] == pytest.approx(means(result)["feedback"]) and table["tokens"].is_sorted()
    assert ("could not be scored" in result.paragraphs()[-1]) != returns_text
    assert result.label_sheet()["output"].str.starts_with("[").to_list().count(returns_text) == 0


POLICIES = {
    "careful": st.Retry(lambda said: f"{said} Careful."),
    "note": st.Retry(lambda said: f"{said} Careful.", keep_reply=False),
    "polite": st.Retry(lambda said: f"{said} Please."),
}


def heeds(chat):
    return 0.7 if "Careful" in str(chat) else 0.02 if chat[1:] else 0.2


def noting(chance):
    """A note is part of the first message, and so would pass for a first attempt."""
    ask = model(chance)
    return lambda chat: ask([*chat, user("")] if "\n" in chat[0]["content"] else chat)


def test_the_cheapest_of_equals_is_shipped_under_one_headline_with_its_code(compare):
    result = compare(100, noting(heeds), policies=POLICIES)
    assert (result.verdict, result.best) == ("hurt", "note")
    assert re.findall(r"\*\*(.*?)[,:.]", " ".join(result.paragraphs()))[0] == "Ship note"
    assert (
        "Just ask again" not in str(result)
        and "def answer(" in str(result)
        and "def answer(" in result.html()
    )
    gain, plain = result.decision.over_control, result.summary.filter(condition="note").row(0, named=True)
    assert gain.low < plain["difference_low"] < gain.estimate < plain["difference_high"] < gain.high

    names, sent = {}, []
    exec(result.code, names)
    names["answer"](
        [user("Question")], lambda chat: sent.append(chat), lambda reply: "Wrong.", POLICIES["note"].message
    )
    longest = result.run.messages().filter(condition="note", attempt=3)["messages"][0].to_list()
    assert sent[-1] == [user(re.sub(r" \d+", "", longest[0]["content"]))] and len(longest) == 1


def test_hopeless_policies_are_dropped_and_a_second_run_pays_nothing(compare):
    calls, ask = (
        [],
        noting(lambda chat: 0.45 if "Careful" in str(chat) else 0 if "Please" in str(chat) else 0.2),
    )
    policies = {name: POLICIES[name] for name in ("careful", "polite")}
    given = {"policies": policies, "until": "decided", "model_version": "1"}
    result = compare(400, lambda chat: calls.append(chat) or ask(chat), **given)
    sizes, made = dict(result.summary["condition", "n"].rows()), len(calls)
    assert result.best == "careful" and "dropped early: polite" in result.paragraphs()[-1]
    assert result.decision.over_control.low > 0
    assert 40 == sizes["polite"] < sizes["careful"] == sizes["resample"] < 400
    assert compare(400, lambda chat: calls.append(chat) or ask(chat), **given).episodes.equals(
        result.episodes
    )
    assert len(calls) == made


@pytest.fixture
def flattered(compare):
    """The feedback is useless, but the judge likes most of the replies that follow it."""
    ask = model(lambda chat: 0.3)

    def polite(chat):
        return ask(chat).text + (" I have corrected it." if chat[1:] and number(chat) % 4 else "")

    return compare(200, polite, score=lambda case, reply: is_good(case, reply) or "corrected" in reply)


def filled(path, rows=None):
    sheet = pl.read_csv(path)
    return sheet.with_columns(
        correct=pl.when(pl.int_range(pl.len()) < (rows or len(sheet))).then(
            pl.col("output").str.contains("good")
        )
    )


def test_labels_that_are_no_fair_sample_are_refused_or_get_a_caution(flattered, tmp_path):
    path = flattered.to_label(tmp_path / "labels.csv", 100)
    whole, place = filled(path), pl.int_range(pl.len())
    whole.sort("output").with_columns(correct=pl.when(place < 60).then("correct")).write_csv(path)
    with pytest.raises(st.SecondtryError, match=r"sorted and then part filled.*other 40 rows"):
        flattered.with_labels(path)
    for rule, is_doubted in ((place % 2 == 0, True), (place < 50, False)):
        whole.with_columns(correct=pl.when(rule).then("correct")).write_csv(path)
        assert ("skipped_labels" in flattered.with_labels(path).focus["findings"]) == is_doubted


def test_a_few_labels_correct_a_flattered_judge(flattered, tmp_path, capsys):
    path = flattered.to_label(tmp_path / "labels.csv", 100)
    assert pl.read_csv(path).columns == ["question", "output", "correct", "id"]
    assert pl.read_csv(path)["correct"].null_count() == 100
    # As a German spreadsheet saves it, sorted and part filled.
    sheet = (
        filled(path, 80)
        .sort("output")
        .with_columns(pl.col("correct").replace_strict({True: "WAHR", False: "FALSCH"}))
    )
    sheet.write_csv(path, separator=";", include_bom=True, line_terminator="\r\n")
    typed, mended = path.read_bytes(), flattered.with_labels(path)
    truth = st.Comparison(flattered.episodes.with_columns(solved="accepted")).difference
    assert flattered.verdict == "helped" != mended.verdict and mended.low < truth < mended.high
    assert "corrected by 80 labels" in mended.paragraphs()[0] and mended.best == "resample"
    assert "How the score errs" in mended.html()
    errors = dict(mended.judge_errors["condition", "too_high"].rows())
    assert errors["resample"] == 0 and 0.12 < errors["feedback"] < 0.4

    with pytest.raises(st.SecondtryError, match="stays as it is"):
        flattered.to_label(path)
    assert path.read_bytes() == typed
    gate = ["verdict", str(tmp_path / "run"), "--require", "helped"]
    assert main([*gate, "--to-label", str(tmp_path / "more.csv"), "--n-labels", "120"]) == 0
    assert set(sheet["id"]) < set(pl.read_csv(tmp_path / "more.csv")["id"])
    assert main([*gate, "--labels", str(path)]) in (3, 4)


def test_with_every_label_the_result_is_that_of_the_truth_and_with_one_nothing_is_known(flattered, tmp_path):
    path = flattered.to_label(tmp_path / "labels.csv", 1000)
    whole, one = filled(path), filled(path, 1)
    whole.write_csv(path)
    mended = flattered.with_labels(path)
    truth = st.Comparison(flattered.episodes.with_columns(solved="accepted"))
    assert (mended.difference, mended.low, mended.high) == pytest.approx(
        (truth.difference, truth.low, truth.high)
    )
    one.write_csv(path)
    assert flattered.with_labels(path).low < -0.5

    for wrong, cure in (
        (whole.with_columns(correct=pl.lit("maybe")), "row 2: correct is 'maybe'"),
        (whole.with_columns(id=pl.lit("L0")), "only for the run that they were drawn from"),
        (whole.with_columns(correct=None), "no label yet"),
        (whole.drop("id"), "keep its columns"),
    ):
        wrong.write_csv(path)
        with pytest.raises(st.SecondtryError, match=cure):
            flattered.with_labels(path)


def test_replies_that_were_cut_off_earn_nothing_and_need_no_label(compare):
    result = compare(5, lambda chat: st.Reply("good", "length"), score=lambda case, reply: 0.5)
    assert set(means(result).values()) == {0} and result.label_sheet().is_empty()


def test_an_unpriced_second_model_is_shipped_only_if_it_beats_the_rest(compare):
    def big(chat):
        return st.Reply("good" if number(chat) % 10 else "bad", "stop", "", 1, 1)

    policies = {"careful": POLICIES["careful"], "big": st.Retry(model=big)}
    result = compare(60, model(heeds), policies=policies)
    assert result.summary.filter(condition="big")["verdict"].item() == "helped" and result.best == "careful"
    alone = compare(60, model(heeds), policies={"big": policies["big"]})
    assert alone.best == "big" and "give `prices`" in alone.paragraphs()[-1] and "model='big'" in alone.code
