"""How much of the machine this process may use."""

from functools import cache


@cache
def usable_cores() -> int:
    """The cores that affinity and a container's CPU quota leave."""
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=False))
