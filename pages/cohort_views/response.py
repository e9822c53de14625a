"""The calls on a cohort's analysed slides, against its patients' response to endocrine therapy."""

import streamlit as st

from erlens.core.cohorts.response import resistance, slide_calls
from erlens.core.cohorts.vocabulary import names_response
from erlens.core.store.models import library
from erlens.pages.widgets.cohort_picker import Selection
from erlens.pages.widgets.remembered import choose_one
from erlens.pages.widgets.response import show_response


def show(selection: Selection) -> None:
    cohort = selection.cohort
    scored = {source.digest for source in cohort.about.scores.values()}
    models = {
        name: model
        for name, model in library(selection.workspace).items()
        if model.card.task == "mes_epi" and model.card.calibration and model.digest in scored
    }
    if not models:
        st.info(
            "This needs calls. Build or train a Mes/Epi model on the Train page, and analyse this "
            "cohort's slides with it on the Cases page."
        )
        return
    likely = next(filter(names_response, cohort.variables), None)
    with st.container(horizontal=True):
        name = choose_one("Model", list(models), str, selection.key("caller"), width=300)
        key = selection.key("response")
        column = choose_one(
            "Response column", cohort.variables, cohort.title, key, likely, width=300
        )
    resistant = resistance(cohort.patients[column])
    if resistant is None:
        st.info(
            "Choose a column whose values are resistant and sensitive, non-responder and "
            "responder, or yes and no under a heading that says which."
        )
        return
    model = models[name or ""]
    calls = slide_calls(
        selection.workspace, selection.sample(), resistant, model.card, model.digest
    )
    if calls.slides.empty:
        st.info(
            "No ER-positive patient here has both a response and a slide that this model analysed "
            "without having learnt from it. For its own patients, see its run on the Train page."
        )
        return
    show_response(calls, "cohort", cohort.about.synthetic)
