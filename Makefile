# make demo [ARGS="--episodes 3"]   watch the robot search; needs no root, robot, screen or GPU
# make test [ARGS="-k guard"]       install what the tests need, and run them
# make lint                         ruff, mypy and the import contracts; needs Python 3.11 or later

PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --disable-pip-version-check
# OpenNI2 and a compiler for its test driver; EGL and OSMesa for MuJoCo.
SYSTEM_PACKAGES := libopenni2-0 libopenni2-dev g++ libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri libopengl0 libosmesa6
# What systemd-python builds against; qemu-user plays an old CPU.
SYSTEM_PACKAGES += libsystemd-dev pkg-config qemu-user
# For the hub's page.
SYSTEM_PACKAGES += chromium
# Mono compiles the Unity project's C#, and runs the stand-in player.
SYSTEM_PACKAGES += mono-mcs mono-runtime libmono-system-core4.0-cil

.PHONY: demo test lint system-packages

demo: .venv/installed
	$(BIN)/turtleseek demo $(ARGS)

test: .venv/installed-dev .venv-tflite/installed
	@$(MAKE) --no-print-directory system-packages || echo "The tests that need those packages will be skipped."
	@$(BIN)/python $(PIP) --quiet systemd-python || echo "The tests that need systemd-python will be skipped."
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Never asks for a password.
system-packages:
	@missing=$$(for package in $(SYSTEM_PACKAGES); do \
	    dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || printf '%s ' $$package; done); \
	[ -n "$$missing" ] || exit 0; \
	apt="env DEBIAN_FRONTEND=noninteractive apt-get -qq"; [ "$$(id -u)" = 0 ] || apt="sudo -n $$apt"; \
	$$apt update; $$apt install -y --no-install-recommends $$missing || \
	{ echo "Could not install system packages. On Debian or Ubuntu: sudo apt-get install $$missing"; exit 1; }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python $(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python $(PIP) torch==2.13.0 --editable '.[dev]'
	touch $@ .venv/installed

# An old robot's runtime needs numpy 1, and so an environment of its own. Its wheels end at Linux and Python 3.11.
.venv-tflite/installed: Makefile | $(BIN)/pip
	if $(BIN)/python -c 'import sys; sys.exit(sys.platform != "linux" or sys.version_info >= (3, 12))'; then \
	    $(BIN)/python -m venv $(@D) && \
	    $(@D)/bin/python $(PIP) tflite-runtime 'numpy<2' opencv-python-headless pillow msgspec safetensors && \
	    touch $@; \
	fi
