"""A stand-in for qsub and condor_submit, which runs each job at once on a host of its own.

The host is a network namespace, with an empty disk over the client's folder. As on those systems
the job inherits no environment, and HTCondor's gets only the files that it names.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def condor_command(submit, scratch):
    keys = dict(re.findall(r"^(\S+) = (.*)$", submit, re.MULTILINE))
    for file in keys["transfer_input_files"].split(", "):
        shutil.copy(file, scratch)
    line = keys["Arguments"].removeprefix("\"-c '").removesuffix("'\"")
    return [keys["Executable"], "-c", line.replace("''", "'").replace('""', '"')]


def main(system, prefix, nodes, script):
    scratch, text = Path(tempfile.mkdtemp(dir=nodes)), Path(script).read_text()
    number = next(n for n in (1, 2) if not Path(f"job-{n}").exists())
    (scratch / "job").write_text(text)
    job = condor_command(text, scratch) if system == "htcondor" else ["/bin/bash", "job"]
    hide = f'mount -t tmpfs tmpfs {Path.cwd()} && ls -A {Path.cwd()} > seen && exec "$@"'
    # These stand for what is installed on a node. OpenBLAS's choice of kernel changes last bits.
    kept = [name for name in os.environ if re.match("PATH|PYTHONPATH|NUMBA_|OPENBLAS_", name)]
    environment = {name: os.environ[name] for name in kept} | {"_CONDOR_SCRATCH_DIR": str(scratch)}
    with (scratch / "log").open("w") as log:
        process = subprocess.Popen(
            ["ip", "netns", "exec", f"{prefix}-{number}", "sh", "-c", hide, "sh", *job],
            cwd=scratch,
            env=environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    Path(f"job-{number}").write_text(str(process.pid))
    print(f"submitted to cluster {number}" if system == "htcondor" else f"{number}.server")


if __name__ == "__main__":
    main(*sys.argv[1:])
