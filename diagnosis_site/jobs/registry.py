"""The registry of task names. Each installed app registers its tasks in its `tasks` module.

`Job.task` stores a task's name, so a function can move without a migration. Functions are
registered by dotted path and imported on first use: only a process that trains a model loads
scikit-learn.
"""

from collections.abc import Callable
from dataclasses import dataclass

from django.utils.module_loading import autodiscover_modules, import_string


@dataclass(frozen=True)
class Task:
    """A registered function.

    Attributes:
        name: A unique name. It is stored, so changing it requires a data migration.
        function_path: The dotted path of the function.
        interval_minutes: How often the scheduler calls the function, or None for a job's task.
    """

    name: str
    function_path: str
    interval_minutes: int | None = None

    def import_function(self) -> Callable[..., object]:
        return import_string(self.function_path)


_tasks: dict[str, Task] = {}


def register_task(name: str, function_path: str) -> None:
    """Register the function at `function_path`, which takes a `JobContext`, as task `name`."""
    _add_task(Task(name, function_path))


def register_periodic_task(name: str, function_path: str, *, interval_minutes: int) -> None:
    """Schedule the function at `function_path` as `name`, to run every `interval_minutes`.

    The function takes no arguments. It runs in the scheduler's own process, so it must be quick
    and idempotent.
    """
    _add_task(Task(name, function_path, interval_minutes))


def get_task(name: str) -> Task:
    """Return the task registered as `name`, or raise `LookupError`."""
    autodiscover_modules("tasks")
    if name not in _tasks:
        raise LookupError(f"No task is registered as {name!r}.")
    return _tasks[name]


def list_tasks() -> list[Task]:
    autodiscover_modules("tasks")
    return list(_tasks.values())


def list_periodic_tasks() -> list[Task]:
    return [task for task in list_tasks() if task.interval_minutes]


def _add_task(task: Task) -> None:
    if task.name in _tasks:
        raise ValueError(f"Task {task.name!r} is already registered.")
    _tasks[task.name] = task
