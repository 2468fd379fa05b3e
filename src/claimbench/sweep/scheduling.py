"""Submit the jobs that are not done, and wait for them."""

import time
from collections.abc import Sequence

from claimbench.reporting.tables import one_line
from claimbench.sweep import local, slurm
from claimbench.sweep.jobs import LOG, Job

LOG_LINES = 5
QUEUE_RETRIES = 30

Executor = local.Local | slurm.Slurm


def running(jobs: Sequence[Job]) -> list[Job]:
    """List the jobs that are queued or at work, whichever sweep submitted them and to whichever executor."""
    found = {*local.running(jobs), *slurm.running(jobs)}
    return [job for job in jobs if job in found]


def complete(jobs: Sequence[Job], executor: Executor) -> None:
    """Submit each job that is not done at most once, and wait. What then fails is left to the next sweep."""
    active = running(jobs)
    inherited = set(active)
    waiting = [job for job in jobs if job not in active and (job.shortfall() or not job.is_reusable)]

    def say(job: Job, news: str) -> None:
        print(one_line(f"[{len(jobs) - len(active) - len(waiting)}/{len(jobs)}] {job.model}: {news}"), flush=True)

    for job in jobs:
        if job not in waiting:
            say(job, "still running" if job in active else "already done")
    while active or waiting:
        while waiting and len(active) < executor.parallel:
            active.append(job := waiting.pop(0))
            job.forget()
            say(job, f"submitted as {executor.submit(job)}")
        still = [*_poll(active, executor.poll_seconds), *executor.supervise()]
        for job in [job for job in active if job not in still]:
            active.remove(job)
            shortfall = job.shortfall()
            if shortfall and job in inherited:
                inherited.remove(job)
                waiting.append(job)
            say(job, f"not done ({shortfall}); logs are in {job.folder}" if shortfall else "done")
            if shortfall:
                print(*(f"    {one_line(line)}\n" for line in _log_tail(job)), sep="", end="", flush=True)


def _poll(jobs: Sequence[Job], seconds: float) -> list[Job]:
    """List the jobs that still run. A busy Slurm controller drops a query now and then, so that is asked again."""
    for _ in range(QUEUE_RETRIES):
        time.sleep(seconds)
        try:
            return running(jobs)
        except slurm.QueueUnknown as error:
            print(error, flush=True)
    return running(jobs)


def _log_tail(job: Job) -> list[str]:
    log = job.folder / LOG
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines() if log.exists() else []
    return [line for line in lines if line.strip()][-LOG_LINES:]
