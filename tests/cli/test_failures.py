import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest
from support import command_line

import pyquantbio as pqb
from pyquantbio.cli import main
from pyquantbio.cli._advice import with_flags
from pyquantbio.cli._output import folder_for

PROGRAM = [sys.executable, "-m", "pyquantbio"]


@pytest.fixture
def slides(tmp_path, monkeypatch):
    pqb.datasets.simulate_tissues(n_spots=600, n_tissues=2, n_markers=6, folder=tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def assert_refused(command, *words):
    result = command_line(*command.split(), "-o", "out")
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert all(word in result.stderr for word in words), result.stderr
    assert not os.path.exists("out")  # noqa: PTH110


def test_bad_input_gets_one_line_and_writes_nothing(slides):
    assert_refused("markers nothing.txt --group a", "nothing.txt")
    assert_refused("markers nothing.h5ad --group a", "nothing.h5ad")
    assert_refused("markers targets.txt --group Cartilge", "Did you mean 'cartilage'?")
    assert_refused("markers targets.txt --group cartilage --assay x", "--assay does not apply")
    assert_refused("test targets.txt --groupby tisue", "tisue")
    assert_refused("test targets.txt --chains 2", "--mixed-model")

    sheet = pd.read_csv("targets.txt", sep="\t")
    sheet.iloc[2:] = sheet.iloc[2:].replace("cartilage", "skin")
    sheet.to_csv("apart.txt", sep="\t", index=False)
    assert_refused("markers apart.txt --group cartilage", "cannot be linked", "--others")

    linear = pd.DataFrame(np.random.default_rng(0).lognormal(5, 2, (500, 3)), columns=list("abc"))
    linear.rename("g{}".format).to_csv("linear.csv", index_label="gene")
    linear.rename("g{}".format)[:30].to_csv("few.csv", index_label="gene")
    assert_refused("markers linear.csv --scale log2 --group a", "linear.csv", "--scale linear")
    assert_refused("markers linear.csv --group a", "--scale")
    assert_refused("markers few.csv --scale linear --group a", "too few spots")

    (slides / "broken.h5ad").write_text("not HDF5")
    assert_refused("markers broken.h5ad --group a", "broken.h5ad is damaged")
    whole = (slides / "bladder_b.gpr").read_bytes()
    (slides / "bladder_b.gpr").write_bytes(whole[: len(whole) // 2])
    assert_refused("markers targets.txt --group cartilage", "bladder_b.gpr")


def test_results_never_replace_their_input(slides, study):
    study.write_h5ad("samples.h5ad")
    result = command_line("markers", "samples.h5ad", "--group", "cartilage", "-o", ".")
    assert "could replace samples.h5ad" in result.stderr


def test_a_report_of_replaced_results_is_not_left_behind(slides):
    for flags in (["--group", "cartilage"], ["--group", "bladder", "--no-report"]):
        assert command_line("markers", "targets.txt", "-o", "out", *flags).exit_code == 0
    assert not (slides / "out" / "report.html").exists()


@pytest.mark.parametrize("file", ["markers.tsv", "result.h5ad", "samples.h5ad"])
def test_a_full_disk_leaves_earlier_results_whole(slides, file):
    """A limit on file size fails a write as a full disk does: in the table, or in one of the h5ad files."""
    command_line("markers", "targets.txt", "--group", "cartilage", "-o", "out", "--no-report")
    before = contents(slides / "out")
    limit = int(0.9 * len(before[file]))
    done = subprocess.run(
        [*PROGRAM, "markers", "targets.txt", "--group", "bladder", "-o", "out", "--no-report"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        env=os.environ | {"MALLOC_PERTURB_": "165"},  # so that reading what was never written shows
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert "Could not write to out" in done.stderr
    assert contents(slides / "out") == before


def test_verify_passes_over_what_a_killed_command_left(slides):
    command_line("markers", "targets.txt", "--group", "cartilage", "-o", "out", "--no-report")
    (scratch := slides / "out" / ".pyquantbio-killed").mkdir()
    (scratch / "result.h5ad").write_bytes((slides / "out" / "result.h5ad").read_bytes()[:1000])
    assert command_line("verify", "out").exit_code == 0


def test_a_read_only_folder_leaves_earlier_results_whole(slides):
    command_line("markers", "targets.txt", "--group", "cartilage", "-o", "out", "--no-report")
    before = contents(slides / "out")
    (slides / "out").chmod(0o555)
    # root writes anywhere, unless it gives up that right.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*unprivileged, *PROGRAM, "markers", "targets.txt", "--group", "bladder", "-o", "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Could not write to out: Permission denied" in done.stderr
    assert contents(slides / "out") == before


def test_ctrl_c_ends_the_command_without_a_traceback(tmp_path):
    process = subprocess.Popen(
        [*PROGRAM, "demo", "-o", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert "simulated" in process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "Interrupted. No file is half-written.\n"
    assert process.returncode == 130
    assert not list(tmp_path.rglob(".pyquantbio-*"))


@pytest.mark.parametrize(
    ("environment", "fix"),
    [
        ({"PATH": "", "R_HOME": ""}, "R was not found on the PATH"),
        ({"R_HOME": "/nowhere"}, "R_HOME is /nowhere, which holds no R"),
        ({"RPY2_CFFI_MODE": "API"}, "Reinstall it with `RPY2_CFFI_MODE=ABI pip install"),
    ],
)
def test_the_doctor_gives_the_fix(environment, fix):
    done = subprocess.run([*PROGRAM, "doctor"], env=os.environ | environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert fix in done.stderr


def test_a_users_own_files_are_never_replaced_or_deleted(slides):
    mine = {"genes.tsv": "my genes\n", "report.html": "my report\n", "variance.tsv": "mine\n"}
    for name, text in mine.items():
        (slides / name).write_text(text)
    refused = command_line("test", "targets.txt", "-o", ".")
    assert refused.exit_code == 1
    assert "would replace genes.tsv" in refused.stderr
    for _ in range(2):
        assert (
            command_line("markers", "targets.txt", "--group", "bladder", "-o", ".", "--no-report").exit_code
            == 0
        )
    assert {name: (slides / name).read_text() for name in mine} == mine
    assert (slides / "bladder_a.gpr").exists()

    (slides / "markers.tsv").write_text("with my notes\n")
    refused = command_line("markers", "targets.txt", "--group", "bladder", "-o", ".", "--no-report")
    assert "markers.tsv, which was changed after pyquantbio wrote it" in refused.stderr
    (slides / "targets.txt").write_text("my slides\n")
    with pytest.raises(pqb.InputError, match=r"would replace .*targets\.txt"):
        pqb.datasets.simulate_tissues(n_spots=600, n_tissues=2, n_markers=6, folder=slides)


def test_a_folder_holds_the_results_of_one_command(slides):
    command_line("markers", "targets.txt", "--group", "cartilage", "-o", "out")
    assert command_line("test", "targets.txt", "-o", "out", "--no-report").exit_code == 0
    assert {file.name for file in (slides / "out").glob("[!.]*")} == {"genes.tsv", "result.h5ad"}


def test_each_group_gets_a_folder_of_its_own(slides):
    names = ["α cells", "β cells", "CD4+", "CD4-", "a/b", "a:b", "x" * 300, "x" * 301]  # noqa: RUF001
    folders = [folder_for({"output": None, "no_report": None}, "markers", name) for name in names]
    assert len(set(folders)) == len(names)
    assert str(folders[1]) == "markers-β_cells"
    assert all(len(folder.parts) == 1 and len(str(folder)) < 100 for folder in folders)


@pytest.mark.parametrize(
    ("message", "spelt"),
    [
        ("Pass random=['age'], or random=[] if", "Pass --random age, or --random none if"),
        ("""Use fixed=["factor(batch)", "it's"].""", """Use --fixed 'factor(batch)' --fixed 'it'"'"'s'."""),
        (
            'Read it with scale="counts", or name it in layer=.',
            "Read it with --scale counts, or name it in --layer.",
        ),
        ("The group 'layer=2' is odd; see other=1.", "The group 'layer=2' is odd; see other=1."),
        ("Say independent_spots=True or genes=500.", "Say --independent-spots or --genes 500."),
    ],
)
def test_advice_is_given_in_flags(message, spelt):
    assert with_flags(message, main.commands["test"]) == spelt


def test_sigterm_leaves_no_worker_and_no_scratch_folder(tmp_path):
    pqb.datasets.simulate_tissues(n_spots=3000, n_tissues=2, folder=tmp_path)
    command = [*PROGRAM, "markers", "targets.txt", "--group", "cartilage", "--n-jobs", "2", "-o", "out"]
    process = psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    while not list(tmp_path.glob("out/.pyquantbio-*")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = process.children(recursive=True)
    process.terminate()
    assert process.communicate()[1].endswith("Interrupted. No file is half-written.\n")
    assert process.returncode == 143
    assert len(workers) >= 2
    left = psutil.wait_procs(workers, timeout=20)[1]
    assert [worker for worker in left if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert list((tmp_path / "out").iterdir()) == []


def while_normalising_in_forks(folder):
    """A command and its workers, at work. normexp takes long enough to be caught in the act."""
    pqb.datasets.simulate_tissues(n_spots=40_000, n_tissues=4, folder=folder)
    command = [*PROGRAM, "markers", "targets.txt", "--group", "cartilage", "--background", "normexp"]
    command += ["--n-jobs", "2", "-o", "out"]
    process = psutil.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while True:
        assert process.poll() is None
        with suppress(psutil.Error):
            forks = [child for child in process.children() if child.cmdline() == process.cmdline()]
            if len(forks) >= 2:
                return process, forks
        time.sleep(0.005)


@pytest.mark.parametrize(
    ("whom", "number", "status", "said"),
    [
        ("group", signal.SIGINT, 130, "Interrupted. No file is half-written.\n"),
        ("command", signal.SIGTERM, 143, "Interrupted. No file is half-written.\n"),
        ("command", signal.SIGKILL, -9, ""),
        ("worker", signal.SIGKILL, 1, "Error: A worker process died, most often for lack of memory. "),
    ],
)
def test_forks_end_with_the_command_and_the_command_with_them(whom, number, status, said, tmp_path):
    process, forks = while_normalising_in_forks(tmp_path)
    os.kill({"group": -process.pid, "command": process.pid, "worker": forks[0].pid}[whom], number)
    printed = process.communicate()[1]
    assert (process.returncode, printed[: len(said)], printed.count("\n")) == (status, said, bool(said))
    left = psutil.wait_procs(forks, timeout=20)[1]
    assert [worker for worker in left if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert not (tmp_path / "out").exists()


def test_forks_give_the_same_table_and_errors_and_r_leaves_no_scratch_folder(tmp_path):
    pqb.datasets.simulate_tissues(n_spots=3000, n_tissues=4, folder=tmp_path)
    (tmp_path / "scratch").mkdir()

    def command(*more):
        words = [*PROGRAM, "markers", "targets.txt", "--group", "cartilage", "--no-report", *more]
        environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)

    for name, n_jobs in (("one", "1"), ("forks", "3")):
        assert command("-o", name, "--n-jobs", n_jobs).returncode == 0
    assert (tmp_path / "forks/markers.tsv").read_bytes() == (tmp_path / "one/markers.tsv").read_bytes()
    refused = command("--span", "0.0001", "--n-jobs", "2")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "has too few spots" in refused.stderr
    assert list((tmp_path / "scratch").iterdir()) == []
