"""How many tasks are done, and the time that the rest should take."""

from collections import Counter
from collections.abc import Sequence

from gkx.training.work import Work


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60:02d} min"


class Progress:
    """Each model's remaining rows are costed at its own seconds per row so far."""

    def __init__(self, tasks: Sequence[Work], workers: int) -> None:
        self.total, self.done, self.workers = len(tasks), 0, workers
        self.tasks_left = Counter(task.key for task in tasks)
        self.rows_left: Counter[str] = Counter()
        self.pace: dict[str, list[tuple[float, int]]] = {}
        for task in tasks:
            self.rows_left[task.key] += task.rows

    def finish(self, task: Work, seconds: float) -> None:
        self.done += 1
        self.tasks_left[task.key] -= 1
        self.rows_left[task.key] -= task.rows
        self.pace.setdefault(task.key, []).append((seconds / self.workers, task.rows))

    def abandon(self, key: str) -> None:
        self.total -= self.tasks_left.pop(key)
        del self.rows_left[key]

    def position(self) -> str:
        return f"[{self.done:{len(str(self.total))}}/{self.total}]"

    def remaining(self) -> str:
        waiting = +self.rows_left
        if not waiting:
            return "done"
        seconds = 0.0
        for key in waiting.keys() & self.pace.keys():
            # A model's first window also pays for loading and compiling.
            timed = self.pace[key][1:] or self.pace[key]
            seconds += waiting[key] * sum(s for s, _ in timed) / sum(rows for _, rows in timed)
        if untimed := len(waiting.keys() - self.pace.keys()):
            return f"over {duration(seconds)} left ({untimed} to time)"
        return f"about {duration(seconds)} left"
