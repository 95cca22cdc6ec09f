"""What this process may use of the machine, within any limits of its container or its job."""

import os
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


def free_memory() -> int:
    """In bytes."""
    free, own = psutil.virtual_memory().available, psutil.Process().memory_info()
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.is_file() else ():
        _, controllers, name = line.split(":", 2)
        if controllers in ("", "memory"):
            group, file = Path(name), "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                path = CGROUPS / controllers / folder.relative_to("/") / file
                if path.is_file() and (limit := path.read_text().strip()).isdigit():
                    free = min(free, int(limit) - own.rss + own.shared)
    return int(free)


def gpus() -> list[str]:
    """The names by which CUDA_VISIBLE_DEVICES selects each GPU that PyTorch sees."""
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return visible.split(",")[:count] if visible else list(map(str, range(count)))
