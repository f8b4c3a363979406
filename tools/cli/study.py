"""`turtleseek study`: the experiments of the two papers that this project starts from."""

import typer

app = typer.Typer(help="Run the papers' experiments in simulation (needs the train extra).", no_args_is_help=True)
