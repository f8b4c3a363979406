#!/bin/sh
# Written by `turtleseek install-service`. -I keeps PYTHONPATH and the working directory out of the imports.
exec "@PYTHON@" -I -m tools.cli "$@"
