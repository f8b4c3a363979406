"""What processes use, by /proc."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

KIB_MB = 1024 / 10**6


class Memory(NamedTuple):
    pss_mb: float
    alone_mb: float  # what the PSS would be if no other program shared their libraries


def memory(pids: list[int]) -> Memory:
    pss_kib = anonymous_kib = 0
    files_kib: Counter[str] = Counter()
    for pid in pids:
        own: Counter[str] = Counter()
        for key, value, *rest in map(str.split, Path(f"/proc/{pid}/smaps").read_text().splitlines()):
            if not key.endswith(":"):
                inode = rest[2]
            elif key == "Pss:":
                pss_kib += int(value)
            elif key == "Rss:":
                own[inode] += int(value)
            elif key == "Anonymous:":
                own[inode] -= int(value)
                anonymous_kib += int(value)
        files_kib |= own
    return Memory(pss_kib * KIB_MB, (anonymous_kib + files_kib.total()) * KIB_MB)


def peak_mb(pid: int) -> float:
    """Not by getrusage, whose peak includes that of the process which started this one. Zero once it has ended."""
    return KIB_MB * sum(map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))


def cpu_s(pids: list[int]) -> float:
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")
