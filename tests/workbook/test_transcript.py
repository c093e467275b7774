import re
from xml.etree import ElementTree

import secondtry as st
from editing import tags
from scripted import Scripted, experiment
from secondtry.notebook import show_episodes

RESPONSE = "We <b>begin</b>.\nHere we slip.\nIt goes on.\nAnswer: 0"


def shown(tmp_path, edit, attempts=None):
    """The page without its styles, as GitHub shows it."""
    student = Scripted(lambda request: "<script>go()</script> Answer: 0" if request.prefix else RESPONSE)
    editor = st.ModelEditor(Scripted(lambda request: edit, name="editor"))
    agent = st.FeedbackAgent(Scripted(lambda request: "Mind <i>the</i> slip.", name="agent"))
    conditions = [st.preset(name, agent, editor) for name in ("multi_turn", "in_place")]
    run = st.generate(experiment(student, conditions, n_problems=1, attempts=3), tmp_path)
    html = re.sub(r' style="[^"]*"', "", show_episodes(run, run.episodes, attempts).data)
    return ElementTree.fromstring(html.replace("<br>", "\n"))


def text(element):
    return "".join(element.itertext())


def test_an_edit_is_told_apart_by_tags_and_labels_alone(tmp_path):
    page = shown(tmp_path, tags("Here we slip.", "Here we stand."), attempts=2)
    dialogue, edited = page.findall(".//tr")[-1]
    assert text(dialogue) == f"Attempt 2: wrong{RESPONSE}"
    assert text(edited).removeprefix("Attempt 2: wrong").split("\n") == [
        "[kept] We <b>begin</b>.",
        "[replaced] Here we slip.",
        "[inserted] Here we stand.",
        "[pruned] It goes on.",
        "Answer: 0",
        "[continued] <script>go()</script> Answer: 0",
    ]
    assert [text(part) for part in edited.iter("del")] == ["Here we slip.", "It goes on.\nAnswer: 0"]
    assert [text(part) for part in edited.iter("ins")] == ["Here we stand."]
    assert not {part.tag for part in page.iter()} & {"b", "i", "script"}


def test_a_failed_edit_says_so(tmp_path):
    assert "started afresh, as the edit failed: unreadable" in text(shown(tmp_path, "no tags"))


def test_a_range_of_attempts_starts_at_its_first(tmp_path):
    lines = shown(tmp_path, "no tags", attempts=range(2, 4)).findall(".//tr")
    assert [text(line[0])[:9] for line in lines] == ["multi_tur", "Attempt 2", "FeedbackM", "Attempt 3"]


def test_columns_of_one_condition_name_the_setting_that_differs(tmp_path):
    conditions = [st.Condition("again", st.Generic(), st.Dialogue(history)) for history in (1, 2)]
    student = Scripted(lambda request: RESPONSE, name="small")
    run = st.generate(experiment(student, conditions, n_problems=1, attempts=2), tmp_path)
    heads = re.findall(r"<strong>again</strong>: ([^<]*)", show_episodes(run, run.episodes).data)
    assert sorted(heads) == ["small, history 1", "small, history 2"]
