import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

pytest.register_assert_rewrite("support")

from support import LINEAR, LOGISTIC  # noqa: E402

from gdfast import _kernels  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def serial_blas():
    """Idle BLAS threads spin, and stall the kernels' threads after every call of the reference."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture(params=[LINEAR, LOGISTIC], ids=str, scope="session")
def model(request):
    return request.param


@pytest.fixture(params=["batch", "stochastic"], scope="session")
def method(request):
    return request.param


@pytest.fixture(params=_kernels.supported_levels())
def simd_level(request):
    """Run the test once on each build of the kernels that this processor supports."""
    previous = _kernels.level
    _kernels.use(request.param)
    yield request.param
    _kernels.use(previous)
