import pandas as pd
import pytest

import erlens


def trial():
    return erlens.cohort("GBSG2")


def train(**changes):
    options = {"inputs": "features", "labels": "audit.csv", "target": "emt"}
    return erlens.train("m", **options | changes)


MISTAKES = {
    "age takes a number, not 'sixty'": lambda: erlens.risk(age="sixty", stage=2),
    "stage takes text or a whole number, not 2.5": lambda: erlens.risk(age=60, stage=2.5),
    "not True": lambda: erlens.risk(age=60, stage=True),
    "age in years": lambda: erlens.risk(age=float("nan"), stage=2),
    "missing a required argument: 'age'": lambda: erlens.risk(stage=2),
    "Give the stage, or else the size": lambda: erlens.risk(age=60),
    "It takes: age, stage": lambda: erlens.risk(age=60, stage=2, colour="red"),
    "'maybe' is not a status": lambda: erlens.risk(age=60, stage=2, her2="maybe"),
    "on age and stage is for 'x'": lambda: erlens.risk(age=60, stage=2, endpoint="X"),
    "no cohort 'nobody'": lambda: erlens.cohort("nobody"),
    "name takes text, not None": lambda: erlens.cohort(None),
    "It has: rfs": lambda: trial().km("survival"),
    "Name it with by=...": lambda: trial().km("rfs", split="median"),
    "limit takes a number": lambda: trial().km("rfs", limit="five years"),
    "filters takes text": lambda: trial().where(trial().table["age"] > 50),
    "at least one variable": lambda: trial().cox("rfs", [], add="age"),
    "a covariate already": lambda: trial().cox("rfs", "age", add="Age"),
    "no column 'stage'": lambda: trial().fit_risk("m", "rfs"),
    "at least one file": lambda: erlens.import_cohort("audit.csv"),
    "absent.csv cannot be read": lambda: erlens.import_cohort("c", "absent.csv"),
    "the home of no user": lambda: erlens.import_cohort("c", "~no-such-user/a.csv"),
    "files takes a path, not a DataFrame": lambda: erlens.import_cohort("c", pd.DataFrame()),
    "her2 takes 'ish' or 'ihc'": lambda: erlens.import_cohort("c", "audit.csv", her2="fish"),
    "columns takes a dict": lambda: erlens.import_cohort("c", "audit.csv", columns="age=Age"),
    "Name another file with left_out=...": lambda: erlens.import_cohort(
        "c", "audit.csv", left_out="~/audit.csv"
    ),
    "and the disk": lambda: erlens.import_cohort("c", "audit.csv", left_out="counts.csv/a.csv"),
    "Name another file with out=...": lambda: erlens.signatures("counts.csv", out="~/counts.csv"),
    "absent.gmt cannot be read": lambda: erlens.signatures("counts.csv", gene_sets="absent.gmt"),
    "scale takes 'counts' or": lambda: erlens.signatures("counts.csv", scale="tpm"),
    "no score 'x'": lambda: erlens.signatures("counts.csv", only="emt").figure("x"),
    "task takes 'mes_epi' or": lambda: train(task="tumour"),
    "no setting 'colour'": lambda: train(settings={"colour": 1}),
    "'tiles' is not valid": lambda: train(settings={"tiles": "many"}),
    "progress takes a function": lambda: train(progress=True),
    "A preset chooses": lambda: train(preset="practice"),
    "Give one with labels=... or cohort=...": lambda: train(labels=None),
    "without where()": lambda: train(labels=None, cohort=trial().where("age>50")),
    "absent": lambda: train(inputs="absent"),
    "no model 'm'": lambda: erlens.validate("m", target="emt"),
    "tiles takes a whole number from 0": lambda: erlens.validate("m", target="emt", tiles=-1),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_explained_in_pythons_terms(files, words):
    with pytest.raises(erlens.UserError) as raised:
        MISTAKES[words]()
    assert words in str(raised.value)
    assert " --" not in str(raised.value)


def test_a_question_names_the_answer_to_give(files):
    table = pd.read_csv("audit.csv").rename(columns={"pfs_months": "PFS time"})
    table.to_csv("unclear.csv", index=False)
    with pytest.raises(erlens.UserError, match=r"answers=\{'PFS time': \.\.\.\}"):
        erlens.import_cohort("c", "unclear.csv")
    cohort = erlens.import_cohort("c", "unclear.csv", answers={"PFS time": "months"})
    assert cohort.table["pfs_months"].tolist() == table["PFS time"].tolist()
