"""`driftlab mmo`: the robust multi-modal benchmark."""

import typer

app = typer.Typer(help="Run and report the robust multi-modal benchmark.", no_args_is_help=True)
