"""Starting tasks when they are due, and seeing each run to its end."""

import asyncio
import logging
from datetime import datetime

from retinue.agents.history import sessions
from retinue.agents.history.database import Db
from retinue.agents.policy.runtime import Runtime
from retinue.agents.profile.profile import Profile
from retinue.agents.tasks import files, outcomes, timetable
from retinue.agents.tasks.definition import Task
from retinue.agents.tasks.inbox import Inbox
from retinue.agents.tasks.outcomes import Ending
from retinue.daemon.background import actions
from retinue.daemon.background.delivery import Delivery
from retinue.daemon.background.wakeups import Wakeups
from retinue.daemon.profiles import Profiles
from retinue.daemon.turns.running import Turns
from retinue.ipc.wire import RetinueError

AT_ONCE = 32

log = logging.getLogger(__name__)

_INTERRUPTED = Ending("interrupted", "The daemon was stopped or paused while it ran.")
_BROKEN = Ending("failed", "It broke off unexpectedly. `retinue logs` says why.")


class Scheduler:
    def __init__(
        self, profiles: Profiles, runtime: Runtime, turns: Turns, delivery: Delivery
    ) -> None:
        self.wakeups = Wakeups(self._do_due_work, runtime.clock)
        self.running: dict[tuple[str, str], asyncio.Task[timetable.TaskRun | None]] = {}
        self._profiles = profiles
        self._runtime = runtime
        self._turns = turns
        self._delivery = delivery
        self._room = asyncio.Semaphore(AT_ONCE)
        self._had_tasks: set[str] = set()

    def wake(self, agent: str) -> None:
        """Look again at an agent's tasks, which may have changed."""
        if agent in self._had_tasks or files.present(self._runtime.home.agents / agent):
            self.wakeups.wake(agent)

    async def run_now(self, agent: str, name: str, task: Task) -> timetable.TaskRun:
        """Give a task an extra run at the owner's request, so even while paused."""
        if (agent, name) in self.running:
            raise RetinueError("busy", f"The task {name} is running. Wait for it to end.")
        await asyncio.wait([running := self._start(agent, name, task, when_due=False)])
        if running.cancelled() or not (run := running.result()):
            raise RetinueError("busy", "The daemon was just stopped or paused. Run the task again.")
        return run

    async def interrupt(self) -> None:
        running = list(self.running.values())
        for task in running:
            if not task.cancelling():
                task.cancel()
        if running:
            await asyncio.wait(running)

    async def close(self) -> None:
        await self.wakeups.close()
        await self.interrupt()

    async def _do_due_work(self, agent: str) -> datetime | None:
        home = self._runtime.home
        if home.paused or not (home.agents / agent).is_dir():
            return None
        async with self._profiles.open(agent) as profile:
            listing = await asyncio.to_thread(files.load, profile.folder)
            due = await profile.db.run(self._review, profile, listing)
        (self._had_tasks.add if listing.names else self._had_tasks.discard)(agent)
        self._delivery.wake(agent)
        now = self._runtime.clock.now()
        for name, time in due.items():
            if time <= now and (agent, name) not in self.running and not home.paused:
                self._start(agent, name, listing.tasks[name], when_due=True)
        return min((time for time in due.values() if time > now), default=None)

    def _review(self, db: Db, profile: Profile, listing: files.TaskFiles) -> dict[str, datetime]:
        """Tidy up after edits and crashes, and say when each task is next due."""
        now, zone = self._runtime.clock.now(), profile.settings.load().zone
        for run in timetable.unfinished(db):
            if (profile.name, run.task) not in self.running:
                outcomes.record(db, profile, listing.tasks.get(run.task), run.id, _INTERRUPTED, now)
        Inbox(db, profile.folder, now).complain("is invalid", listing.problems, None)
        timetable.forget_others(db, listing.names)
        return {
            name: time
            for name, task in listing.tasks.items()
            if (time := timetable.next_due(db, name, task, now, zone))
        }

    def _start(
        self, agent: str, name: str, task: Task, when_due: bool
    ) -> "asyncio.Task[timetable.TaskRun | None]":
        def ended(running: "asyncio.Task[timetable.TaskRun | None]") -> None:
            del self.running[agent, name]
            self._delivery.wake(agent)
            if not running.cancelled() and (error := running.exception()):
                log.error("the task %s broke off", name, exc_info=error, extra={"agent": agent})
                asyncio.get_running_loop().call_later(60, self.wakeups.wake, agent)
            else:
                self.wakeups.wake(agent)

        running = asyncio.create_task(self._run(agent, name, task, when_due))
        running.add_done_callback(ended)
        self.running[agent, name] = running
        return running

    async def _run(
        self, agent: str, name: str, task: Task, when_due: bool
    ) -> timetable.TaskRun | None:
        clock, job = self._runtime.clock, actions.Job(name, task, sessions.new_id())

        def begin(db: Db) -> int | None:
            now, settings = clock.now(), profile.settings.load()
            # It may have waited its turn for long, and been disabled or removed meanwhile.
            if when_due and not (
                files.still_reads(profile.folder, name, task)
                and timetable.claim(db, name, task, now, settings.zone)
            ):
                return None
            timetable.slot(db, name, task, now)  # its failures are counted there
            sessions.create(db, job.session, f"Task: {name}", "task", settings.identity.role)
            return timetable.begin(db, name, job.session, now)

        def end(db: Db, id: int, ending: Ending) -> timetable.TaskRun:
            if not task.at:  # what fell due during the run would have overlapped it
                timetable.pass_over(db, name, clock.now())
            return outcomes.record(db, profile, task, id, ending, clock.now())

        async with self._room, self._profiles.open(agent) as profile:
            if (id := await profile.db.run(begin)) is None:
                return None
            ending = _BROKEN  # a failure like any other, or it would go on spending unseen
            try:
                ending = await actions.perform(job, profile, self._runtime, self._turns)
            except RetinueError as error:
                ending = Ending("capped" if error.kind == "budget" else "failed", str(error))
            except asyncio.CancelledError:
                ending = _INTERRUPTED
            finally:
                log.info("the task %s ended: %s", name, ending.outcome, extra={"agent": agent})
                run = await profile.db.run(end, id, ending)
            return run
