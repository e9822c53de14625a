"""What the TCGA build settles before it reads a slide."""

import pytest

import erlens as api
from erlens.core.progress import silent
from erlens.core.training.runs import Request, begin
from erlens.core.training.tcga_build import build_name, cohort_name, working_encoder
from tests.models.support import add_head


def test_a_named_encoder_that_cannot_be_had_stops_it(hub, services, erlens, workspace):
    command = ("train", "--preset", "tcga-quick", "--name", "tcga", "--set", "encoder=uni")
    assert "uni cannot be had. MahmoodLab/UNI is gated" in erlens(*command, fails=True)
    assert (services.requests, list(workspace.runs.glob("*/run.json"))) == ([], [])


@pytest.mark.parametrize(
    ("served", "chosen", "passed"), [(1, "kaiko-vits16", 1), (0, "starter", 4)]
)
def test_the_first_encoder_that_works_is_taken(hub, services, workspace, served, chosen, passed):
    if served:
        hub.add_kaiko()
    name, reasons = working_encoder(workspace, None, silent)
    assert (name, len(reasons)) == (chosen, passed)


def test_a_lost_network_does_not_settle_for_the_starter(hub, workspace):
    with pytest.raises(api.UserError, match="needs the internet"):
        working_encoder(workspace, None, silent)


def test_the_users_own_names_are_left_alone(workspace, tmp_path):
    assert (build_name(workspace), cohort_name(workspace)) == ("tcga", "TCGA-BRCA")
    (tmp_path / "t.csv").write_text("patient,os_months,os_event\na,1,1\nb,2,0\n")
    api.import_cohort("TCGA-BRCA", tmp_path / "t.csv")
    add_head(workspace, "tcga-emt", "starter")
    begin(workspace, Request(name="tcga-2"))
    assert (build_name(workspace), cohort_name(workspace)) == ("tcga-3", "TCGA-BRCA (2)")
