import re

import pytest
from typer.testing import CliRunner

from vamana_workflow import InputError
from vamana_workflow.cli import app
from vamana_workflow.profiles import load_profile


@pytest.mark.parametrize("system", ["slurm", "htcondor", "pbs"])
def test_each_example_loads_by_name_and_with_its_options_switched_on(tmp_path, system):
    text = CliRunner().invoke(app, ["profile", system.upper()]).stdout
    (tmp_path / "plain.toml").write_text(text)
    assert load_profile(tmp_path / "plain.toml") == load_profile(system)
    (tmp_path / "full.toml").write_text(re.sub(r"^# (\w+ = )", r"\1", text, flags=re.MULTILINE))
    profile = load_profile(tmp_path / "full.toml", max_wait=3)
    assert (profile.system, profile.max_wait) == (system, 3)
    assert profile.account and profile.environment and profile.logs == tmp_path / "vamana-logs"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('system = "slrum"', "Did you mean 'slurm'"),
        ('system = "slurm"\nmax_job = 2', "Did you mean 'max_jobs'"),
        ('system = "slurm"\nmemory = 4', "with its unit"),
        ('system = "slurm"\nwalltime = "04:00"', "hours, minutes and seconds"),
        ('system = "slurm"\ndirectives = "qos=low"', 'starting with "-"'),
        ('system = "slurm"\nqueue = "a\\nb"', "one line"),
        ('system = "slurm"\nlogs = "my logs"', "no space"),
        ('system = "pbs"\nenvironment = { "A;b" = "c" }', "variable's name"),
        ('system = "slurm"\ninterface = "ib0; echo x"', "one word"),
        ('system = "htcondor"\nwalltime = "04:00:00"', "no meaning for htcondor"),
        ('system = "htcondor"\ndirectives = "--qos"', "key = value"),
    ],
)
def test_a_mistake_is_named(tmp_path, lines, words):
    (tmp_path / "bad.toml").write_text(lines)
    with pytest.raises(InputError, match=f"bad.toml.*{re.escape(words)}"):
        load_profile(tmp_path / "bad.toml")


def test_values_as_users_write_them(tmp_path):
    text = 'system = "SLURM"\nwalltime = 04:00:00\naccount = 1234\ncores = 4\n'
    (tmp_path / "a.toml").write_text(text + 'setup = """\n# why\nmodule load a\n\nb\n"""')
    profile = load_profile(tmp_path / "a.toml")
    assert (profile.walltime, profile.account, profile.memory) == ("04:00:00", "1234", "6.0 GB")
    assert profile.setup == ["module load a", "b"]
