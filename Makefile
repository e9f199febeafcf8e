PYTHON ?= python3
BIN := .venv/bin
CUDA_VENV ?= .venv-cuda
NATIVE := $(wildcard native/*.cc native/*.h)

.PHONY: demo test unit integration lint wheel race docs cuda

demo: .venv/sklearn.installed
	$(BIN)/python examples/quickstart.py

test: .venv/dev.installed unit integration

unit: .venv/test.installed
	$(BIN)/pytest -q -n auto --dist loadfile tests

integration: .venv/dev.installed .venv-tensorflow/installed .venv-packages/installed
	$(BIN)/pytest -q -n auto --dist loadfile integration_tests

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE) integration_tests/native/*.cc

# Installs a built wheel, with no extras, into a new environment, and trains a model with it there.
wheel: | $(BIN)/python
	$(BIN)/python integration_tests/install/check_install.py

docs: .venv/docs.installed
	$(BIN)/sphinx-build -q -W -j auto docs build/manual
	@echo The manual starts at build/manual/index.html

race: .venv/dev.installed
	$(BIN)/python benchmarks/race.py

# Compiles whole steps for an H100, and checks the cuDNN binding against NVIDIA's library.
# It needs Linux, but no GPU.
cuda: $(CUDA_VENV)/installed
	JAX_PLATFORMS=cpu $(CUDA_VENV)/bin/pytest -q -n auto integration_tests/cuda

# cuDNN comes without its dependencies, which are large and serve only a GPU.
$(CUDA_VENV)/installed: integration_tests/cuda/requirements.txt
	$(PYTHON) -m venv $(CUDA_VENV)
	$(CUDA_VENV)/bin/python -m pip install -q --no-compile -r $<
	$(CUDA_VENV)/bin/python -m pip install -q --no-deps nvidia-cudnn-cu13
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The oracle of the `tf.*` names lives apart, since the tests need an environment without it.
.venv-tensorflow/installed: integration_tests/facade/requirements.txt
	$(PYTHON) -m venv .venv-tensorflow
	.venv-tensorflow/bin/python -m pip install -q --no-compile -r $<
	touch $@

# Packages that are built on Keras, without the TensorFlow that keras-hub asks for.
.venv-packages/installed: integration_tests/packages/requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --upgrade --no-deps --target .venv-packages -r $<
	touch $@

# Installing also builds the native kernels, so it counts for the extras that `dev` includes.
.venv/%.installed: pyproject.toml setup.py $(NATIVE) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@ $(if $(filter dev,$*),.venv/test.installed .venv/sklearn.installed)
