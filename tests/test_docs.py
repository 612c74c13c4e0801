"""The manual says what the product does: its links resolve, and its examples run."""

import inspect
import os
import re
import shutil
import tomllib
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import create_autospec

import pytest
import tomli_w
import typer
from typer.testing import CliRunner

import vamana_workflow
from tests import manual
from tests.manual import PAGES, ROOT, SHELLS, blocks
from tests.workflow.emulator.tables import simulations
from tests.workflow.readers.files import STUDY, posterior
from tests.workflow.small_study import write_inputs, write_study
from vamana_core.sampling import segments
from vamana_workflow import connecting, emulator, fetch, significance
from vamana_workflow.cli import app
from vamana_workflow.configuration import Study, loading
from vamana_workflow.configuration.simulation import Simulation
from vamana_workflow.executors import SerialExecutor
from vamana_workflow.profiles import load_profile
from vamana_workflow.readers.posteriors.flat import write_flat_posterior

COMMANDS = typer.main.get_command(app).commands
# Installing and testing are what CI itself does.
INSTALLERS = ("pip", "pytest", "python3", "source")
# Files that a page shows in its first block of a language, and names only in its text.
SHOWN = {"own-model.md": {"broken.py": "python"}, "reports.md": {"Isolated binaries.csv": "csv"}}


def pages_with(*languages):
    return [page for page in PAGES if any(each in languages for each, _ in blocks(page))]


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(PAGES[page])):
        name, _, anchor = link.partition("#")
        target = PAGES[page].parent / name if name else PAGES[page]
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


def test_the_readme_lists_every_page():
    readme = manual.prose(PAGES["README.md"])
    assert [page for page in PAGES if f"(docs/{page})" not in readme] == ["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_benchmarks_in_the_text_exist(page):
    text = PAGES[page].read_text(encoding="utf-8")
    for name, rest in re.findall(r"`vamana\s+([a-z][\w-]*)([^`]*)`", manual.prose(PAGES[page])):
        options = {
            word for each in COMMANDS[name].params for word in each.opts + each.secondary_opts
        }
        assert set(re.findall(r"(?<!\S)--?[a-z][\w-]*", rest)) <= options | {"--help"}
    for path in re.findall(r"\b(?:benchmarks|workflow/examples)/[\w-]+\.(?:py|toml)", text):
        assert (ROOT / path).is_file()


def test_the_reference_lists_every_command():
    listed = re.findall(r"^\| `([\w-]+)[ `]", manual.prose(PAGES["commands.md"]), re.MULTILINE)
    assert COMMANDS.keys() <= set(listed)


@pytest.mark.parametrize("name", vamana_workflow.__all__)
def test_the_reference_lists_every_public_name_with_its_arguments(name):
    row = re.search(rf"^\| `{name}(?:\((.*?)\))?`", manual.prose(PAGES["python.md"]), re.MULTILINE)
    assert row
    if not isinstance(function := getattr(vamana_workflow, name), type):
        assert set(re.findall(r"\w+", row[1])) <= inspect.signature(function).parameters.keys()


@pytest.mark.parametrize("page", pages_with("toml"))
def test_toml_is_valid(page, tmp_path):
    study, path = tomllib.loads(STUDY), tmp_path / "study.toml"
    for text in (text for language, text in blocks(page) if language == "toml"):
        if "population" in (table := tomllib.loads(text)):
            assert loading.validate_table(table, path, Simulation).truth()
        else:
            study = table if manual.file_named(text) else manual.edited(study, text)
            assert loading.validate_table(study, path, Study).models


def shrunk(table, kind, evidence):
    """A study or a simulation with little to compute."""
    table = dict(table)
    selection = table.get("selection", {})
    if "campaign" in selection:
        table["selection"] = selection | {"campaign": selection["campaign"] | {"found": 1000}}
    if "semi_analytic" in selection:
        table["selection"] = {"semi_analytic": {"n_points": 2048}}
    if kind is Simulation:
        return table | {"n_events": 8, "n_samples": 200}
    if kind is not Study:
        return table
    budget = {"chains": 2, "max_updates": 30, "max_variance": float("inf"), "evidence": evidence}
    table["sampler"] = table.get("sampler", {}) | budget
    if "events" in table["catalog"]:
        table["catalog"] = table["catalog"] | {"max_samples": 200}
    table["models"] = {
        label: {
            key: value[-1:] if key in ("n_components", "r_eff") and type(value) is list else value
            for key, value in model.items()
        }
        for label, model in table["models"].items()
    }
    return table


def fetched(catalog, output=None, **_):
    """In place of a download: a folder of the same kind."""
    folder = Path(output or catalog)
    if catalog != "pbh-bounds":
        return write_study(write_inputs(folder))
    folder.mkdir()
    (folder / "CMB.txt").write_text("1e-12 1e9\n1e15 1e-18\n")
    return folder


@pytest.fixture
def small(page, monkeypatch, tmp_path):
    """The product in an empty folder: small, in this process, and with no network or cluster."""

    def in_this_process(where):
        if where.get("cluster"):
            load_profile(where["cluster"])
        return nullcontext(SerialExecutor())

    def validate_small(table, path, kind):
        validate(table, path, kind)
        return validate(shrunk(table, kind, evidence=page == "tutorial.md"), path, kind)

    def train_briefly(output, simulations=None, **options):
        sizes = {} if simulations else {"n_simulations": 32, "n_mergers": 64}
        return train(output, simulations, **options | sizes | {"steps": 2})

    validate, train, test = loading._validate, emulator.emulate, significance.peak_significance
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "_validate", validate_small)
    monkeypatch.setattr(segments, "_SHORTEST_SECONDS", 0.001)
    monkeypatch.setattr(connecting, "open_dask_executor", in_this_process)
    monkeypatch.setattr(emulator, "emulate", train_briefly)
    monkeypatch.setattr(
        significance, "peak_significance", lambda *a, **k: test(*a, **k | {"catalogues": 2})
    )
    monkeypatch.setattr(fetch, "plan_fetch", create_autospec(fetch.plan_fetch))
    monkeypatch.setattr(fetch, "fetch_catalog", create_autospec(fetch.fetch_catalog))
    fetch.fetch_catalog.side_effect = fetched
    # A report is the dearest step. Only `vamana report` writes one here; test_cli.py has `run`'s.
    monkeypatch.setitem(vars(vamana_workflow), "write_report", lambda store: store)


def provide(page, request):
    """What a page takes its reader to have."""
    for name, language in SHOWN.get(page, {}).items():
        Path(name).write_text(next(text for each, text in blocks(page) if each == language))
    if page == "tutorial.md":
        return
    code, folder = "".join(text for _, text in blocks(page)), write_inputs(Path.cwd())
    primordial = {"models": {"mixture": None, "pbh": {"kind": "pbh", "chi_eff": False}}}
    study = write_study(folder, **(primordial if "vamana bounds" in code else {}))
    if not re.search(r"vamana run|run_study", code):  # then any store is from an earlier page
        for store in set(re.findall(r"study\.zarr|\bstore(?=/)", code)):
            vamana_workflow.run_study(study, store, serial=True)
    if "GW190814" in code:
        write_flat_posterior(folder / "events" / "GW190814.hdf5", posterior(9, mass=6.0, size=200))
    if "--cluster slurm.toml" in code:
        shutil.copy(ROOT / "cluster" / "profiles" / "slurm.toml", folder)
    if "vamana emulate" in code:
        pytest.importorskip("optax")
        simulations(32, 64).to_csv("runs.csv", index=False)
    if "run workflow/examples" in code:
        examples = folder / "workflow" / "examples"
        shutil.copytree(ROOT / "workflow" / "examples", examples, ignore=lambda *_: ["data"])
        (examples / "data").symlink_to(request.getfixturevalue("real_data"))
    for name in re.findall(r"\w+_GWTC-1\.hdf5", code):
        shutil.copy(next(request.getfixturevalue("real_data").rglob(f"{name[:-5]}*")), name)


def execute(words, edits):
    """Run one command, once the study that it names has the ``edits`` that the page asked for."""
    if words[0] == "exec":
        words = words[1:]
    if "vamana_workflow" in words:  # as a module, under a debugger
        words = ["vamana", *words[words.index("vamana_workflow") + 1 :]]
    program, *arguments = words
    if Path(program).name in INSTALLERS or (words[:1] == ["python"] and words[1].endswith(".py")):
        return
    if program == "cd":
        os.chdir(*arguments)
    elif words[:2] == ["python", "-c"]:
        exec(words[2], {})
    else:
        assert Path(program).name == "vamana", words
        while edits and arguments[0] in ("check", "run", "inject"):
            study = Path(arguments[1])
            table = manual.edited(tomllib.loads(study.read_text()), edits.pop(0))
            study.write_text(tomli_w.dumps(table))
        end = arguments.index(">") if ">" in arguments else None
        result = CliRunner().invoke(app, arguments[:end], catch_exceptions=False)
        assert result.exit_code in (0, 3), (words, result.stderr)  # 3: such short fits
        assert result.stdout.strip(), words
        if end:
            Path(arguments[-1]).write_text(result.stdout)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", pages_with("python", *SHELLS))
def test_examples_run_in_order(page, small, request):
    provide(page, request)
    edits, namespace = [], {"__name__": "__main__"}
    for language, text in blocks(page):
        if name := manual.file_named(text):
            Path(name).write_text(text, encoding="utf-8")
        elif language == "toml":
            edits.append(text)
        if language == "python":
            exec(compile(text, page, "exec"), namespace)
        elif language in SHELLS:
            for words in manual.commands(language, text):
                execute(words, edits)
            edits.clear()
