"""``python -m vamana_workflow`` is the command ``vamana``, for use under a debugger."""

from vamana_workflow.cli import app

if __name__ == "__main__":
    app(prog_name="vamana")
