"""How far the papers' claims, and ERLens's own numbers, have been borne out here."""

import streamlit as st

from erlens.core.reports.claims import Claim, own_claims, paper_claims
from erlens.core.workspace import Workspace
from erlens.pages.widgets.text import literal


def show_claim(claim: Claim) -> None:
    what, *reported, measured = st.container(border=True).columns(
        [3, 3, 5] if claim.reported else [3, 8]
    )
    what.markdown(f"**{literal(claim.claim)}**")
    for column in reported:
        column.markdown(f":gray[:small[The paper]]  \n{literal(claim.reported)}")
    if claim.measured:
        measured.markdown(
            "  \n".join([":gray[:small[ERLens, as installed here]]", *map(literal, claim.measured)])
        )
    else:
        measured.markdown(f":gray-badge[Not measured here]  \n{literal(claim.to_measure)}")
    if claim.limits:
        with measured.expander("Where it fails", type="compact"):
            st.markdown("\n".join(f"- {literal(limit)}" for limit in claim.limits))


workspace = Workspace()
st.title("Evidence", anchor=False)
st.caption(
    "Only results on real patients whom a model had not seen, with 95% intervals in brackets. A "
    "correlation (r) of 0 is chance, and so is an AUC or C-index of 0.5; 1 is perfect, as it is "
    "for F1, which counts both missed and invented nuclei. NuCLS, BCSS, METABRIC and GBSG2 are "
    "public data sets, and a held-out site is a hospital that was kept out of training."
)
sections = paper_claims(workspace) | {"What ERLens adds": own_claims(workspace)}
for title, claims in sections.items():
    st.subheader(title, anchor=False)
    with st.container(gap="xsmall"):
        for claim in claims:
            show_claim(claim)
