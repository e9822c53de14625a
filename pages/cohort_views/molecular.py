"""The papers' molecular analyses."""

import re

import pandas as pd
import streamlit as st

from erlens.core import jobs
from erlens.core.cohorts.characteristics import characteristics, paired_p
from erlens.core.cohorts.classes import EPI, INTERMEDIATE, MES
from erlens.core.cohorts.selection import Sample, groups_of
from erlens.core.cohorts.vocabulary import names_response
from erlens.core.molecular.enrichment import gsea_job, mes_against_epi
from erlens.core.reports import molecular_figures as figures
from erlens.core.reports.wording import p_phrase, with_limits
from erlens.core.survival.kaplan_meier import Estimate
from erlens.pages.cohort_views import expression, response
from erlens.pages.cohort_views.scatter import show_scatter
from erlens.pages.widgets import job_panel
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.downloads import csv_button, show_figure, show_left_out
from erlens.pages.widgets.remembered import choose_many, choose_one, choose_pill
from erlens.pages.widgets.text import literal, show_notes


def show(selection: Selection) -> None:
    cohort = selection.cohort
    has = set(cohort.variables)
    offered = {
        "ESR1 against EERES": ({"esr1", "eeres"} <= has, _esr1),
        "EMT distribution": ("emt" in has, _distribution),
        "Score by response": (bool({"emt", "eeres"} & has), _by_response),
        "Paired samples": (bool({"emt", "eeres"} & has), _paired),
        "Pathways, Mes against Epi": (
            "emt_class" in has and bool(cohort.about.expression),
            _pathways,
        ),
        "Clinical baseline": ("emt_class" in has, _baseline),
        "Add expression": (True, expression.show),
        "Slide's call by response": (any(map(names_response, has)), response.show),
    }
    views = {name: view for name, (possible, view) in offered.items() if possible}
    chosen = next(iter(views))
    if len(views) > 1:
        key = selection.key("analysis")
        chosen = (
            choose_pill("Analysis", list(views), str, key, True, label_visibility="collapsed")
            or chosen
        )
    views[chosen](selection)
    show_notes(cohort.about.expression_notes)


def _esr1(selection: Selection) -> None:
    colour = "receptor_group" if "receptor_group" in selection.cohort.variables else None
    show_scatter(selection, "esr1", "eeres", colour)


def _distribution(selection: Selection) -> None:
    sample = selection.sample().having("emt")
    parts, cuts = {"All patients": sample.rows["emt"]}, []
    if "emt_class" in sample.rows:
        classes, everyone = sample.rows["emt_class"], selection.cohort.patients
        parts["ER-positive"] = sample.rows["emt"][classes.notna()]
        cuts = (
            everyone["emt"][everyone["emt_class"] == INTERMEDIATE]
            .agg(["min", "max"])
            .dropna()
            .tolist()
        )
        counts = ", ".join(
            f"{(classes == kind).sum():,} {kind}" for kind in (EPI, INTERMEDIATE, MES)
        )
        st.write(
            f"The dashed lines are the tertiles of the cohort's ER-positive patients: {counts}."
        )
    show_figure(figures.histogram_figure(parts, "EMT score (high is mesenchymal)", cuts), "emt")
    show_left_out(sample, "emt")


def _pick_score(selection: Selection, label: str, preferred: str) -> str | None:
    numbers = selection.cohort.numbers
    default = next((name for name in numbers if re.fullmatch(preferred, name)), None)
    return choose_one(
        label,
        numbers,
        selection.cohort.title,
        selection.key(label),
        default,
        optional=True,
        width=300,
    )


def _by_response(selection: Selection) -> None:
    cohort = selection.cohort
    likely = next(filter(names_response, cohort.variables), None)
    with st.container(horizontal=True):
        score = _pick_score(selection, "Score", "emt")
        group = choose_one(
            "Response column",
            cohort.variables,
            cohort.title,
            selection.key("response"),
            likely,
            optional=True,
            width=300,
        )
    if not (score and group):
        st.info("Choose a score, and the column that records response to treatment.")
        return
    sample = selection.sample().having(score, group)
    groups = groups_of(sample.rows[group])
    (tested,) = characteristics(sample, groups, [score])
    st.write(
        "There is only one group, so there is nothing to test."
        if tested.p is None
        else f"{tested.test} {p_phrase(tested.p)}"
    )
    show_figure(figures.box_figure(sample.rows[score], groups, cohort.title(score)), "by-response")
    show_left_out(sample, "response")


def _paired(selection: Selection) -> None:
    with st.container(horizontal=True):
        before, after = (
            _pick_score(selection, "Before", "emt"),
            _pick_score(selection, "After", r"emt \(.*\)"),
        )
    if not (before and after) or before == after:
        st.info(
            "Choose two columns of one score. Adding expression with a sample sheet gives a "
            "column for each time point."
        )
        return
    sample = selection.sample().having(before, after)
    first, second = sample.rows[before], sample.rows[after]
    st.write(
        f"{len(first):,} pairs, median change {(second - first).median():+.2f}. Wilcoxon "
        f"signed-rank {p_phrase(paired_p(first, second))}."
    )
    titles = (selection.cohort.title(before), selection.cohort.title(after))
    show_figure(figures.paired_figure(first, second, titles), "paired")
    show_left_out(sample, "paired")


def _mes_and_epi(selection: Selection) -> Sample:
    sample = selection.sample()
    return sample.keeping(sample.rows["emt_class"].isin([EPI, MES]), "Not ER-positive Mes or Epi")


def _pathways(selection: Selection) -> None:
    key, arguments = mes_against_epi(_mes_and_epi(selection))
    st.write(
        f"Hallmark GSEA of {len(arguments['first']):,} Mes against "
        f"{len(arguments['second']):,} Epi patients."
    )
    job = job_panel.follow(selection.workspace, key)
    if job and job.state == "done":
        table = pd.DataFrame(job.result)
        show_figure(figures.enrichment_figure(table), "hallmarks")
        csv_button("All hallmarks as CSV", table, "hallmarks")
        st.caption(
            "The groups were defined by EMT genes, so the EMT hallmark is enriched by construction."
        )
    elif not (job and job.active) and st.button("Run", key=selection.key("run"), type="primary"):
        jobs.submit(selection.workspace, key, gsea_job, "long", **arguments)
        st.rerun()


def _baseline(selection: Selection) -> None:
    # scikit-learn is slow to import, and no other view needs it.
    from erlens.core.training.clinical_baseline import FOLDS, out_of_fold, paper_columns
    from erlens.core.training.metrics import auc, with_interval

    cohort, sample = selection.cohort, _mes_and_epi(selection)
    options = [name for name in cohort.variables if not name.startswith("emt")]
    columns = choose_many(
        "Clinical variables",
        options,
        cohort.title,
        selection.key("baseline"),
        paper_columns(cohort),
    )
    truth = (sample.rows["emt_class"] == MES).to_numpy()
    predicted = out_of_fold(sample.rows[columns], truth)
    value, interval = with_interval(auc, sample.rows.index.to_numpy(), truth, predicted)
    st.subheader(literal(f"AUC {with_limits(Estimate(value, *interval))}"), anchor=False)
    st.caption(
        f"Mes against Epi in {len(truth):,} patients, by logistic regression with {FOLDS}-fold "
        "cross-validation. The EMT paper reported 0.69."
    )
    show_figure(figures.roc_figure({"Clinical variables": (truth, predicted)}), "clinical-roc")
    show_left_out(sample, "baseline")
