PYTHON ?= python3
# The PyTorch build to test with. On Linux, add PyTorch's CPU index to avoid a download of several GB.
TORCH ?= torch==2.13.0

.PHONY: demo test docs peers speed

demo: .venv-demo/ready
	.venv-demo/bin/evenhand demo

test: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -q -n 2 --dist loadgroup

# Writes the manual to build/site. `make test` builds it too, and checks it.
docs: .venv/ready
	.venv/bin/mkdocs build
	@echo "To read and search it: .venv/bin/mkdocs serve"

speed: .venv/ready
	.venv/bin/python benchmarks/all_speed.py

# The peers that the benchmarks time, each of which needs an environment of its own.
peers:
	$(PYTHON) -m venv .venv-peers/aequitas && .venv-peers/aequitas/bin/pip install -q aequitas==1.1.0
	$(PYTHON) -m venv .venv-peers/errorparity && .venv-peers/errorparity/bin/pip install -q error-parity==0.3.12
	$(PYTHON) -m venv .venv-peers/fairgbm && .venv-peers/fairgbm/bin/pip install -q fairgbm==0.9.14 "scikit-learn<1.4" "numpy<2" pandas
	$(PYTHON) -m venv .venv-peers/nannyml && .venv-peers/nannyml/bin/pip install -q "nannyml==0.13.*" statsmodels

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -q $(TORCH) -e ".[dev,spark,torch,prometheus]"
	touch $@
