import pytest
from accelerate.state import AcceleratorState


@pytest.fixture(autouse=True)
def fresh_accelerate():
    """accelerate remembers one device and precision per process."""
    AcceleratorState._reset_state(reset_partial_state=True)
