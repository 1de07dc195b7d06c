import inspect
import shutil
import subprocess
import sys

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import command_line, gastro

import pyquantbio as pqb
from pyquantbio.cli import main


def succeeds(*arguments):
    result = command_line(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def test_swirl_in_a_new_process_with_its_own_sample_sheet(data, swirl, tmp_path):
    shutil.copytree(data / "swirl", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o700)
    arguments = ["markers", "SwirlSample.txt", "--gal", "fish.gal.gz", "--group", "swirl"]
    done = subprocess.run(
        [sys.executable, "-m", "pyquantbio", *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "by construction" in " ".join(done.stdout.split())
    folder = tmp_path / "markers-swirl"
    assert {file.name for file in folder.glob("[!.]*")} == {
        "markers.tsv",
        "result.h5ad",
        "samples.h5ad",
        "report.html",
    }
    expected = pqb.get.markers(pqb.tl.markers(pqb.pp.normalize(swirl, copy=True), group="swirl"))
    assert_array_equal(table(folder / "markers.tsv").index, expected.index)
    assert_allclose(table(folder / "markers.tsv")["score"], expected["score"])
    assert "agree with plain R" in succeeds("verify", folder)


def test_the_demo_verifies_until_a_number_is_changed(tmp_path):
    output = succeeds("demo", "-o", tmp_path)
    assert "simulated" in output
    assert "36 of the 36 planted markers" in output
    assert "imulated" in (tmp_path / "report.html").read_text()
    assert "differs" not in succeeds("verify", tmp_path)

    golub = ad.read_h5ad(tmp_path / "golub" / "result.h5ad")[:, :50].copy()
    pqb.tl.henderson(golub, "leukemia")
    golub.varm["henderson"].loc[golub.var_names[7], "F"] += 1e-5
    golub.write_h5ad(tmp_path / "golub" / "result.h5ad")
    result = command_line("verify", tmp_path / "golub")
    assert result.exit_code == 1
    assert "These do not agree: F, genes.tsv" in result.stderr


def test_gastro_is_tested_against_its_patients_and_verifies(data, tmp_path):
    gastro(data).write_h5ad(tmp_path / "gastro.h5ad")
    arguments = [
        "test",
        tmp_path / "gastro.h5ad",
        "--groupby",
        "Tissue",
        "-o",
        tmp_path / "out",
        "--no-report",
    ]
    refused = command_line(*arguments)
    assert refused.exit_code == 1
    assert "--random none" in refused.stderr
    output = succeeds(*arguments, "--random", "Sample", "--no-moderate")
    assert "The common reference, ref, was fitted but not tested." in " ".join(output.split())
    assert "Error term: Sample; F on 3 and 16 degrees of freedom" in output
    assert f"{(table(tmp_path / 'out' / 'genes.tsv')['qvalue'] < 0.05).sum()} " in output
    checked = succeeds("verify", tmp_path / "out", "--folder", tmp_path / "supplement")
    assert all(step in checked for step in ("normalize", "remove_effects", "henderson"))
    assert (tmp_path / "supplement" / "replay.R").exists()
    succeeds(
        "markers", tmp_path / "gastro.h5ad", "--groupby", "Tissue", "--group", "Neso", "-o", tmp_path / "m"
    )
    succeeds("verify", tmp_path / "m")
    assert "holds comparisons" in command_line("test", tmp_path / "m" / "result.h5ad").stderr

    text = (tmp_path / "m" / "markers.tsv").read_text()
    (tmp_path / "m" / "markers.tsv").write_text(text.replace("\t2.57\t", "\t2.58\t", 1))
    assert "These do not agree: markers.tsv" in command_line("verify", tmp_path / "m").stderr


def test_all_three_steps_from_a_two_colour_table(data, tmp_path):
    folder = data / "maanova_paigen"
    reading = [folder / "data.tsv.gz", "--scale", "linear", "--samples", folder / "design.tsv"]
    model = ["--groupby", "Strain", "--random", "Sample", "--mixed-model", "--genes", 30]
    model += ["--method", "henderson"]
    assert "Full model:" in succeeds("test", *reading, *model, "-o", tmp_path)
    result = ad.read_h5ad(tmp_path / "result.h5ad")
    names = [step.name for step in pqb._record.steps.history(result)]
    assert names == ["read_matrix", "normalize", "remove_effects", "henderson", "mixed_model"]
    assert table(tmp_path / "gene_effects.tsv").shape == (30, 6)
    assert_allclose(table(tmp_path / "variance.tsv"), result.uns["mixed_model"]["variance"])

    model = [
        "--groupby",
        "Strain:Diet",
        "--fixed",
        "Strain",
        "--fixed",
        "Diet",
        "--random",
        "none",
        "--no-report",
    ]
    assert "an interaction of Strain and Diet" in succeeds("test", *reading, *model, "-o", tmp_path)
    assert {file.name for file in tmp_path.glob("[!.]*")} == {"genes.tsv", "result.h5ad"}


def test_converted_files_give_the_same_markers_and_are_not_normalised_twice(study, raw_study, tmp_path):
    expected = pqb.tl.markers(study, group="cartilage").var["score"]
    for name, adata, kind in (("raw", raw_study, "RGList"), ("done", study, "MAList")):
        adata.write_h5ad(tmp_path / f"{name}.h5ad")
        assert kind in succeeds("convert", tmp_path / f"{name}.h5ad", tmp_path / f"{name}.rds")
        succeeds("convert", tmp_path / f"{name}.rds", tmp_path / f"{name}_back.h5ad")
        for file in (f"{name}.rds", f"{name}_back.h5ad"):
            succeeds(
                "markers", tmp_path / file, "--group", "cartilage", "-o", tmp_path / "out", "--no-report"
            )
            assert_allclose(
                table(tmp_path / "out" / "markers.tsv")["score"][expected.index], expected, atol=1e-9
            )
    assert "--force" in command_line("convert", tmp_path / "raw.h5ad", tmp_path / "done.rds").stderr


def test_names_stay_text_in_a_spreadsheet(study, tmp_path):
    names = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", 'say "hi"\nthere', "001"]
    study.var["=name"] = [*names, *study.var["name"][len(names) :]]
    study.write_h5ad(tmp_path / "study.h5ad")
    succeeds(
        "markers", tmp_path / "study.h5ad", "--group", "cartilage", "-o", tmp_path / "out", "--no-report"
    )
    written = table(tmp_path / "out" / "markers.tsv").loc[study.var_names]
    assert written["'=name"][: len(names)].tolist() == [f"'{name}" for name in names[:5]] + names[5:]
    assert written["score"].min() < 0
    assert ad.read_h5ad(tmp_path / "out" / "result.h5ad").var["=name"][: len(names)].tolist() == names


def test_flags_reach_the_api(raw_study, tmp_path):
    raw_study.write_h5ad(tmp_path / "raw.h5ad")
    flags = "--background subtract --offset 0 --quantiles .1,.9 --quantile .9 --others liver --max-misses 0"
    succeeds(
        "markers",
        tmp_path / "raw.h5ad",
        "--group",
        "cartilage",
        *flags.split(),
        "--baselines",
        "-o",
        tmp_path / "o",
    )
    pqb.pp.normalize(raw_study, background="subtract", offset=0)
    expected = pqb.tl.markers(
        raw_study, group="cartilage", quantiles=(0.1, 0.9), quantile=0.9, others="liver"
    )
    result = ad.read_h5ad(tmp_path / "o" / "result.h5ad")
    assert_array_equal(result.layers["z"], expected.layers["z"])
    assert np.any(result.var["marker_fold_change"])


@pytest.mark.parametrize(
    ("command", "functions"),
    [
        ("markers", ["tl.markers", "tl.baselines"]),
        ("test", ["pp.remove_effects", "tl.henderson", "tl.mixed_model"]),
    ],
)
def test_every_option_of_the_api_has_a_flag(command, functions):
    flags = {option.name for option in main.commands[command].params} | {"copy", "key_added", "targets"}
    for name in ["io.read_arrays", "io.read_matrix", "io.read_r", "pp.normalize", *functions]:
        module, function = name.split(".")
        options = set(inspect.signature(getattr(getattr(pqb, module), function)).parameters)
        assert options - flags - {"adata", "cmp"} == set(), name


def test_every_help_has_an_example_and_the_doctor_is_content():
    for name in main.commands:
        assert f"pyquantbio {name}" in succeeds(name, "--help").partition("Example")[2]
    output = succeeds("doctor")
    assert all(word in output for word in ("limma", "quantreg", "rpy2", "Rscript", "All is well"))
