import shutil
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import pytest

from person import do_round, do_topic, practise, press, seen, sitting, stop_a_hang, submit, summarise, write
from scripted import Scripted
from scripted_server import ScriptedServer
from secondtry import SecondtryError
from secondtry.lab.study.design import RATINGS, order
from secondtry.lab.study.progress import Progress
from secondtry.lab.study.records import Damaged, find_sittings, read_events
from secondtry.models import Reply
from secondtry.runs.store.lines import encode
from secondtry.study import Design, open_study, read_records

# Each holds one made-up sitting, as the release with that format wrote it. Never rewrite them.
FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"format_{number}" for number in (1, 2))


def resumed(folder, pseudonym):
    study = sitting(folder)
    submit(study, "resume", pseudonym=f" {pseudonym.upper()} ")
    return study


def lasting(view):
    """Without the names that each opening gives its editor."""
    return view | {"editor": view["editor"] and view["editor"] | {"id": ""}}


def test_orders_are_balanced_over_people_and_over_each_ones_topics():
    for topic in (1, 2, 3):
        assert len({order(place, topic) for place in range(1, 7)}) == 6
    for n in range(1, 13):
        for three in ([order(n, topic) for topic in (1, 2, 3)], [order(3 * n - k, 1) for k in range(3)]):
            assert len({pair for modes in three for pair in enumerate(modes)}) == 9


def test_nothing_is_written_or_loaded_before_consent(tmp_path):
    model = Scripted()
    study = sitting(tmp_path / "study", model, minutes=45)
    view = press(study, "prompt")
    assert "45 minutes" in view["text"] and "scripted" in view["text"]
    assert "No sitting" in submit(study, "resume", pseudonym="../*")["notice"]
    assert not model.starts and not list(tmp_path.iterdir())
    assert read_records(tmp_path / "study").rounds.is_empty()


def test_a_whole_sitting(tmp_path):
    study = sitting(tmp_path, topics=2)
    pseudonym = practise(study)
    assert do_topic(study)["title"] == "Topic 2"
    assert do_topic(study)["title"] == "Your comments"
    assert submit(study, "commented", mixed=" Best. ")["title"] == "Thank you"
    records = read_records(tmp_path)
    assert records.participants.rows() == [(pseudonym, 1, True)]
    assert records.comments.rows() == [(pseudonym, "mixed", "Best.")]
    assert records.rounds["mode"].to_list() == [*order(1, 1), *order(1, 2)]
    assert set(records.rounds.select("mode", "fatigue", "messages", "edits", "characters_typed").rows()) == {
        ("multi_turn", 4, 1, 0, 10),
        ("in_place", 6, 0, 1, 5),
        ("mixed", 9, 1, 1, 15),
    }


def test_a_sitting_resumes_exactly_after_any_action(tmp_path):
    original = tmp_path / "study"
    study, views = sitting(original, topics=1), []
    pseudonym = practise(study)

    def remember():
        if not (study.editing and study.editing.busy):
            views.append((study.view(), next(original.rglob("*.jsonl")).read_bytes()))

    study.screen.redraw = remember
    do_topic(study)
    submit(study, "commented", general="Fine.")
    assert len(views) > 20
    for number, (view, stored) in enumerate(views):
        (copy := tmp_path / str(number)).mkdir()
        (copy / f"{pseudonym}.1.jsonl").write_bytes(stored + b'{"key":"half a li')
        assert lasting(resumed(copy, pseudonym).view()) == lasting(view)


def test_participants_at_once_get_their_own_places_and_records(tmp_path):
    def take_part(number):
        study = sitting(tmp_path)
        pseudonym = practise(study)
        submit(study, "topic", source="Text.", words="9")
        do_round(study, number)
        return pseudonym, number

    with ThreadPoolExecutor(6) as pool:
        ratings = sorted(pool.map(take_part, range(1, 7)))
    records = read_records(tmp_path)
    assert sorted(records.participants["place"]) == [1, 2, 3, 4, 5, 6]
    assert records.rounds.select("participant", "fatigue").rows() == ratings
    assert set(Counter(records.rounds["mode"]).values()) == {2}


def test_a_second_window_takes_over_from_the_first(tmp_path):
    first = sitting(tmp_path)
    pseudonym = practise(first)
    second = resumed(tmp_path, pseudonym)
    assert "another window" in submit(first, "topic", source="Old.", words="9")["notice"]
    assert submit(second, "topic", source="New.", words="9")["editor"]["fields"]["source"] == "New."
    other = sitting(tmp_path, Scripted(name="other"))
    assert "began with scripted" in submit(other, "resume", pseudonym=pseudonym)["notice"]


def test_withdrawing_erases_only_that_participant_and_frees_the_place(tmp_path):
    leaves, stays = practise(sitting(tmp_path)), practise(sitting(tmp_path))
    assert submit(resumed(tmp_path, leaves), "withdraw")["step"] == 0
    assert list(find_sittings(tmp_path)) == [stays]
    practise(sitting(tmp_path))
    assert sorted(read_records(tmp_path).participants["place"]) == [1, 2]


def test_a_second_click_on_withdraw_leaves_its_notice(tmp_path):
    study = resumed(tmp_path, practise(sitting(tmp_path)))
    step = seen(study)["step"]
    assert all("are erased" in press(study, "withdraw", step=step)["notice"] for _ in range(2))


def test_withdrawing_erases_checkpoints_and_copies_in_other_subfolders(tmp_path):
    leaves, stays = practise(sitting(tmp_path / "a")), practise(sitting(tmp_path / "a"))
    (record,) = find_sittings(tmp_path)[leaves]
    (record.parent / ".ipynb_checkpoints").mkdir()
    shutil.copy(record, record.parent / ".ipynb_checkpoints" / f"{record.stem}-checkpoint.jsonl")
    shutil.copy(record, record.with_name(f"{leaves}.1-Copy1.jsonl"))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert "are erased" in submit(resumed(tmp_path, leaves), "withdraw")["notice"]
    left = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*/**/[!.]*"))
    assert left == [f"{copy}/002/{stays}.1.jsonl" for copy in "ab"]
    assert not record.parent.exists()


def test_someone_who_has_begun_is_not_enrolled_again(tmp_path):
    pseudonym, after_restart = practise(sitting(tmp_path)), sitting(tmp_path)
    assert "press Resume" in submit(after_restart, "consent", pseudonym=pseudonym)["notice"]
    assert list(find_sittings(tmp_path)) == [pseudonym]
    assert submit(after_restart, "consent", pseudonym="")["title"] == "Practice"


def test_a_passage_that_is_too_long_can_be_shortened_or_left(tmp_path):
    model = Scripted(lambda request: Reply("", "overflow"))
    study = sitting(tmp_path, model, topics=2)
    pseudonym = practise(study)
    assert submit(study, "topic", source="Long text.", words="9")["title"].startswith("Topic 1, part 1")
    assert submit(study, "dropped")["title"].startswith("Topic 1, part 1"), "only after a failure"
    assert "does not fit" in press(study, "prompt")["editor"]["notice"]
    view = submit(study, "dropped")
    assert (view["title"], view["values"]) == ("Topic 1", {"source": "Long text.", "words": "9"})

    model.script = summarise
    submit(study, "topic", source="Text.")
    do_round(study, 7)
    model.script = lambda request: Reply("Letters", "overflow")
    press(study, "prompt")
    assert submit(study, "dropped")["title"] == "Topic 2"
    assert do_topic(resumed(tmp_path, pseudonym))["title"] == "Your comments"
    assert read_records(tmp_path).rounds["mode"].to_list() == [order(1, 1)[0], *order(1, 2)]


def finish_round(study, folder):
    submit(study, "corrected")
    submit(study, "rated", **dict.fromkeys(RATINGS, 5))
    return read_records(folder).rounds.select("turns", "messages", "edits", "stopped").row(-1)


def test_a_stopped_hang_is_no_correction_and_leaves_ask(tmp_path):
    with ScriptedServer(lambda body: " fine.") as server:
        study = sitting(tmp_path, server.spec)
        practise(study)
        submit(study, "topic", source="Text.", words="9")
        view = stop_a_hang(study, server, "prompt")
        assert view["editor"]["can_ask"] and "dropped" in dict(view["buttons"])
        editor = press(study, "prompt")["editor"]
        assert (editor["original"], editor["can_ask"]) == (" fine.", False)
        write(study, message="Shorter.")
        stop_a_hang(study, server, "message")
        write(study, message="Shorter.")
        press(study, "message")
        assert finish_round(study, tmp_path) == (1, 1, 0, 2)

        press(study, "prompt")
        write(study, text="Mine")
        stop_a_hang(study, server, "edit")
        assert finish_round(study, tmp_path) == (1, 0, 1, 1), "the person was content with their own words"
        study.close()


@pytest.mark.parametrize(
    ("steps", "edits"),
    [
        (["By hand."], 1),
        (["By hand.", None], 0),
        (["Sent", "edit", "By hand."], 2),
        (["Sent", "edit", "undo"], 1),
        (["Sent", "edit", "undo", "By hand."], 2),
    ],
)
def test_a_last_edit_by_hand_counts_once(tmp_path, steps, edits):
    study = sitting(tmp_path)
    practise(study)
    submit(study, "topic", source="Text.", words="9")
    do_round(study, 5)
    press(study, "prompt")
    for step in steps:
        press(study, step) if step in ("edit", "undo") else write(study, text=step)
    assert finish_round(study, tmp_path) == (edits, 0, edits, 0)


def test_no_step_is_skipped_and_the_design_cannot_be_changed(tmp_path):
    study = sitting(tmp_path)
    practise(study)
    assert submit(study, "enough")["title"] == "Topic 1"
    assert "passage is empty" in submit(study, "topic")["notice"]
    assert "not a number" in submit(study, "topic", source="Text.", words="many")["notice"]
    submit(study, "topic", words="20")
    assert "press Ask" in submit(study, "corrected")["notice"]
    write(study, source="Another text.")
    editor = press(study, "mode", mode="mixed")["editor"]
    assert (editor["mode"], editor["fields"]["source"]) == ("multi_turn", "Text.")
    press(study, "prompt")
    step = submit(study, "corrected")["step"]
    assert "rating is missing" in submit(study, "rated", fatigue=3)["notice"]
    assert press(study, "corrected", step=step - 1)["step"] == step


def test_an_action_that_cannot_be_saved_does_not_happen(tmp_path):
    resource = pytest.importorskip("resource")
    study = sitting(tmp_path)
    pseudonym = practise(study)
    (record,) = find_sittings(tmp_path)[pseudonym]
    limits, room = resource.getrlimit(resource.RLIMIT_FSIZE), record.stat().st_size + 30
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        views = [press(study, "fill", step=2, fields={"source": "Lost."}) for _ in range(2)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert record.stat().st_size == room, "half a line is written"
    assert all("File too large" in view["notice"] and view["values"] == {} for view in views)
    submit(study, "topic", source="Kept.", words="9")
    assert seen(resumed(tmp_path, pseudonym))["editor"]["fields"]["source"] == "Kept."


@pytest.mark.parametrize("folder", ["new/study", "."])
def test_git_ignores_the_records(tmp_path, folder):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    practise(sitting(tmp_path / folder))
    assert list(tmp_path.rglob("*.jsonl"))
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path) == b""


def test_time_leaves_out_waiting_breaks_and_absence_and_ends_the_topics():
    enrolment = read_events(next(iter(find_sittings(FORMAT_1).values())))[0] | {"time": 0, "minutes": 5}
    timeline = [(10, "request"), (40, "cancelled"), (45, "request"), (9000, "resumed"), (9999, "corrected")]
    progress = Progress([enrolment, *({"time": time, "event": name} for time, name in timeline)])
    assert (progress.round.seconds, progress.round.waiting) == (10 + 5 + 300, 30)
    assert progress.may_add_topic
    progress.apply({"time": 9999, "event": "topic", "source": "Text.", "words": 9})
    assert not progress.may_add_topic


@pytest.mark.parametrize("stored", [FORMAT_1, FORMAT_2])
def test_records_of_each_format_open_and_resume(tmp_path, stored):
    records = read_records(stored)
    assert records.rounds.select("position", "mode", "satisfaction", "turns", "characters_typed").rows() == [
        (1, "multi_turn", 4, 1, 10),
        (2, "in_place", 6, 1, 5),
        (3, "mixed", 9, 2, 15),
    ]
    assert records.comments["comment"].to_list() == ["A made-up comment."]
    for copy in ("a", "b"):
        shutil.copytree(stored, tmp_path / copy)
    assert read_records(tmp_path).rounds.equals(records.rounds), "a copied sitting counts once"
    assert seen(resumed(tmp_path, records.participants["participant"][0]))["title"] == "Thank you"
    assert read_records(tmp_path).rounds.equals(records.rounds)


def test_a_name_replaced_in_a_record_leaves_that_sitting_out_and_moves_no_rating(tmp_path, caplog):
    pseudonyms = []
    for source in ("A passage by Ann Lee.", "A passage."):
        study = sitting(tmp_path, topics=2)
        pseudonyms.append(practise(study))
        do_topic(study, source)
        do_topic(study)
    edited, whole = pseudonyms
    before = read_records(tmp_path).rounds
    (record,) = find_sittings(tmp_path)[edited]
    record.write_bytes(record.read_bytes().replace(b"Ann Lee", b"X"))
    records = read_records(tmp_path)
    assert records.rounds.equals(before.filter(participant=whole)) and records.damaged == (edited,)
    assert f"line 5 of {record} was changed" in caplog.text
    view = seen(resumed(tmp_path, edited))
    assert "is damaged" in view["notice"] and find_sittings(tmp_path)[edited] == [record]


@pytest.mark.parametrize("stored", [FORMAT_1, FORMAT_2])
def test_whichever_lines_are_lost_no_rating_moves(tmp_path, stored):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    rated = [done for done in Progress(read_events(*find_sittings(stored).values())).rounds if done.ratings]
    (paths,) = find_sittings(tmp_path).values()
    for path in paths:
        lines = path.read_bytes().splitlines(keepends=True)
        for start, end in combinations(range(len(lines) + 1), 2):
            path.write_bytes(b"".join(lines[:start] + lines[end:]))
            with suppress(Damaged):
                found = [done for done in Progress(read_events(paths)).rounds if done.ratings]
                assert end == len(lines), "only a lost ending looks like an unfinished sitting"
                assert [(r.mode, r.ratings) for r in found] == [
                    (r.mode, r.ratings) for r in rated[: len(found)]
                ]
        path.write_bytes(b"".join(lines))
    paths[0].unlink()
    assert read_records(tmp_path).damaged


def test_a_rating_counts_only_for_the_topic_and_mode_that_it_names():
    events = read_events(*find_sittings(FORMAT_2).values())
    ratings = [event for event in events if event["event"] == "rated"]
    assert [(event["topic"], event["mode"]) for event in ratings] == [(1, mode) for mode in order(1, 1)]
    first, second = map(events.index, ratings[:2])
    with pytest.raises(Damaged, match="'rated' does not follow"):
        Progress(events[:first] + events[second:])


def test_a_record_that_windows_saved_unchanged_reads_the_same(tmp_path):
    for path in FORMAT_2.rglob("*.jsonl"):
        (tmp_path / path.name).write_text(path.read_text("utf-8").rstrip(), "utf-8-sig", newline="\r\n")
    assert read_records(tmp_path).rounds.equals(read_records(FORMAT_2).rounds)


def test_answers_to_the_older_fourth_question_are_not_pooled_unnoticed(tmp_path, caplog):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    read_records(tmp_path)
    assert not caplog.text
    events = read_events(*find_sittings(tmp_path).values())
    events[0]["ratings"] = RATINGS
    lines = (
        encode(f"{n:024}", {k: v for k, v in e.items() if k not in ("key", "crc")})
        for n, e in enumerate(events)
    )
    (tmp_path / "aaaa-aaaa.1.jsonl").write_bytes(b"".join(lines))
    questions = read_records(tmp_path).rounds["fourth_question"]
    assert questions.str.contains("did not mention").to_list() == [True] * 3 + [False] * 3
    assert "different questions for correction_through_reasoning" in caplog.text


def test_bad_input_is_named(tmp_path):
    (path := tmp_path / "aaaa-aaaa.1.jsonl").write_bytes(encode("0" * 24, {"format": 3}))
    with pytest.raises(SecondtryError, match="upgrade secondtry"):
        read_records(tmp_path)
    with pytest.raises(SecondtryError, match="is a file"):
        open_study("hf:a/b", path)
    with pytest.raises(SecondtryError, match="prompt has no"):
        Design(prompt="Summarise.")
