import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from secondtry.grading.freeform import KINDS, Grader
from secondtry.grading.maths.grading import grade_maths
from secondtry.tasks import Problem, open_task
from secondtry.tasks.judging import judge_prompt
from secondtry.tasks.preview import kind_of_answers


def samples(name):
    lines = (Path(__file__).parents[1] / "tasks/samples" / name).read_text(encoding="utf-8").splitlines()
    return list(map(json.loads, lines))


def status_of(verdict):
    return "unsure" if verdict.notes.get("unsure") else verdict.status


@pytest.mark.parametrize(
    ("reference", "answer", "status"),
    [
        ("Guru Nanak", "guru nanak.", "correct"),
        ("NA", "NA", "correct"),
        ("1/2", "0.5", "correct"),
        ("$1,200", "1200", "correct"),
        ("3 metres", "3 m", "correct"),
        ("14.239%", "14.24%", "correct"),
        ("x^2 + 1", "1 + x^2", "correct"),
        ("26.03 ft", "304.2 feet", "wrong"),
        ("Yes", "No", "wrong"),
        ("007", "7", "undecided"),
        ("3 km", "3000 m", "undecided"),
        ("4 s", "4.04 s", "undecided"),
        ("C-A-U", "U-A-C", "undecided"),
        ("True, False", "False, True", "undecided"),
        ("Intravenous immune globulin", "IVIG", "undecided"),
    ],
)
def test_the_rule_decides_only_what_is_sure(reference, answer, status):
    response = f"Let me think.\n<answer>{answer}</answer>"
    assert Grader(rounded=True).grade([reference], response, judge=True).status == status
    assert Grader(rounded=True).grade([reference], response).status == status.replace("undecided", "wrong")


@pytest.mark.parametrize("row", samples("answers_math.jsonl"), ids=lambda row: row["response"])
def test_mathematics_as_models_write_it(row):
    assert grade_maths(row["answer"], row["response"]).correct


MARKED = [
    ("36", "Answer: 38\n\nEarlier I said the answer is 36.", "wrong"),
    ("36", "Answer: 36\nIf you meant 9+4, the answer is 13.", "correct"),
    ("36", "Answer: 36\nUser: And 5*5?\nAssistant: The answer is 25.", "unsure"),
    ("36", "Answer: roughly twice 36", "unsure"),
    ("36", "Answer: the square of 36", "unsure"),
    ("36", "Answer: 36 (just kidding, 35)", "unsure"),
    ("36", "Answer: She has 36 eggs left.", "correct"),
    ("36", "First 18.\nThen double it.\n36", "correct"),
    ("36", "Answer: 36%", "unsure"),
    ("20", "The answer is 2000%.", "wrong"),
    ("0.5", "The answer is 0.5%.", "wrong"),
    ("25%", "Answer: 0.25", "correct"),
    ("1", "Answer: 100%", "correct"),
    ("Central processing unit", "Answer: Central Processing Unit (CPU)", "correct"),
    ("2.50", "Answer: 2.5", "correct"),
    ("17", "8 + 9 makes seventeen.\n<ans>17</ans>", "correct"),
    ("42", "Answer: \u200b42", "correct"),
    ("4", "Answer: 4 tonnes", "unsure"),
    ("5 MB", "The answer is 5 Mb.", "unsure"),
    ("20 °C", "Answer: 20 degrees Celsius", "correct"),
    ("6/8", "Answer: 3/4", "unsure"),
    ("1/2", "Answer: 2/4", "correct"),
    ("July 4, 1776", "Answer: 4 July 1776", "correct"),
    ("2, -2", "Answer: -2, 2", "unsure"),
    ("2, -2", "Answer: 2, 3", "wrong"),
    ("Tokyo", "Answer: Tokyo. No wait, Kyoto.", "unsure"),
    ("Tokyo", "Answer: Tokyo (just kidding, Kyoto)", "unsure"),
    ("Tokyo", "Answer: Tokyo, because the court moved.", "correct"),
    ("Tokyo", "Answer: Tokyo, which is the capital.", "correct"),
    ("7", "**Answer:**\n\n7\n\nHe had 12 and gave away 5.", "correct"),
    ("7", "Answer: 7, because 12 - 5 leaves that.", "correct"),
    ("7", "**Answer:**\nTom has 12 apples.\nHe gives away 5, so the answer is 7.", "correct"),
    ("7", "Answer: 12\nWait, he gives 5 away. The answer is 7.", "correct"),
    ("7", "Answer: 7\n\nMany people think the answer is 12.", "unsure"),
    ("3", r"So $x = \boxed{2}$ or $x = \boxed{3}$.", "unsure"),
    ("$5", "Answer: The ball costs 5 cents.", "unsure"),
    ("$5", "Answer: The ball costs 5 dollars in all.", "correct"),
    ("3 hours", "Answer: It takes 3 full minutes.", "unsure"),
    ("-$500", "Answer: a loss of $500", "unsure"),
    ("-$500", "Answer: $500 loss", "unsure"),
    ("-$500", "Answer: $500", "wrong"),
    ("-5 m", "Answer: -5 metres", "correct"),
    ("($500)", "Answer: $500", "unsure"),
    ("($500)", "Answer: -$500", "unsure"),
]
PROSE = [
    ("24", "She sold 24.", "correct"),
    ("24", "She sold 25.", "wrong"),
    ("540", "James runs **540 meters** a week.", "correct"),
    ("1939", "The war ended in 1945. It had begun in 1939.", "unsure"),
    ("1939", "The war ended in 1945.\n1945 - 6 = 1939", "unsure"),
    ("36", "I doubt it is 36.", "unsure"),
    ("24", "She sold 24 dozen.", "unsure"),
    ("24", "Candidates:\n23\n24", "unsure"),
    ("5 m", "It is 5 km long.", "unsure"),
    ("5 m", "It is 5 in long.", "unsure"),
    ("5 kg", "It weighs 5 tonnes.", "unsure"),
    ("25%", "It grows by 25% each year.", "correct"),
    ("1", "That is a hard one to work out.", "no_answer"),
    ("5", "The temperature is 5 degrees below zero.", "unsure"),
    ("no", "No, it is not.\nSeven divides it.", "correct"),
    ("yes", "Yes, and no.", "unsure"),
    ("positive", "Sentiment: Positive", "correct"),
    ("Paris", "Wrong: Paris", "unsure"),
    ("Paris", "Lyon\nParis", "unsure"),
    ("Paris", "It is Lyon, near Paris.", "unsure"),
]


@pytest.mark.parametrize(("reference", "response", "status"), MARKED + PROSE)
def test_only_what_a_response_affirms_is_its_answer(reference, response, status):
    assert status_of(Grader().grade([reference], response)) == status


@pytest.mark.parametrize("reference", ["12", "7"])
@pytest.mark.parametrize(
    "response",
    [
        "**Answer:**\n\nTom starts with 12 apples.\nHe has **7** left after giving away 5.",
        "Answer: Tom starts with 12 apples. He gives away 5, so 12 - 5 = 7.",
        "Answer:\n3 * 4 = 12\n12 - 5 = 7",
        "Answer: 3 * 4 = 12, so 12 - 5 = 7",
        "Answer: 12 at first, so 7 in the end",
        "Answer: 12, which leaves 7",
    ],
)
def test_the_first_step_of_working_that_follows_a_label_is_no_answer(reference, response):
    assert status_of(Grader().grade([reference], response)) == "unsure"


def test_beside_a_decimal_comma_no_separator_is_taken_for_granted():
    column = ["3,5", "1,250", "2.500", "1.299,00 €", "40"]
    grader = Grader.of([(reference, ()) for reference in column])
    for reference, answers in {"1,250": "1250 1.25", "2.500": "2500 2.5", "1.299,00 €": "€1,299.00"}.items():
        assert {status_of(grader.grade([reference], f"Answer: {each}")) for each in answers.split()} == {
            "unsure"
        }
    assert all(grader.grade([reference], f"Answer: {reference}").correct for reference in column)
    assert Grader.of([("1,250", ()), ("3.5", ()), ("(2,3)", ())]).grade(["1,250"], "Answer: 1250").correct


@pytest.mark.parametrize(
    ("response", "status"),
    [
        ("C is a tempting choice, but the lung is right.", "unsure"),
        ("C is the correct answer.", "correct"),
        ("Die Antwort ist C.", "correct"),
        ("C) The heart does.\n\nThe lung takes in air.", "correct"),
        ("Answer: C. Lung, because it beats", "unsure"),
        ("Answer: C or B", "unsure"),
        ("**Answer:**\n\nA) Liver: Incorrect.\nB) Lung: Incorrect.\nC) Heart: Correct.", "unsure"),
        ("Answer: The lung takes in air. The heart pumps.", "unsure"),
        ("**Answer:**\nC) Heart\n\nThe lung only takes in air.", "correct"),
        ("I would rule out C.", "unsure"),
        ("C. Heart: it beats\nB. Lung: it does not\nSo much for those.", "unsure"),
    ],
)
def test_a_choice_is_one_option(response, status):
    assert status_of(Grader().grade(["C"], response, ["Liver", "Lung", "Heart"])) == status


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (["2.50", "1/2", "$3"], "number"),
        (["1", "0"] * 3, "yes_no"),
        (["Y", "N"] * 3, "yes_no"),
        (["1", "0"], "number"),
        (["yes", "no", "maybe"] * 3, "label"),
        (["B", "D"], "choice"),
        (["2024-03-01", "4 July 1776"], "date"),
        (["2, 3", "a and b"], "list"),
        (["Paris", "007", "x^2"], "text"),
        (["Paris", "7"], "mixed"),
    ],
)
def test_the_whole_column_gives_the_kind(column, kind):
    assert Grader.of([(reference, ()) for reference in column]).kind == kind


def test_a_mixed_column_says_how_many_rows_are_of_each_kind(tmp_path):
    (path := tmp_path / "quiz.csv").write_text("question,answer\na?,7\nb?,7\nc?,Paris\n")
    assert "mixed (2 number, 1 text)" in kind_of_answers(open_task(path))


@pytest.mark.parametrize(
    ("kind", "reference", "answer", "before", "after"),
    [
        ("set", "2, 3", "3 and 2", "unsure", "correct"),
        ("set", "2, 3", "2, 2", "wrong", "wrong"),
        ("maths", "7", "7 kilometres", "unsure", "correct"),
        ("exact", "Paris", "paris", "correct", "wrong"),
        ("exact", "3.20", "3.2", "correct", "wrong"),
        ("yes_no", "1", "yes", "unsure", "correct"),
    ],
)
def test_a_kind_that_is_given_overrides_it(tmp_path, kind, reference, answer, before, after):
    (path := tmp_path / "quiz.jsonl").write_text(json.dumps({"question": "?", "answer": reference}))
    tasks = [open_task(path), open_task(path, kind=kind), open_task(f"{path}#kind={kind}")]
    verdicts = [task.verify(task.load().problems[0], f"Answer: {answer}") for task in tasks]
    assert list(map(status_of, verdicts)) == [before, after, after]


WORDS = "latest version Declaration ratio order sort roots how many hours in cents which is fraction 24 Paris"
QUESTIONS = st.lists(st.sampled_from(WORDS.split()), min_size=1).map(" ".join) | st.text(
    st.characters(categories=["L", "N", "Zs"])
)


@settings(max_examples=20)
@given(QUESTIONS)
def test_the_wording_of_the_question_never_matters(question):
    task = open_task("absent.csv")
    for reference, response, status in MARKED + PROSE:
        assert status_of(task.verify(Problem("1", f"{question}?", reference), response)) == status


def test_a_judge_sees_the_end_of_the_response():
    response = "Filler. " * 1000 + "Answer: the following\n\nIt was Augustus."
    verdict = Grader().grade(["Octavian"], response, judge=True)
    prompt = judge_prompt(Problem("1", "Who?", "Octavian", data={"accepted": ["Gaius"]}), verdict)
    assert "Augustus" not in verdict.answer
    assert all(part in prompt for part in ("It was Augustus.", "Gaius"))
    assert len(prompt) < 3000


PIECES = "Answer:|the answer is|\n| |(|)|A|B.|4|/|0|:|-|,|**|$|!|or|wait|no|May|two|\\boxed{|}|```|%|=|m|."
TEXTS = st.lists(st.sampled_from(PIECES.split("|")), max_size=12).map("".join)


@given(TEXTS.filter(str.strip), TEXTS, st.sampled_from([(), ("4", "no")]), st.sampled_from(list(KINDS)))
def test_any_reference_accepts_itself_and_any_response_is_graded(reference, response, options, kind):
    assert Grader(kind).grade([reference], reference, options).correct
    verdict = Grader(kind).grade([reference], response, options)
    assert not (verdict.correct and verdict.notes.get("unsure"))


@given(st.permutations(["oak", "trout", "granite", "owl"]), st.integers(0, 3), st.integers(0, 3))
def test_an_option_counts_alike_by_letter_and_by_text(options, right, chosen):
    letter, text = "ABCD"[chosen], options[chosen]
    for answer in (letter, text, f"({letter}) {text}", f"**{letter}. {text}**, because it is."):
        verdict = Grader().grade(["ABCD"[right]], f"Answer: {answer}", options)
        assert (verdict.correct, verdict.notes) == (right == chosen, {})


@pytest.mark.parametrize(
    "ending",
    [
        'So it is "Answer: {}".',
        "So: “Answer: {}.”",
        "'Answer: {}' it is",
        "(so the answer is {})",
        "[Answer: {}]",
    ],
)
@pytest.mark.parametrize(("answer", "other"), [("16", "61"), ("(1, 2)", "(2, 1)"), ("[0, 1]", "[0, 2]")])
def test_quotes_or_brackets_around_the_label_are_no_part_of_the_answer(ending, answer, other):
    assert grade_maths(answer, ending.format(answer)).correct
    assert not grade_maths(other, ending.format(answer)).correct


def test_a_double_prime_after_a_number_is_inches():
    assert grade_maths("16", 'Answer: 16"').correct and not grade_maths("61", 'Answer: 16"').correct
