"""Spreading tasks over cores or machines."""

from backtester.research.parallel.tasks import as_finished, progress_bar, run_tasks, worker_count

__all__ = ["as_finished", "progress_bar", "run_tasks", "worker_count"]
