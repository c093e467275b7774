"""All of a verdict's words. They are text, in which only **bold** and `code` mean anything."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import floor, log10
from string import Formatter
from typing import Any

import polars as pl

from secondtry.base.markup import unmarked
from secondtry.stats.estimates import Difference
from secondtry.verdict.findings import MOST_SHOWN, Count, Decision, Finding

Row = Mapping[str, Any]

_ADD_CONTROL = "add a condition that asks again from scratch and stops by the same rule, such as resample"
_VARY = "sample at a temperature above 0, and turn off any cache or top_k of 1 at the server"
_WRONG = "in {count:attempts}, which count as wrong"
_SPARE = "The loop ended unsolved with attempts to spare in {count:episodes}"
# Each finding's cause and cure, by its code and sign. A `Count` is formatted with the noun that it counts.
FINDINGS = {
    "errors": ("Errors kept out {count:episodes}", "mend their cause, and run again to retry them"),
    "no_control.none": (
        "There is no control, so the gain of {arm} over one try may be that of any second try",
        f"{_ADD_CONTROL}, or name the baseline",
    ),
    "no_control.samples": (
        "There is no control, since samples can stand only for a retry that stops at the right answer, and "
        "{arm} stops by another rule",
        "log a blind retry under that rule, or let compare_loop run one",
    ),
    "no_control.unshared": (
        "The conditions {arm} and {control} share no scored problem",
        "run both on the same problems",
    ),
    "budget.one": (
        "There is no second try to compare, since {arm} has a budget of {own:,} and {control} of {other:,}",
        "give both 2 attempts or more",
    ),
    "budget.unequal": (
        "Only last answers are known, and {arm} has a budget of {own:,} and {control} of {other:,}",
        "give both the same number of attempts",
    ),
    "overflow": (f"The context overflowed {_WRONG}", "give the model a longer context, or keep less history"),
    "truncated": (f"The reply was cut off at its limit {_WRONG}", "raise max_tokens"),
    "no_answer": (
        f"No answer could be read {_WRONG}",
        "see whether those replies are empty, and if not, say in the prompt how to answer, or name a judge",
    ),
    "undecided": (
        f"The grader could not tell whether the answer was right {_WRONG}",
        "name a judge, list the accepted answers, or grade with your own function",
    ),
    "error_text": (
        "The log notes an error or an unusual finish reason in {count:wrong attempts}, which count as wrong",
        "if those calls failed, map call_failed to that column, and if not, name error_text in measures",
    ),
    "nothing_right": (
        "Nothing was measured, since the grader accepted {count:attempts}",
        "check the references against a few replies, or take easier problems",
    ),
    "absent": (
        "The harder problems are missing, since there is no episode for {count:problems}",
        "log the episodes that failed or crashed too, or name absent in measures if they were left out "
        "beforehand",
    ),
    "models": (
        "The two differ in their model, since attempt {attempt} used {value} in {count:episodes}",
        "run both on the same models, or map teacher=model if that column names the teacher",
    ),
    "temperatures": (
        "The two differ in their temperature, since attempt {attempt} ran at {value} in {count:episodes}",
        "retry at the same temperatures under both",
    ),
    "stop_rules.first": (
        "The two seem to stop by different rules, since a {first} first answer was final in {count:episodes}",
        "stop both by the same check and log every attempt, or state the stop rule",
    ),
    "stop_rules.kept": (
        "The two seem to stop by different rules, since a right answer was lost again in "
        "{count:retries of right answers}",
        "drop the rows after a right answer under both, or name stop_rules in measures if neither loop knew "
        "which answers were right",
    ),
    "stop_rules.samples": (_SPARE, "log a blind retry that gives up by the same rule, as samples never do"),
    "early_ends": (
        _SPARE,
        "mark failures with the status error, set stop to check if your loop stops on a check of its own, or "
        "name early_ends in measures if both give up by a rule",
    ),
    "repeats.greedy": ("The control never really varied, since its retries ran at temperature 0", _VARY),
    "repeats.same": (
        "The control never really varied, since it repeated its last reply word for word in "
        "{same:,.0f} of {told:,.0f} retries",
        _VARY,
    ),
    "repeats.frozen": (
        "The control never really varied, since {retries:,.0f} retries under {control} changed the outcome "
        "of {changed:,} of {tried:,} problems, so any change of prompt may beat it",
        f"{_VARY}; if it does sample, add a placebo, or name repeats in measures",
    ),
    "repeats.often": (
        "The control repeated its last reply in {same:,.0f} of {told:,.0f} retries, so any change of prompt "
        "may beat it",
        "raise the temperature, or add a placebo",
    ),
    "first_attempts": (
        "The two differ before any feedback, since the first attempt was right in {count:episodes}",
        "start both from the same first attempts, or at least the same prompt and temperature",
    ),
    "no_feedback": (
        "No feedback was given (the message was empty, the critic did not rule or the edit failed) before "
        "{count:retries}",
        "read those replies in run.calls(), and give that model more tokens or a plainer instruction",
    ),
    "own_check.lax": (
        "Your loop never retried, in {cases:,} cases",
        "give it harder ones, and see that its check can fail",
    ),
    "own_check.strict": ("Your check accepted {count:cases}", "see that it can pass, and then returns None"),
    "own_check.none": (
        "No check stops these loops, so a blind retry's last answer is worth one try",
        "if yours keeps a right answer once it has one, drop the rows that follow it",
    ),
    "own_check.untried": ("No episode had a second attempt, so the feedback was never put to the test", ""),
    "not_blind": ("{control} is no blind retry, so this does not tell feedback from another try", ""),
    "draws.assumed": ("The attempts under {control} were taken to be independent draws", ""),
    "draws.few": (
        "Problems with fewer draws than {arm} has attempts count as errors, and there are {problems:,}",
        "draw more",
    ),
    "unpaired": (
        "The two ran on different problems, so this holds only if each problem was given to one at random",
        "if it was, name unpaired in measures, as in `--measures unpaired`",
    ),
    "outcomes_only": (
        "The log has only final outcomes, so both were taken to have the same budget and stop rule",
        "log each attempt to have that checked",
    ),
    "handed_over": (
        "In {handed:,} of the {rescued:,} episodes that {arm} solved on a retry, the feedback stated the "
        "answer",
        "",
    ),
    "content": (
        "**What the feedback says may not matter,** since {arm} is not clearly ahead of {rival}, at "
        "{estimate:points} points (95% interval {low:points} to {high:points})",
        "",
    ),
    "labelled": (
        "This is corrected by {labels:,} labels of these two arms, and was {plain:points} points without "
        "them. The score was too high by {too_high:sides}, and too low by {too_low:sides}",
        "",
    ),
    "skipped_labels": (
        "The sheet has {skipped:,} rows without a label among those with one, so this holds only if they "
        "were skipped at random",
        "label them too",
    ),
    "refused_settings": ("These settings were left out of the requests: {names}", ""),
    "warmed": (
        "Your loop retries at temperature 0, so the control's retries were drawn at {temperature}",
        "",
    ),
    "smaller_budget": (
        "The control stops at {attempts} attempts, so this says nothing of the later ones",
        "give both the same budget",
    ),
    "assumed_control": (
        "The control was taken to be {control}, from its name",
        "if it gets feedback, name another baseline",
    ),
    "assumed_stop.check": (
        "The log states no stop rule, and its loops seem to stop on a check that is not the answer key, so "
        "last answers are scored",
        "if that is wrong, state the stop rule",
    ),
    "assumed_stop.never": (
        "The log states no stop rule, and its loops seem to use every attempt, so last answers are scored",
        "if that is wrong, state the stop rule",
    ),
    "unused_columns": ("These columns of the log were not used: {names}", ""),
    "unknown_feedback": (
        "It is not known which of your loop's messages are feedback, and which are further steps",
        "name every kind that is feedback, since any that you leave out is then a step. Join their patterns "
        "with |, from {lines:lines}{others:others}",
    ),
    "left_out": ("The control left out {messages:examples}", ""),
    "passed_on": ("It took for steps, and so passed on, {messages:examples}", ""),
    "reused": ("This rests on replies stored {dates}", ""),
    "looks": ("Problems were added along the way, so the interval is the wider one that allows for that", ""),
}
_IN_THE_HEADLINE = ("labelled", "warmed", "content")
_LONGEST_EXAMPLE = 80
_MANY_ERRORS = 0.1

# What a reader most needs to hear comes first.
_CLEAREST = ("helped", "hurt", "no_better", "unreliable", "too_few")
_COUNTED = ("helped", "hurt", "did no better", "cannot be relied on", "had too few problems")
_SAID = {
    "none": "Nothing is said",
    "generic": "The model is told only to try again",
    "check": "The model is sent the check's message, word for word",
    "teacher": "A teacher model writes a hint",
    "feedback_agent": "A model that knows the answer points at the first error",
    "rule": "A rule that knows the solution corrects the first error",
    "critic": "A critic with no answer key reviews each answer",
    "placebo": "The model is sent real feedback that was written for another problem",
    "withholding": "The model is given feedback, unless it states the answer",
}
_SEEN = {
    "dialogue": "as the next message of the chat",
    "memory": "in one revision prompt",
    "in_place": "which is written into its own text for it to continue",
}
_STOPS = {
    "success": "It stops at the first right answer.",
    "critic": "It stops when the critic approves, and the last answer is scored.",
    "check": "It stops when your own check passes, and the last answer is scored.",
    "never": "It uses every attempt.",
    "unknown": "Only its final outcome is known.",
}


class _Words(Formatter):
    """Fills in a finding's values."""

    def __init__(self, arm: str, control: str) -> None:
        self._arm, self._control = arm, control

    def format_field(self, value: Any, form: str) -> str:
        if isinstance(value, Count):
            return (
                f"{value.own:,.0f} of {value.own_of:,.0f} {form} under {self._arm} and "
                f"{value.other:,.0f} of {value.other_of:,.0f} under {self._control}"
            )
        match form:
            case "points":
                return _points(value)
            case "sides":
                return f"{value[0]:z.0%} under {self._arm} and {value[1]:z.0%} under {self._control}"
            case "lines":  # a regular expression reads the escape as a backtick
                pasted = ((text, n, line.replace("`", r"\x60")) for text, n, line in value)
                return _listed([f"`{line}` for {_like(text, n)}" for text, n, line in pasted])
            case "others":
                return f" ({counted(value, 'other kind')} not shown)" if value else ""
            case "examples":
                kinds = sorted(value, key=lambda kind: -kind[1])
                shown = [_like(text, n) for text, n in kinds[:MOST_SHOWN]]
                if kinds[MOST_SHOWN:]:
                    shown.append(counted(len(kinds) - MOST_SHOWN, "other kind"))
                return _listed(shown)
        return format(value, form)


def worded(finding: Finding, arm: str, control: str) -> Finding:
    """With its cause and its cure, unless it has brought its own."""
    if finding.cause:
        return finding
    key = f"{finding.code}.{finding.sign}" if finding.sign else finding.code
    values = {"arm": arm, "control": control, **finding.counts}
    if finding.code == "reused":
        first, last = values["reused"]
        values["dates"] = f"on {first}" if first == last else f"from {first} to {last}"
    cause, cure = (_Words(arm, control).vformat(text, (), values) for text in FINDINGS[key])
    return replace(finding, cause=cause, cure=finding.cure or cure)


def sentence(finding: Finding) -> str:
    return f"{finding.cause}: {finding.cure}." if finding.cure else f"{finding.cause}."


def sentences(findings: Sequence[Finding]) -> str:
    """For a table's cell, and so without marks."""
    return unmarked(" ".join(map(sentence, findings)))


def clearest_first(summary: pl.DataFrame) -> pl.DataFrame:
    """The compared arms."""
    rank = pl.col("verdict").replace_strict(_CLEAREST, range(len(_CLEAREST)))
    judged = summary.drop_nulls("verdict")
    return judged.sort(rank, "p_holm", -pl.col("difference"), nulls_last=True, maintain_order=True)


def arm_name(row: Row, summary: pl.DataFrame) -> str:
    """Its condition, and whatever else tells it from the other rows."""
    namesakes = summary.filter(condition=row["condition"])
    taught = "teacher" in summary.columns and row["teacher"] and namesakes["teacher"].n_unique() > 1
    name = f"{row['condition']} by {row['teacher']}" if taught else str(row["condition"])
    where = [
        str(row[key]) for key in ("student", "task") if key in summary.columns and summary[key].n_unique() > 1
    ]
    return f"{name} ({' on '.join(where)})" if where else name


def answer(
    row: Row, name: str, findings: Sequence[Finding], can_grow: bool = False, advises: bool = True
) -> tuple[str, list[Finding]]:
    """What to do, and why, in a paragraph; and the findings that it leaves unsaid.

    Only a run `can_grow`, and logs cannot. Advice is given for one arm only, since for a second it could read
    as the opposite.
    """
    verdict, rival = row["verdict"], "just asking again" if row["blind"] else row["baseline"]
    causes = [finding for finding in findings if finding.column(verdict) == "reasons"]
    if verdict == "too_few":
        causes = [finding for finding in findings if finding.code == "errors" and _left_too_few(finding, row)]
    is_labelled = any(finding.code == "labelled" for finding in findings)
    cannot = "**This run cannot tell, because**" if advises else f"{name} cannot be judged, because"
    if causes:
        first, *others = map(sentence, causes)
        said = [f"{cannot} {first[0].lower()}{first[1:]}", *others]
        if (
            row["difference"] is not None
            and (row["compared_at"] > 1 or row["difference"])
            and not is_unasked(causes)
        ):
            over = "one try" if row["baseline"] == "one_try" else row["baseline"]
            said.append(f"As it stands, {_lead(row, name, over)}.")
    elif verdict == "too_few":
        few = "labels or problems" if is_labelled else "problems"
        said = [f"{cannot} {'it' if advises else 'the run'} has too few {few}: {_lead(row, name, rival)}."]
    else:
        said = [_decided(row, name, rival, advises)]
    if verdict == "too_few" and not is_labelled:
        said.append(_plan(row, can_grow))
    if verdict in ("too_few", "no_better") and row["difference_low"] * row["difference_high"] > 0:
        said.append(
            "The interval excludes 0, but the verdict needs a stricter test, which is exact and allows for "
            "every comparison made here, and that test is not passed."
        )
    leading = [finding for finding in findings if finding.code in _IN_THE_HEADLINE]
    rest = [finding for finding in findings if finding not in (*causes, *leading)]
    return " ".join([*said, *map(sentence, leading)]), rest


def is_unasked(findings: Sequence[Finding]) -> bool:
    """Until the user says what is feedback, the control is none, and no figure of it means anything."""
    return any(finding.code == "unknown_feedback" for finding in findings)


def _left_too_few(errors: Finding, row: Row) -> bool:
    return bool(row["errors_matter"] or max(errors.counts["count"].rates) >= _MANY_ERRORS)


def _decided(row: Row, name: str, rival: str, advises: bool) -> str:
    size = f"{abs(100 * row['difference']):.1f} points"
    if row["verdict"] == "helped":
        advice = "Keep the feedback" if row["blind"] else f"Prefer {name}"
        text = f"{name} helped, by {size} over {rival} {_interval(row)}."
    else:
        advice = "Just ask again" if row["blind"] else f"Prefer {rival}"
        text = f"{name} hurt, by {size} against {rival} {_interval(row)}."
    if row["verdict"] == "no_better":
        text = (
            f"{name} was no better than {rival}, at {_points(row['difference'])} points {_interval(row)}. "
            f"Any benefit is likely under {100 * row['margin']:g} points."
        )
    return f"**{advice}:** {text}" if advises else text


def _plan(row: Row, can_grow: bool) -> str:
    likely, surely = (
        size + -size % 10 ** max(len(str(size)) - 2, 0)  # up to two significant digits
        for size in (row["problems_needed"], row["problems_at_most"])
    )
    size = f"About {likely:,} problems"
    if row["n_groups"]:
        size += f" in {likely * row['n_groups'] // row['n_paired']:,} groups"
    text = f"{size} would show a benefit or rule out one of {100 * row['margin']:g} points"
    if surely > likely:
        text = f"{size} would settle it if that difference holds, and {surely:,} whatever it is"
    return f'{text}. `until="decided"` adds problems only as they are needed.' if can_grow else f"{text}."


def opposed(kinds: Sequence[Row], verdict: str) -> str:
    """For the headline, where the rows of `by_message` point against each other or against the whole."""
    decided = sorted(
        (row for row in kinds if row["verdict"] in ("helped", "hurt")), key=lambda row: row["difference"]
    )
    if not {"helped", "hurt"} <= {verdict, *(row["verdict"] for row in decided)}:
        return ""
    ends = {row["message"]: row for row in (decided[-1], decided[0])}
    each = [
        f"{_quoted(message)} {row['verdict']}, at "
        + _gain(Difference(row["difference"], row["low"], row["high"], row["n"]))
        for message, row in ends.items()
    ]
    return (
        f"**But its messages point opposite ways:** {', and '.join(each)}. `by_message` has every kind. A "
        "`Retry` whose `message` gives None for the harmful ones tries the loop without them."
    )


def shipped(decision: Decision, row: Row, is_labelled: bool) -> tuple[str, str]:
    """What to ship, and then what it gains and costs. `row` is that of today's loop."""
    control = "just asking again" if row["blind"] else row["baseline"]
    dropped = f"These could hardly win, and were dropped early: {', '.join(decision.dropped)}."
    rest = [dropped] if decision.dropped else []
    if not decision.is_settled:
        return f"**What to ship is not settled:** nothing has beaten {control} so far.", " ".join(rest)
    names = {row["condition"]: "your feedback", row["baseline"]: "a blind retry" if row["blind"] else control}
    what = names.get(decision.arm, decision.arm)
    if decision.attempts == 1:
        what = "one try, with no retry"
    elif decision.attempts:
        what += f", with up to {decision.attempts} attempts"
    gains = [
        f"{_gain(gain)} against {name}"
        for gain, name in ((decision.over_today, "today's loop"), (decision.over_control, control))
        if gain and gain.n
    ]
    for unit, (own, today) in list(decision.costs.items())[:1]:
        against = f", against {_amount(today, unit)} today" if decision.over_today else ""
        rest.insert(0, f"{_cost_of(unit)} {_amount(own, unit)}{against}.")
    if decision.is_unpriced:
        rest.insert(1, "But it calls another model: give `prices` to compare the costs.")
    if gains:
        choice = f", allowing for the choice among {decision.choices}" if decision.choices > 2 else ""
        rest.insert(0, f"That makes {' and '.join(gains)}{choice}.")
    if decision.attempts is None:
        cause = "only last answers have labels" if is_labelled else "earlier attempts could not be scored"
        rest.append(f"Whether fewer attempts would do is not known, since {cause}.")
    elif decision.attempts < decision.most:
        rest.append("Later attempts added next to nothing.")
    return f"**Ship {what}.**", " ".join(rest)


def scores(row: Row, baseline: Row | None, name: str, is_scored: bool) -> str:
    """`is_scored` says that outcomes are numbers, and not just right or wrong."""
    if row["acc_at_k"] is None:
        return ""
    if baseline is None or baseline["acc_at_k"] is None:
        both = f"{name} {_gets(row['acc_at_k'], is_scored)}"
    elif row["max_attempts"] == baseline["max_attempts"] and (
        row["n"] == baseline["n"] == row["n_paired"] or row["test"] == "unpaired"
    ):
        both = f"{name} {_gets(row['acc_at_k'], is_scored)}"
        both += f" and {baseline['condition']} {baseline['acc_at_k']:.1%}"
    else:  # at other budgets or on other problems, the two would not differ by the difference
        return ""
    one_try = "" if row["acc_at_1"] is None else f" One try gets {row['acc_at_1']:.1%}."
    if row["stop"] in ("check loop", "unknown"):  # its budget is the loop's own affair
        return f"In all, {both}."
    return f"With up to {counted(row['max_attempts'], 'attempt')}, {both}.{one_try}"


def cost(rows: Mapping[str, Row], row: Row, is_scored: bool) -> str:
    """`rows` are the arm's rows of the table of costs, by unit."""
    if not (paid := rows.get("money") or rows.get("tokens")):
        return (
            "The cost is not known, since tokens were not counted. A log can have columns for them, and a "
            "model function can return a `Reply`."
        )
    unit, helped = paid["unit"], row["verdict"] == "helped"
    own, other = (_amount(paid[name], unit) for name in ("cost", "baseline_cost"))
    text = f"{_cost_of(unit)} {own}, against {other} under {row['baseline']}."
    if row["verdict"] == "unreliable" or paid["equal_cost"] is None:
        return text
    if helped and (paid["per_extra_solved"] or 0) > 0:
        prices = {name: each["per_extra_solved"] or 0 for name, each in rows.items() if name != "money"}
        shown = [_amount(price, name) for name, price in prices.items() if price >= 0.05]
        one = "1.0 of score" if is_scored else "problem solved"
        if shown:
            text += f" Each extra {one} costs another {' and '.join(shown)}."
        if unit == "money":
            text += f" A thousand of those cost {_amount(paid['per_extra_solved'], unit)}."
    elif helped:
        text += " So the extra problems solved cost nothing more."
    low, high = paid["difference_at_equal_cost_low"], paid["difference_at_equal_cost_high"]
    text += (
        f" At an equal cost of {_amount(paid['equal_cost'], unit)}, {row['condition']} "
        f"{_gets(paid['acc_at_equal_cost'], is_scored)} against {paid['baseline_acc_at_equal_cost']:.1%} "
        f"(95% interval of the difference {_points(low)} to {_points(high)})."
    )
    if helped and high < 0:
        text += f" So if cost is your limit, and not attempts, {row['baseline']} does better."
    return text


def hidden(row: Row, is_scored: bool) -> str:
    """A row of `Comparison.checks`."""
    text = f"The loop retried {row['retried']:,} of {counted(row['episodes'], 'case')}."
    passed = "returned" if row["stop"] == "check loop" else "accepted"  # a loop may return what it rejected
    wrong = "fall short of full marks" if is_scored else "are wrong"
    text += f" Of the {row['passed']:,} outputs that it {passed}, {row['passed_but_wrong']:,} {wrong}."
    if row["spoiled"] is None:
        return text
    if is_scored:
        return f"{text} Retries raised {counted(row['repaired'], 'score')} and lowered {row['spoiled']:,}."
    repaired, spoiled = counted(row["repaired"], "wrong first answer"), counted(row["spoiled"], "right one")
    return f"{text} Retries repaired {repaired} and spoiled {spoiled}."


def tally(summary: pl.DataFrame) -> str:
    verdicts = summary["verdict"].drop_nulls().to_list()
    counts = [
        f"{verdicts.count(name)} {words}"
        for name, words in zip(_CLEAREST, _COUNTED, strict=True)
        if name in verdicts
    ]
    return f"Of {len(verdicts)} comparisons, {_listed(counts)}."


def change(name: str, seen: Difference, faults: Sequence[Finding]) -> str:
    """Since an earlier run."""
    said = [f"Since the earlier run, {name} has changed by {_gain(seen)}."] if seen.n else []
    return " ".join([*said, sentences(faults)]).strip()


def explained(settings: Row, retry: str = "") -> str:
    """What a condition does, from the columns of one of its episodes. A policy also says its `retry`."""
    source, delivery, stop = (settings.get(name) for name in ("source", "delivery", "stop"))
    if delivery == "fresh":
        what = "The prompt that failed is sent again, with no word of the failure: just another try."
    elif delivery == "policy":
        what = f"Your loop, with other retries. {retry}".strip()
    elif delivery in ("own_loop", "rival"):
        what = "Your other loop, as you wrote it." if delivery == "rival" else "Your loop, as you wrote it."
    elif source is None:
        what = "The logs do not say what was sent."
    else:
        said = _SAID.get(source, f"Your own function, {source}, says what is wrong")
        if source == "teacher" and settings.get("teacher") == settings.get("student"):
            said = "The model writes itself a hint"
        what = f"{said}, {_SEEN.get(str(delivery), f'delivered by {delivery}')}."
    return f"{what} {_STOPS.get(stop or 'success', _STOPS['check'])}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _listed(items: Sequence[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def _quoted(text: str) -> str:
    """On one line, and without what would be read as our marks."""
    line = " ".join(text.replace("`", "'").replace("*", "∗").split())
    return f"“{line if len(line) <= _LONGEST_EXAMPLE else line[:_LONGEST_EXAMPLE] + '…'}”"


def _like(text: str, n: int) -> str:
    return f"{counted(n, 'message')} like {_quoted(text)}"


def _points(share: float) -> str:
    return f"{100 * share:+z.1f}"


def _gain(gain: Difference) -> str:
    ends = f"{_points(gain.low)} to {_points(gain.high)}"
    return f"{_points(gain.estimate)} points (95% interval {ends}, {counted(gain.n, 'problem')})"


def _lead(row: Row, name: str, over: str) -> str:
    side = "behind" if row["difference"] < 0 else "ahead of"
    return f"{name} is {abs(100 * row['difference']):.1f} points {side} {over} {_interval(row)}"


def _interval(row: Row) -> str:
    unit = counted(row["n_paired"], "problem")
    if row["n_groups"]:
        unit += f" in {row['n_groups']:,} groups"
    if row["test"] == "unpaired":
        unit += ", unpaired"
    if (row["compared_at"] or row["max_attempts"]) < row["max_attempts"]:
        unit += f", at {row['compared_at']} of its {row['max_attempts']} attempts"
    return f"(95% interval {_points(row['difference_low'])} to {_points(row['difference_high'])}, {unit})"


def _gets(share: float, is_scored: bool) -> str:
    return f"has a mean score of {share:.1%}" if is_scored else f"gets {share:.1%} right"


def _cost_of(unit: str) -> str:
    return "At your prices, 1,000 problems cost" if unit == "money" else "A problem costs"


def _amount(value: float, unit: str) -> str:
    """Of one problem, except that money is for a thousand."""
    if unit == "money":
        return money(1000 * value)
    return f"{value:,.0f} tokens" if unit == "tokens" else f"{value:,.1f} {unit}"


def money(amount: float) -> str:
    """With cents, or else three digits that say something."""
    return f"{amount:,.{2 - floor(log10(amount)) if 0 < amount < 1 else 2}f}"
