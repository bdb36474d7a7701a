"""The numba compilation decorator."""

from skseq._kernels.jit import compile_kernel


def test_cache_write_error_does_not_abort_kernel_call(tmp_path, monkeypatch):
    write_attempts = []

    def raise_disk_full(*arguments):
        write_attempts.append(arguments)
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", raise_disk_full)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert compile_kernel(lambda value: value + 1)(2) == 3
    assert write_attempts
