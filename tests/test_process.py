import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from awe_automl import distributed
from tests.support import MODELS, ROOT, TABLES, fitted, make, make_base, outputs, run_python


@pytest.mark.parametrize("name", MODELS)
def test_threads_can_predict_at_once(name):
    model, X, _ = fitted(name, *make_base(2000))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: outputs(model, X), range(8)))
    assert all(np.array_equal(result, outputs(model, X)) for result in results)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("name", ["AWEClassifier", "AWETableClassifier"])
def test_a_forked_process_can_fit_and_predict(name):
    model, X, y = fitted(name, *make_base(20_000))
    expected = model.predict_proba(X)

    def repeat():
        results = model.predict_proba(X), model.fit(X, y).predict_proba(X)
        os._exit(not all(np.array_equal(result, expected) for result in results))

    child = multiprocessing.get_context("fork").Process(target=repeat)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_running_out_of_memory_raises_memory_error():
    code = """
import resource, numpy as np, awe_automl
X = np.random.default_rng(0).normal(size=(100_000, 5))
y = X[:, 0] * 1e6 % 50 // 1
awe_automl.AWEClassifier().fit(X[:25_000], X[:25_000, 0] > 0)
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 150 * 2**20,) * 2)
try:
    awe_automl.AWEClassifier(n_branches=400, max_nodes=10**9, n_min_to_add_leaf=1).fit(X, y)
except MemoryError:
    print("caught")
"""
    assert run_python(code).strip() == "caught"


def test_every_vector_path_gives_the_same_bits():
    code = """
import hashlib
from awe_automl import _core
from tests.support import *
X, y = make_base(1500)
three = y.mask(X.tenure > 60, "left")
results = [outputs(*fitted(name, X, labels)[:2]) for name in MODELS for labels in (y, three)]
results += [fitted(name, X, three)[0].explain(X, "shapley").contributions for name in BRANCHED]
print(_core.vector_path(), hashlib.sha256(b"".join(map(bytes, results))).hexdigest())
"""
    runs = [
        run_python(code, cwd=ROOT, env=os.environ | {"AWE_VECTORS": cap}).split()
        for cap in ("off", "avx2", "")
    ]
    assert runs[0][0] == "portable"
    assert len({digest for _, digest in runs}) == 1


@pytest.mark.parametrize("name", TABLES)
def test_a_table_model_is_not_fitted_on_many_machines(name):
    with pytest.raises(TypeError, match=f"AWERegressor add up; got {name}.*its own fit"):
        distributed.fit(make(name), None, "y")
