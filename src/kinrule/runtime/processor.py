"""What the processor that Numba compiles for can do."""

from functools import cache

from llvmlite import binding
from numba import config


@cache
def features() -> frozenset[str]:
    """LLVM's names for the enabled features. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES choose another processor."""
    listed = config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()
    enabled = {name[1:] for name in listed.split(",") if name.startswith("+")}
    return frozenset(name for name in enabled if config.ENABLE_AVX or not name.startswith("avx"))
