import json
import shutil
from pathlib import Path

import pytest

from erlens.commands.root import run
from erlens.core import jobs
from erlens.core.analysis.regions import Region
from erlens.core.bin import bin_contents, empty_bin
from erlens.core.cases.case import change_details
from erlens.core.cases.grouping import assign
from erlens.core.cases.removal import copies_of, remove_copy, remove_slide
from erlens.core.cases.worklist import copies_among, entries_of, worklist
from erlens.core.cohorts.cohort import delete_cohort, stored_cohort, stored_names
from erlens.core.model_library.deletion import plan_deletion
from erlens.core.store.analyses import stored_or_analysed
from erlens.core.store.background import PREFIX, analyse_in_background, job_key
from erlens.core.store.corrections import edit_regions, set_mpp
from erlens.core.store.models import active_models, own_models
from erlens.core.store.slides import add_slide, add_upload, all_records, find_record, load_record
from erlens.core.store.thumbnails import thumbnail
from erlens.core.survival.risk_library import own_risk_models
from erlens.core.training.runs import Request, all_runs, begin, delete_run
from erlens.core.undo import undo
from erlens.models.errors import UserError
from tests.cases.support import analysed, analysed_case, case, pictures
from tests.test_jobs import finished

BOX = Region(kind="exclude", points=((0, 0), (1500, 0), (1500, 1500), (0, 1500)))


def latest(workspace):
    return workspace.history.changes()[0].number


def traces(workspace, *texts):
    # The cache is a link, and is not followed unless it is named.
    files = {*workspace.root.rglob("*"), *workspace.thumbnails.glob("*"), *workspace.bags.glob("*")}
    held = {p: bytes(p.relative_to(workspace.root)) + p.read_bytes() for p in files if p.is_file()}
    return [path for path in held if any(text.encode() in held[path] for text in texts)]


@pytest.fixture
def two(workspace, tmp_path):
    return [add_slide(workspace, path) for path in pictures(tmp_path / "slides", "a.png", "b.png")]


def test_ungrouping_and_regrouping_keeps_the_details(workspace, two):
    assign(workspace, {record.id: "Ann" for record in two})
    change_details(workspace, two[0].id, age=61, stage=2, er="negative", notes="Mine")
    details = case(workspace, two[0]).details
    assign(workspace, {record.id: "" for record in two})
    assert case(workspace, two[0]).details.notes == ""
    assert bin_contents(workspace).others == ["Details of patients who have no slide: 1."]
    assign(workspace, {record.id: "ann" for record in two})
    assert case(workspace, two[1]).details == details


def test_an_undo_rescores_and_spares_later_work(workspace, practice):
    record = analysed(workspace, practice)
    edit_regions(workspace, record.id, [BOX])
    drawn, edited = latest(workspace), load_record(workspace, record.id).scores
    assign(workspace, {record.id: "Ann"})
    undo(workspace, drawn)
    after = load_record(workspace, record.id)
    assert (after.regions, after.patient, after.scores) == ([], "Ann", record.scores)
    undo(workspace, latest(workspace))
    assert load_record(workspace, record.id).scores == edited != record.scores


def test_an_undo_waits_for_a_later_change_even_one_to_equal_details(workspace, two):
    a, b = (record.id for record in two)
    assign(workspace, {a: "Ann", b: "Bea"})
    change_details(workspace, b, stage=2)
    change_details(workspace, a, stage=2)
    edit = latest(workspace)
    assign(workspace, {a: "Bea", b: "Ann"})
    with pytest.raises(UserError, match="Undo the later change first"):
        undo(workspace, edit)
    undo(workspace, latest(workspace))
    undo(workspace, edit)
    assert [case(workspace, record).details.stage for record in two] == [None, 2]


def test_a_removed_upload_returns_whole_with_no_new_analysis(workspace, practice, erlens):
    record = add_upload(workspace, "mine.tiff", practice.read_bytes())
    analysed_case(workspace, "Ann", Path(record.path))
    edit_regions(workspace, record.id, [BOX])
    change_details(workspace, record.id, age=61, notes="Mine")
    before = case(workspace, record)
    remove_slide(workspace, record.id)
    assert (all_records(workspace), list(workspace.uploads.glob("*/*"))) == ([], [])
    (removal,) = erlens("bin")["changes"]
    assert (removal["action"], removal["subject"]) == ("Removed the slide", "mine.tiff")
    erlens("undo", removal["number"])
    assert case(workspace, record) == before
    assert entries_of(workspace, before.slides)[0].state == "scored"
    assert erlens("bin")["changes"] == []
    assert erlens("history")["changes"][0]["action"] == "Undone: Removed the slide"
    assert "cannot be undone again" in erlens("undo", removal["number"], fails=True)


def test_a_slide_does_not_return_without_its_details(workspace, two):
    assign(workspace, {record.id: "Ann" for record in two})
    change_details(workspace, two[0].id, notes="Mine")
    for record in two:
        remove_slide(workspace, record.id)
    second, first = (change.number for change in bin_contents(workspace).removals)
    with pytest.raises(UserError, match="with b.png. Restore that first"):
        undo(workspace, first)
    # Opening it again meanwhile does not stand in the way.
    add_slide(workspace, Path(two[1].path))
    undo(workspace, second)
    undo(workspace, first)
    restored = case(workspace, two[0])
    assert (len(restored.slides), restored.details.notes) == (2, "Mine")


def test_a_restored_slide_does_not_join_whoever_has_its_old_name(workspace, tmp_path):
    paths = pictures(tmp_path / "slides", "a.png", "b.png", "c.png")
    a, b, c = (add_slide(workspace, path) for path in paths)
    assign(workspace, {a.id: "Ann", b.id: "Ann", c.id: "Bea"})
    remove_slide(workspace, a.id)
    removal = latest(workspace)
    assign(workspace, {b.id: "Bea", c.id: "Ann"})
    assert "returns ungrouped" in undo(workspace, removal).title
    assert case(workspace, a).patient == ""


def test_a_restore_overwrites_no_newer_details(workspace, two):
    a, b = (record.id for record in two)
    assign(workspace, {a: "Ann"})
    change_details(workspace, a, notes="First")
    remove_slide(workspace, a)
    removal = latest(workspace)
    assign(workspace, {b: "Ann"})
    change_details(workspace, b, notes="Second")
    with pytest.raises(UserError, match="would overwrite newer work"):
        undo(workspace, removal)
    assign(workspace, {b: "Bea"})
    undo(workspace, removal)
    assert [case(workspace, record).details.notes for record in two] == ["First", "Second"]


def test_cohorts_models_and_runs_return_from_the_bin(trained):
    def everything():
        cohort = stored_cohort(trained, "ours")
        digests = {name: model.digest for name, model in own_models(trained).items()}
        parts = (cohort.about, cohort.patients.to_csv(), all_runs(trained))
        return (*parts, digests, own_risk_models(trained))

    before = everything()
    plan_deletion(trained, "run-eeres").carry_out(trained)
    delete_run(trained, "run")
    plan_deletion(trained, "run-emt").carry_out(trained)
    delete_cohort(trained, "ours")
    assert (stored_names(trained), own_models(trained), all_runs(trained)) == ([], {}, [])
    for change in bin_contents(trained).removals:
        undo(trained, change.number)
    assert everything() == before


def test_emptying_the_bin_leaves_nothing(workspace, practice, mes_practice, workers, erlens):
    gone = add_upload(workspace, "Müller-Smith.tiff", practice.read_bytes())
    kept = analysed(workspace, mes_practice)
    analyse_in_background(workspace, [gone.path], "slides")
    assert finished(workspace, job_key(gone.path)).state == "done"
    thumbnail(workspace, Path(gone.path), gone.stamp)
    workspace.bags.mkdir(exist_ok=True)
    (workspace.bags / f"{gone.id}-0.npz").touch()
    insert = "INSERT INTO jobs (key, state, arguments) VALUES ('grouping', 'done', ?)"
    jobs._sql(workspace, insert, json.dumps({gone.path: "Jones"}))
    assign(workspace, {gone.id: "Jones", kept.id: "Other"})
    change_details(workspace, gone.id, notes="Private remark")
    change_details(workspace, kept.id, notes="Stays")
    words = ("Smith", "Jones", "Private remark", gone.id)
    remove_slide(workspace, gone.id)
    assert jobs.find_all(workspace, PREFIX) == {}
    assert "Nothing was deleted" in erlens("bin", "--empty", fails=True)
    assert traces(workspace, *words)

    erlens("bin", "--empty", "--yes")
    assert (traces(workspace, *words), list(workspace.thumbnails.glob("*"))) == ([], [])
    own = case(workspace, kept)
    assert (own.details.notes, entries_of(workspace, own.slides)[0].state) == ("Stays", "scored")


def test_an_uploaded_table_stays_only_while_a_run_names_it(workspace):
    used, _ = (workspace.keep_upload("labels.csv", content) for content in (b"a", b"b"))
    begin(workspace, Request(name="mine", labels=str(used)))
    empty_bin(workspace, bin_contents(workspace))
    assert list(workspace.uploads.glob("*/*")) == [used]


def test_only_the_bin_that_was_shown_is_emptied(workspace, two):
    remove_slide(workspace, two[0].id)
    shown, stale = bin_contents(workspace), latest(workspace)
    remove_slide(workspace, two[1].id)
    with pytest.raises(UserError, match="changed meanwhile"):
        empty_bin(workspace, shown)
    empty_bin(workspace, bin_contents(workspace))
    change_details(workspace, add_slide(workspace, Path(two[0].path)).id, age=50)
    with pytest.raises(UserError, match="not in the history"):
        undo(workspace, stale)


@pytest.mark.parametrize("at", [0, 1])
def test_an_analysis_under_way_writes_nothing_back(workspace, practice, at):
    record = add_slide(workspace, practice)

    def remove(fraction, message):
        if fraction >= at:
            remove_slide(workspace, record.id)

    with pytest.raises(UserError, match="removed during its analysis"):
        stored_or_analysed(workspace, record, active_models(workspace, True), remove)
    assert [*workspace.slides.glob("*"), *workspace.stages.glob("*")] == []


def test_a_waiting_analysis_does_not_bring_a_slide_back(workspace, folder, workers):
    first, second = (str(folder / name) for name in ("a.tiff", "b.tiff"))
    record = add_slide(workspace, Path(first))
    analyse_in_background(workspace, [first, second], "batch")
    remove_slide(workspace, record.id)
    assert finished(workspace, job_key(second)).state == "done"
    assert find_record(workspace, record.id) is None


@pytest.mark.parametrize("uploaded", [False, True])
def test_removing_a_copy_leaves_the_work_with_the_original(workspace, two, uploaded):
    original = Path(two[0].path)
    change_details(workspace, two[0].id, age=61)
    edit_regions(workspace, two[0].id, [BOX])
    if uploaded:
        copy = add_upload(workspace, "copy.png", original.read_bytes())
    else:
        copy = add_slide(workspace, Path(shutil.copy(original, original.with_name("copy.png"))))
        same = copies_among(worklist(workspace, sorted(original.parent.iterdir())))
        assert [[p.name for p in paths] for paths in same.values()] == [["copy.png"], ["a.png"], []]
    assert copies_of(copy) == [original]
    remove_copy(workspace, copy.id, Path(copy.path))
    own = case(workspace, copy)
    assert (own.slides[0].name, own.slides[0].regions, own.details.age) == ("a.png", [BOX], 61)
    assert Path(copy.path).exists() != uploaded


def test_an_overwritten_slide_is_not_pooled_once_its_successor_moves(workspace, folder):
    path = folder / "TCGA-AA-0001-01Z.tiff"
    for source in ("a.tiff", "b.tiff"):
        shutil.copyfile(folder / source, path)
        record = analysed(workspace, path)
    (folder / "done").mkdir()
    add_slide(workspace, path.rename(folder / "done" / path.name))
    assert [slide.id for slide in case(workspace, record).slides] == [record.id]
    # The first is the patient's again only if its own file is opened.
    assert len(case(workspace, add_slide(workspace, folder / "a.tiff")).slides) == 2


def test_a_failure_ends_with_the_file_that_caused_it(workspace, tmp_path, practice, workers):
    (path := tmp_path / "cut.tiff").write_bytes(b"Not a slide")
    analyse_in_background(workspace, [str(path)], "batch")
    finished(workspace, job_key(path))
    assert worklist(workspace, [path])[0].state == "failed"
    shutil.copyfile(practice, path)
    assert worklist(workspace, [path])[0].state == "new"


def test_a_mistyped_scale_is_marked_and_can_be_reset(workspace, folder, tmp_path):
    def row():
        assert run(["case", "scores", str(folder), "--out", str(tmp_path / "out.csv")]) == 0
        names, values, _ = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
        return dict(zip(names.split(","), values.split(","), strict=True))

    record, before = analysed(workspace, folder / "a.tiff"), row()
    set_mpp(workspace, record.id, 0.6)
    analysed(workspace, folder / "a.tiff")
    assert (before["mpp_supplied"], row()["mpp_supplied"]) == ("False", "True")
    set_mpp(workspace, record.id, None)
    assert row() == before


def test_a_grouping_table_gives_the_receptors(workspace, two, tmp_path, erlens):
    (table := tmp_path / "table.csv").write_text(
        "slide;patient;Age;Stage;ER (%);HER2 IHC;HER2 FISH\n"
        "a.png;Ann;45;II;0%;2+;not amplified\nb.png;Bea;60;I;90%;2+;\n"
    )
    notes = erlens("case", "group", tmp_path / "slides", table)["notes"]
    ann, bea = (case(workspace, record).details for record in two)
    assert (ann.age, ann.stage, ann.er, ann.her2) == (45, 2, "negative", "negative")
    assert (bea.er, bea.her2) == ("positive", None)
    assert "HER2 is equivocal for Bea: not used." in notes
    erlens("undo", latest(workspace))
    assert [(r.patient, case(workspace, r).details.age) for r in all_records(workspace)] == [
        ("", None)
    ] * 2
