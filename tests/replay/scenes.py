"""The workloads that between them fill every part of a recording, and the findings of each."""
from typing import NamedTuple


class Scene(NamedTuple):
    seconds: int
    findings: dict[str, list[str]]


SCENES = {
    "hangs": Scene(3, {
        "glibc/deadlock": ["deadlock"],
        "glibc/orphan": ["orphaned_lock"],
        "glibc/long_wait": ["long_wait"],
        "glibc/followers": [],
        "glibc/idle": [],
        "ruby/hang deadlock monitor": ["deadlock"],
        "ruby/pool idle": ["pool_exhaustion"],
        "ruby/executor own_queue": ["stalled_workers"],
        "java/Stuck -Xmx32m exited": ["orphaned_lock"],
    }),
    "convoy": Scene(2, {"glibc/convoy": ["lock_contention"]}),
    "mutex_probe": Scene(3, {"ruby/takes monitor": ["lock_contention"]}),
    "gvl": Scene(2, {"ruby/gvl": ["gvl_contention"]}),
    "starvation": Scene(2, {"glibc/starve": []}),
    "ruby_gc": Scene(3, {"ruby/garbage malloc": ["gc_pressure"]}),
    "jvm_gc": Scene(3, {"java/Garbage -Xmx64m -XX:+UseSerialGC": ["gc_pressure"]}),
    "leak": Scene(20, {"ruby/memory array": ["memory_growth"]}),
    "false_sharing": Scene(2, {"glibc/sharing atomic": ["cache_line_contention"]}),
    "type_checks": Scene(3, {"java/Pollution": ["secondary_super_cache"]}),
}
