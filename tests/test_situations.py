"""gdfast among other things in a process: signals, forks, threads and thread limits."""

import os
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import LOGISTIC, assert_identical_fits, descend, run_python

import gdfast
from gdfast import _kernels

# Enough data for the kernels to use their threads.
PRELUDE = """
import os
import numpy as np
import gdfast
from gdfast import linear, logistic

rng = np.random.default_rng(0)
X, y = rng.random((20_000, 200)) / 20, rng.random(20_000).round()

def fit(**options):
    return logistic.gradient_descent(X, y, alpha=0.1, iters=3, progress=False, **options)

def threads_started_by(call):
    before = set(os.listdir("/proc/self/task"))
    call()
    return len(set(os.listdir("/proc/self/task")) - before)
"""

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


def run_with_data(source, **environment):
    return run_python(PRELUDE + textwrap.dedent(source), **environment)


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "gdfast.gradient_descent(X, y, 1e-6, 10**7)",
        "linear.gradient_descent(X, y, alpha=1e-6, iters=10**7)",
        "logistic.gradient_descent(X, y, alpha=0.1, iters=10**6)",
        "logistic.stochastic_gradient_descent(X, y, alpha=0.1, epochs=10**6)",
        "logistic.stochastic_gradient_descent(X, y, epochs=10**6)",
    ],
)
def test_ctrl_c_is_prompt(call):
    delay = run_with_data(f"""
        import signal, time
        # An alarm with Ctrl-C's handler arrives on time even if the GIL is held.
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        due = time.monotonic() + 0.3
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - due)
    """)
    assert float(delay) < 2  # half a second is promised; the rest allows for a busy machine


@posix_only
def test_forked_child_fits_after_its_parent_has():
    exit_code = run_with_data("""
        import signal
        in_parent = fit(n_threads=2)
        if os.fork() == 0:
            signal.alarm(20)  # a hung child must not outlive the test
            same = [np.array_equal(fit(n_threads=n).w, in_parent.w) for n in (2, None)]
            os._exit(0 if all(same) else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert exit_code == "0"


def test_fits_in_python_threads_are_independent(model, method):
    def fit(seed):
        X, y = model.data(20_000, 30, seed)
        return descend(model.fast, method, X, y, alpha=0.05, count=5)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fit, range(4)))
    for seed, result in enumerate(together):
        assert_identical_fits(result, fit(seed))


def test_other_python_threads_run_during_a_fit():
    X, y = LOGISTIC.data(20_000, 30)
    worker = threading.Thread(
        target=lambda: gdfast.logistic.gradient_descent(X, y, alpha=0.1, iters=500, n_threads=1)
    )
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)  # now the GIL changes hands only when it is given up
    try:
        worker.start()
        turns = 0
        while worker.is_alive():
            worker.join(timeout=0.001)
            turns += 1
    finally:
        sys.setswitchinterval(interval)
    assert turns > 3


@linux_only
class TestThreadLimits:
    def test_n_threads(self):
        assert run_with_data("print(threads_started_by(lambda: fit(n_threads=1)))") == "0"

    def test_omp_num_threads(self):
        assert run_with_data("print(threads_started_by(fit))", OMP_NUM_THREADS="1") == "0"

    def test_threadpool_limits_hold_only_inside_their_block(self):
        inside, after, has_openmp = run_with_data(
            """
            from threadpoolctl import threadpool_info, threadpool_limits
            with threadpool_limits(1, "openmp"):
                print(threads_started_by(fit))
            print(threads_started_by(fit))
            print(int(any(pool["user_api"] == "openmp" for pool in threadpool_info())))
            """,
            OMP_NUM_THREADS="2",
        ).split()
        assert (inside, after) == ("0", has_openmp)

    def test_joblib_workers(self):
        started = run_with_data("""
            from joblib import Parallel, delayed, parallel_config
            with parallel_config("loky", inner_max_num_threads=1):
                print(Parallel(2)(delayed(threads_started_by)(fit) for _ in range(2)))
        """)
        assert started == "[0, 0]"


@pytest.mark.usefixtures("simd_level")
def test_subnormals_survive_importing_and_fitting(model, method):
    descend(model.fast, method, *model.data(), alpha=0.1, count=2)
    subnormal = sys.float_info.min / 4
    assert subnormal * 4 == sys.float_info.min


def test_import_loads_no_optional_package():
    loaded = run_python("import sys, gdfast; print(*sys.modules)").split()
    assert not {"sklearn", "scipy", "matplotlib", "dask", "pandas"} & set(loaded)


@pytest.mark.parametrize("level", _kernels.supported_levels())
def test_environment_chooses_the_build_and_show_config_says_so(level):
    source = "import gdfast; print(gdfast._kernels.level); gdfast.show_config()"
    chosen, config = run_python(source, GDFAST_SIMD=level).split("\n", 1)
    assert chosen == level
    assert level in config


def test_missing_extension_is_an_import_error_that_says_how_to_build():
    message = run_python("""
        import sys
        sys.modules["_gdfast"] = None
        try:
            import gdfast
        except ImportError as error:
            print(error)
    """)
    assert "pip install" in message
