"""Random work, cut short by kills, against a plain model of what was entered."""

import random
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from erlens.core.analysis.regions import Region
from erlens.core.bin import bin_contents, empty_bin
from erlens.core.cases.case import case_of, change_details
from erlens.core.cases.details import stored_details
from erlens.core.cases.grouping import assign
from erlens.core.cases.removal import remove_slide
from erlens.core.store.corrections import edit_regions
from erlens.core.store.slides import add_slide, add_upload, all_records, content_id
from erlens.core.undo import open_to_undo, undo
from erlens.core.workspace import Workspace
from tests.cases.support import pictures
from tests.durability.kills import killed_at
from tests.durability.test_history import traces

NAMES = ("ann", "bea", "cat")


def seen():
    """All that was entered, as a fresh process would find it. Blanks are left out."""
    workspace, state = Workspace(), {}
    details = {name: stored_details(workspace, f"patient {name}") for name in NAMES}
    slides = map(content_id, workspace.root.with_name("slides").iterdir())
    details |= {slide: stored_details(workspace, f"slide {slide}") for slide in slides}
    for record in all_records(workspace):
        assert Path(record.path).exists()
        state["slide", record.id] = True
        state["patient", record.id] = record.patient
        state["regions", record.id] = tuple(record.regions)
        details[record.patient or record.id] = case_of(workspace, record).details
    for case, kept in details.items():
        state["age", case] = kept and kept.age
        state["notes", case] = kept and frozenset(kept.notes.split())
    return filled(state)


def filled(state):
    return {key: value for key, value in state.items() if value}


def cases(state):
    slides = [slide for kind, slide in state if kind == "slide"]
    return {slide: state.get(("patient", slide), slide) for slide in slides}


def grouped(state, patients):
    """None where two ages would meet in one case."""
    before = cases(state)
    after = before | {slide: name or slide for slide, name in patients.items()}
    new = {key: value for key, value in state.items() if key[0] not in ("age", "notes")}
    for (kind, case), value in state.items():
        if kind in ("age", "notes"):
            targets = {after[slide] for slide in before if before[slide] == case}
            key = kind, targets.pop() if len(targets) == 1 else case
            if kind == "age" and new.get(key, value) != value:
                return None
            new[key] = value if kind == "age" else new.get(key, frozenset()) | value
    return filled(new | {("patient", slide): name for slide, name in patients.items()})


def removed(state, slide):
    case = cases(state)[slide]
    gone = {slide, case} if Counter(cases(state).values())[case] == 1 else {slide}
    return {key: value for key, value in state.items() if key[1] not in gone}


def undone(state, before, after):
    """None where that would overwrite something newer."""
    keys = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    if any(state.get(key) not in (after.get(key), before.get(key)) for key in keys):
        return None
    new = state | {key: before.get(key) for key in keys}
    for slide in cases(before).keys() - cases(after).keys():
        case, now = cases(before)[slide], cases(state)
        others = {now[other] for other, its in cases(after).items() if its == case and other in now}
        if others and case not in others:
            new["patient", slide] = ""
    return filled(new)


def next_step(rng, workspace, state, made, token):
    """Its kind, the work, and the state that must follow."""
    slides, possible = sorted(cases(state)), open_to_undo(workspace.history.changes())
    kinds = ["age", "notes", "notes", "region", "group", "group", "swap", "remove"] * bool(slides)
    kind = rng.choice(kinds + ["undo"] * 3 * bool(possible))
    if kind == "undo":
        number = rng.choice(possible[: rng.choice([1, 4, 100])]).number
        return kind, partial(undo, workspace, number), undone(state, *made[number])
    case = cases(state)[slide := rng.choice(slides)]
    if kind == "age":
        age = rng.choice([None, 50, 60])
        work, changes = partial(change_details, workspace, slide, age=age), {("age", case): age}
    elif kind == "notes":
        work = partial(change_details, workspace, slide, notes=f"note-{token}")
        changes = {("notes", case): frozenset([f"note-{token}"])}
    elif kind == "region":
        region = Region(kind="tumour", points=((0, 0), (token, 0), (token, 9)))
        work = partial(edit_regions, workspace, slide, [region])
        changes = {("regions", slide): (*state.get(("regions", slide), ()), region)}
    elif kind == "remove":
        return kind, partial(remove_slide, workspace, slide), removed(state, slide)
    else:
        swap = dict(zip(pair := rng.sample(NAMES, 2), pair[::-1], strict=True))
        patients = {s: swap[case] for s, case in cases(state).items() if case in swap}
        if kind == "group":
            chosen = rng.sample(slides, min(len(slides), rng.randint(1, 3)))
            patients = {slide: rng.choice([*NAMES, ""]) for slide in chosen}
        return kind, partial(assign, workspace, patients), grouped(state, patients)
    return kind, work, filled(state | changes)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_nothing_entered_is_lost_or_swapped(workspace, tmp_path, seed):
    *own, first, second = pictures(tmp_path / "slides", *(f"{n}.png" for n in range(6)))
    for path in own:
        add_slide(workspace, path)
    for path in (first, second):
        add_upload(workspace, path.name, path.read_bytes())
    rng, state, made, outcomes = random.Random(seed), seen(), {}, Counter()
    for token in range(1, 101):
        kind, work, expected = next_step(rng, workspace, state, made, token)
        outcome = killed_at(rng.randint(1, 40) if rng.random() < 0.4 else 0, work)
        if outcome == "killed":
            # The recovery may be cut short too.
            killed_at(rng.randint(1, 6), Workspace)
        now, outcomes[outcome] = seen(), outcomes[outcome] + 1
        allowed = {"done": [expected], "refused": [state], "killed": [state, expected]}[outcome]
        assert now in allowed, (token, kind, outcome)
        assert outcome != "refused" or kind == "undo" or expected is None, (token, kind)
        if (latest := workspace.history.changes(most=1)) and latest[0].number not in made:
            made[latest[0].number] = state, now
        else:
            assert now == state, "A change is missing from the history"
        state = now
    assert min(outcomes["done"], outcomes["killed"]) >= 10


def test_a_kill_at_any_step_of_a_swap_or_a_removal_leaves_it_whole_or_undone(workspace, tmp_path):
    paths = pictures(tmp_path / "slides", "a.png", "b.png")
    a, b = (add_upload(workspace, path.name, path.read_bytes()).id for path in paths)
    assign(workspace, {a: "ann", b: "bea"})
    change_details(workspace, a, age=50, notes="first")
    change_details(workspace, b, age=60, notes="second")
    swap = {a: "bea", b: "ann"}
    for work, model in (
        (partial(assign, workspace, swap), partial(grouped, patients=swap)),
        (partial(remove_slide, workspace, a), partial(removed, slide=a)),
    ):
        before = seen()
        for step in count(1):
            killed_at(step, work)
            if (now := seen()) != before:
                break
        assert (now, step > 10) == (model(before), True)
    empty_bin(workspace, bin_contents(workspace))
    assert [path.name for path in workspace.uploads.glob("*/*")] == ["b.png"]
    assert traces(workspace, "first", "a.png") == []
