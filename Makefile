PYTHON ?= python3
# The PyTorch build to test with. On Linux, add PyTorch's CPU index to avoid a download of several GB.
TORCH ?= torch==2.13.0
EXTRAS = pandas spark torch lightgbm xgboost postgres sqlite duckdb prometheus

.PHONY: demo test docs installs install-wheel install-git lowest released peers speed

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

# With no extras, from a wheel and from the last commit's git URL, every command runs or names its extra.
installs: install-wheel install-git

install-wheel:
	rm -rf build/wheel
	$(PYTHON) -m venv --clear .venv-wheel
	.venv-wheel/bin/pip wheel -q --no-deps --wheel-dir build/wheel .
	.venv-wheel/bin/pip install -q build/wheel/*.whl
	.venv-wheel/bin/python benchmarks/bare_install.py

install-git:
	$(PYTHON) -m venv --clear .venv-git
	.venv-git/bin/pip install -q "git+file://$(CURDIR)@$$(git rev-parse HEAD)"
	.venv-git/bin/python benchmarks/bare_install.py

# The tests, or those in TESTS, on the lowest declared version of each dependency and extra.
lowest: .venv-lowest/ready
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv-lowest/bin/pytest -q -n 2 --dist loadgroup $(TESTS)

# The examples in the first release's docs, on today's code.
released: .venv/ready
	.venv/bin/python benchmarks/released_examples.py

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

# Test tools stay recent, but for transformers, whose version 5 needs a newer PyTorch.
# The xgboost extra takes the place of their xgboost-cpu. On Linux, PyTorch's floor is a 5 GB CUDA build.
.venv-lowest/ready: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/pip install -q uv
	.venv-lowest/bin/uv pip compile -q pyproject.toml $(EXTRAS:%=--extra %) --resolution lowest-direct --no-deps \
		--python .venv-lowest -o .venv-lowest/floors.txt
	echo xgboost-cpu > .venv-lowest/excluded.txt
	.venv-lowest/bin/uv pip install -q --python .venv-lowest -r .venv-lowest/floors.txt \
		--excludes .venv-lowest/excluded.txt -e ".[dev]" "transformers<5"
	touch $@
