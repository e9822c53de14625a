import json
import shutil
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from erlens.commands.root import run
from erlens.core import jobs
from erlens.core.analysis.regions import Region
from erlens.core.cases.case import change_details
from erlens.core.cases.pooling import case_risk, pooled_scores
from erlens.core.cases.worklist import entries_of
from erlens.core.cohorts.cohort import save_cohort
from erlens.core.cohorts.library import open_cohort
from erlens.core.model_library.deletion import plan_deletion, plan_risk_deletion
from erlens.core.store.analyses import stored_analysis, stored_or_analysed
from erlens.core.store.corrections import edit_regions, set_thresholds
from erlens.core.store.models import activate, active_models, add_model, find_model, own_models
from erlens.core.store.slides import add_slide, load_record, result_files
from erlens.core.survival.risk_library import add_risk_model, own_risk_models
from erlens.core.training.runs import all_runs
from erlens.models.errors import UserError
from erlens.models.registry import Encoder, Model
from tests.cases.support import analysed, analysed_case, case
from tests.cohorts.support import imported
from tests.models.support import add_head

BOX = Region(kind="tumour", points=((0, 0), (1500, 0), (1500, 1500), (0, 1500)))


def delete(workspace, name):
    plan_deletion(workspace, name).carry_out(workspace)


def copy(workspace, original, name, **changes):
    model = find_model(workspace, original)
    add_model(
        workspace, replace(model, card=model.card.model_copy(update={"name": name}), **changes)
    )


def scores(workspace, record):
    return {kept.source.model: kept.value for kept in load_record(workspace, record.id).scores}


def mentions(workspace, name):
    """The files outside the bin that still name it."""
    files = [p for p in workspace.root.rglob("*") if not {"cache", "history"} & set(p.parts)]
    files = [p for p in files if p.is_file()]
    held = {p: np.load(p).get("about", np.zeros(0)).tobytes() for p in files if p.suffix == ".npz"}
    return [p for p in files if name.encode() in held.get(p, p.read_bytes()) + p.name.encode()]


def test_its_scores_leave_slides_cases_cohorts_and_runs(trained, region, capsys):
    for name in ("run-eeres", "run-emt"):
        activate(trained, name)
    edit_regions(trained, region.id, add=[BOX])
    analysed_case(trained, "P1", Path(region.path))
    change_details(
        trained,
        region.id,
        age=60,
        stage=2,
        er="positive",
        her2="negative",
        risk_model="run-eeres-risk",
        notes="Mine",
    )
    before = scores(trained, region)
    save_cohort(trained, imported("patient,age,os_months,os_status\nP1,50,3,1\nP2,60,4,0\n"))
    assert set(open_cohort(trained, "test").about.scores) == before.keys() > {"run-eeres"}
    assert "run-eeres (held out)" in open_cohort(trained, "ours").variables

    assert run(["model", "delete", "run-eeres"]) == 2
    said = capsys.readouterr().err
    assert all(words in said for words in ("1 slide,", "'ours'", "'run-eeres-risk'", "--yes"))
    assert scores(trained, region) == before
    assert run(["model", "delete", "run-eeres", "--yes"]) == 0

    del before["run-eeres"]
    assert (scores(trained, region), mentions(trained, "run-eeres")) == (before, [])
    own = case(trained, region)
    (entry,) = entries_of(trained, own.slides)
    assert (entry.state, entry.record.regions, own.details.notes) == ("scored", [BOX], "Mine")
    assert case_risk(trained, own, pooled_scores([entry])).model == "tcga-pfs"
    assert list(open_cohort(trained, "ours").about.scores) == ["run-emt (held out)"]
    edit_regions(trained, region.id, remove=[BOX])
    assert open_cohort(trained, "test").about.scores.keys() == before.keys()
    delete(trained, "run-emt")
    assert (all_runs(trained), list(trained.models.rglob("*.safetensors"))) == ([], [])


def test_the_next_model_takes_its_layer_and_is_not_run_again(workspace, practice):
    for seed, name in enumerate(("ki67", "grade")):
        add_head(workspace, name, "starter", seed, task="other", target=name)
        activate(workspace, name)
    record = analysed(workspace, practice)
    maps = stored_analysis(workspace, record, active_models(workspace, True)).maps
    # The result is not among the record's while the threshold differs.
    set_thresholds(workspace, record.id, tissue_threshold=1.2)
    delete(workspace, "ki67")
    set_thresholds(workspace, record.id, tissue_threshold=1.0)
    record = load_record(workspace, record.id)
    after = stored_analysis(workspace, record, active_models(workspace, True)).maps
    assert list(after.logits) == ["tumour", "mes_epi", "er_activity", "other"]
    np.testing.assert_array_equal(after.logits["other"], maps.logits["other_grade"])
    assert "ki67" not in scores(workspace, record)
    delete(workspace, "grade")
    (carried,) = load_record(workspace, record.id).results.values()
    edit_regions(workspace, record.id)
    assert list(load_record(workspace, record.id).results.values()) == [carried]


def test_its_finished_validations_go(trained):
    for name in ("run-emt", "run-eeres"):
        insert = "INSERT INTO jobs (key, state, result) VALUES (?, 'done', ?)"
        jobs._sql(trained, insert, f"test of {name}", json.dumps({"model": name}))
    delete(trained, "run-emt")
    assert list(jobs.find_all(trained, "test")) == ["test of run-eeres"]


def test_a_tumour_model_takes_the_scores_that_it_decided(workspace, region):
    before = scores(workspace, region)
    tumour = find_model(workspace, "starter-tumour")
    copy(workspace, "starter-tumour", "mine", head=replace(tumour.head, bias=50))
    activate(workspace, "mine")
    assert scores(workspace, analysed(workspace, Path(region.path))) != before
    delete(workspace, "mine")
    assert (scores(workspace, region), len(result_files(workspace, region.id))) == (before, 1)


def test_the_same_weights_under_another_name_keep_their_scores_and_risk(trained, region):
    copy(trained, "run-eeres", "twin")
    activate(trained, "twin")
    activate(trained, "run-eeres", beside=True)
    value = scores(trained, analysed(trained, Path(region.path)))["run-eeres"]
    assert plan_deletion(trained, "run-eeres").risk_models == []
    delete(trained, "run-eeres")
    assert scores(trained, region)["twin"] == value
    assert own_risk_models(trained)["run-eeres-risk"].activity.source.model == "twin"
    delete(trained, "twin")
    assert own_risk_models(trained) == {}


def test_an_analysis_under_way_does_not_bring_the_scores_back(workspace, practice):
    add_head(workspace, "mine", "starter")
    activate(workspace, "mine")
    record, deletion = add_slide(workspace, practice), plan_deletion(workspace, "mine")
    models = active_models(workspace, True)
    stored_or_analysed(workspace, record, models, lambda *_: deletion.carry_out(workspace))
    assert list(scores(workspace, record)) == ["practice-mes-epi"]


def test_only_what_was_agreed_to_goes(trained):
    first, risk = plan_deletion(trained, "run-eeres"), own_risk_models(trained)["run-eeres-risk"]
    add_risk_model(trained, risk.model_copy(update={"name": "later"}))
    with pytest.raises(UserError, match="changed meanwhile"):
        first.carry_out(trained)
    assert run(["model", "delete", "later", "--yes"]) == 2
    assert run(["model", "delete", "later", "--risk", "--yes"]) == 0
    first.carry_out(trained)
    first.carry_out(trained)
    add_head(trained, "run-eeres", "starter")
    with pytest.raises(UserError, match="changed meanwhile"):
        first.carry_out(trained)
    assert plan_deletion(trained, "run-eeres").consequences == []
    for plan, name in ((plan_deletion, "starter-tumour"), (plan_risk_deletion, "tcga-pfs")):
        with pytest.raises(UserError, match="comes with ERLens"):
            plan(trained, name)


def test_an_own_encoder_goes_with_its_last_model_and_a_published_one_stays(hub, workspace):
    hub.add_kaiko()
    published = add_head(workspace, "published").encoder
    own = Encoder(published.spec.model_copy(update={"source": None}), published.tensors)
    card = find_model(workspace, "published").card.model_copy(update={"encoder": own.spec})
    for name in ("a", "b"):
        head = find_model(workspace, "published").head
        add_model(workspace, Model(card.model_copy(update={"name": name}), own, head))
    file = find_model(workspace, "a").encoder.weights
    kept = []
    for name in ("published", "a", "b"):
        delete(workspace, name)
        kept.append((published.weights.exists(), file.exists()))
    assert kept == [(True, True), (True, True), (True, False)]


class Killed(BaseException):
    pass


def test_a_second_delete_finishes_one_that_stopped_at_any_step(trained, region, monkeypatch):
    delete(trained, "run-emt")
    activate(trained, "run-eeres")
    analysed(trained, Path(region.path))
    change_details(trained, region.id, risk_model="run-eeres-risk")
    left = 0

    def stopping(change):
        def call(path, *arguments, **named):
            nonlocal left
            if path.exists() and path.suffix != ".lock" and path.name != ".lock":
                left -= 1
                if left == 0:
                    raise Killed
            return change(path, *arguments, **named)

        return call

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, stopping(getattr(Path, name)))
    shutil.copytree(trained.root, saved := trained.root.with_name("saved"), symlinks=True)
    for step in count(1):
        shutil.rmtree(trained.root)
        shutil.copytree(saved, trained.root, symlinks=True)
        left = step
        with suppress(Killed):
            delete(trained, "run-eeres")
            break
        assert entries_of(trained, [load_record(trained, region.id)])[0].result
        run(["model", "delete", "run-eeres", "--yes"])
        assert (mentions(trained, "run-eeres"), own_models(trained)) == ([], {}), step
        assert list(trained.models.rglob("*.safetensors")) == [], step
    assert step > 10
