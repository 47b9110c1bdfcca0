import pytest

# Without the imaging extra these tests are skipped; with it they use one thread, as workers do.
pytest.importorskip("SimpleITK").ProcessObject.SetGlobalDefaultNumberOfThreads(1)
