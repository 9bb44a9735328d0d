"""Answering the owner's updates: messages one after another, and buttons and `/stop` at once."""

import asyncio
import logging
import secrets
from collections import defaultdict
from dataclasses import replace

from telegram import CallbackQuery, Message, Update

from retinue.ipc import slash
from retinue.ipc.async_client import AsyncClient
from retinue.ipc.bridges.telegram import answering, commands, content
from retinue.ipc.bridges.telegram.buttons import Buttons, proposals
from retinue.ipc.bridges.telegram.line import Line
from retinue.ipc.bridges.telegram.markup import Span, render, styled
from retinue.ipc.bridges.telegram.progress import Progress
from retinue.ipc.bridges.telegram.store import Job, Letter, Mark, Store, Thread, plain
from retinue.ipc.wire import Json, RetinueError

_ALBUM_SECONDS = 1  # its photos come as separate updates
_UNREADABLE = "Retinue cannot read that kind of message. Send it as text."
_ELSEWHERE = "/new starts a new session, and /agent picks another agent."

log = logging.getLogger(__name__)


class Responder:
    def __init__(self, line: Line, store: Store, owner: int) -> None:
        self._line = line
        self._store = store
        self._owner = owner
        self._buttons = Buttons(store)
        self._stops: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)
        thread = store.conversation()
        self._chat = slash.Conversation(thread.agent, thread.session) if thread else None

    def take(self, body: Json) -> None:
        try:
            message = Update.de_json(body, self._line.bot).message
        except (TypeError, KeyError, ValueError):
            self._store.post([replace(plain(_UNREADABLE), key=f"update {body['update_id']}")])
            return
        if message and not (message.text or message.effective_attachment):
            return  # Telegram's own remark, such as that a message was pinned
        command = message and content.command_in(message)
        urgent = message is None or bool(command and command[0] in commands.URGENT)
        self._store.receive(body["update_id"], body, urgent)

    async def notify(self, notification: Json) -> None:
        agent = notification["agent"]
        thread = Thread(agent, notification["session"])
        title = styled(f"{agent}: {notification['title']}", "bold")
        spans = [title, Span("\n"), *render(notification["text"])]
        key = f"notification {agent} {notification['id']} {notification['at']}"
        async with _connect() as daemon:
            self._store.post([Letter(spans, thread, key=key), *await proposals(daemon, thread)])

    async def run(self, urgent: bool) -> None:
        while True:
            if not (jobs := self._store.jobs(urgent)):
                await self._store.changed()
                continue
            group = await self._with_album(jobs[0])
            try:
                letters = await self._answer(group)
            except RetinueError as error:
                if error.kind == "unreachable":  # left open, for the next daemon's bridge
                    raise
                letters = [plain(str(error))]
            except Exception as error:  # or this update would block all that follow it
                log.exception("an update failed")
                letters = [plain(f"That hit a bug in Retinue ({type(error).__name__}).")]
            chat = None if urgent else self._chat
            now_in = Thread(chat.agent, chat.session) if chat else None
            self._store.post(letters, [job.id for job in group], now_in)
            self._stops.pop(group[0].id, None)

    async def _with_album(self, job: Job) -> list[Job]:
        def album_of(job: Job) -> object:
            return job.body.get("message", {}).get("media_group_id")

        if not (album := album_of(job)):
            return [job]
        await asyncio.sleep(_ALBUM_SECONDS)
        group = [each for each in self._store.jobs(urgent=False) if album_of(each) == album]
        return [each for each in group if not job.mark or each.id in job.mark.updates]

    async def _answer(self, group: list[Job]) -> list[Letter]:
        job, updates = group[0], [Update.de_json(job.body, self._line.bot) for job in group]
        if query := updates[0].callback_query:
            return await self._press(query)
        messages = [update.message for update in updates if update.message]
        command = content.command_in(messages[0])
        if command and command[0] == "stop":
            return self._stop(job)
        progress = Progress(self._line, self._store, self._owner, job)
        async with progress.shown(), _connect() as daemon:
            if self._chat is None:
                agent = (await daemon.call("agent/show"))["name"]
                self._chat = self._chat or slash.Conversation(agent)
            if command:
                return await self._command(job, *command, daemon, self._chat)
            try:
                mark = job.mark or await self._place(group, messages, daemon, self._chat)
                self._chat.agent, self._chat.session = mark.agent, mark.session
                spans = await self._converse(job, mark, messages, progress)
                thread = Thread(mark.agent, mark.session)
                return [Letter(spans, thread), *await proposals(daemon, thread)]
            except RetinueError as error:
                if error.kind != "not_found":
                    raise
                return [plain(f"{error} {_ELSEWHERE}")]

    async def _press(self, query: CallbackQuery) -> list[Letter]:
        await self._line.if_possible(query.answer)
        async with _connect() as daemon:
            letters = await self._buttons.press(query.data or "", daemon)
        if isinstance(query.message, Message):
            await self._line.if_possible(query.edit_message_reply_markup)
        return letters

    def _stop(self, stop: Job) -> list[Letter]:
        jobs = self._store.jobs(urgent=False)
        if not jobs or jobs[0].id > stop.id:
            return [plain("Nothing is running.")]
        self._stops[jobs[0].id].set()
        return []

    async def _command(
        self, job: Job, name: str, text: str, daemon: AsyncClient, chat: slash.Conversation
    ) -> list[Letter]:
        if name not in commands.URGENT:  # those do no harm twice
            if job.mark:
                return [
                    plain(f"A restart cut /{name} short. It may have taken effect all the same.")
                ]
            self._store.mark(Mark([job.id]))
        running = asyncio.create_task(commands.run(name, text, daemon, chat))
        stopped = asyncio.create_task(self._stops[job.id].wait())
        done, left = await asyncio.wait([running, stopped], return_when=asyncio.FIRST_COMPLETED)
        for task in left:
            task.cancel()
        return [Letter(running.result()) if running in done else plain("Stopped.")]

    async def _place(
        self,
        group: list[Job],
        messages: list[Message],
        daemon: AsyncClient,
        chat: slash.Conversation,
    ) -> Mark:
        thread = self._replied_thread(messages) or Thread(chat.agent, chat.session)
        session = thread.session or (await daemon.call("session/create", agent=thread.agent))["id"]
        self._store.mark(
            mark := Mark([job.id for job in group], thread.agent, session, secrets.token_hex(16))
        )
        return mark

    async def _converse(
        self, job: Job, mark: Mark, messages: list[Message], progress: Progress
    ) -> list[Span]:
        if mark.key is None:  # there is no telling whether it arrived
            return [styled(answering.RESTARTED, "italic")]
        replied = self._replied_thread(messages)
        params = {
            "agent": mark.agent,
            "session": mark.session,
            "key": mark.key,
            "text": "\n".join(filter(None, map(content.own_words, messages))),
            "attachments": await content.attachments(
                self._line, messages, bool(replied and replied.session)
            ),
        }
        return await answering.answer(params, self._buttons, progress, self._stops[job.id])

    def _replied_thread(self, messages: list[Message]) -> Thread | None:
        replied = messages[0].reply_to_message
        return self._store.thread_of_message(replied.message_id) if replied else None


def _connect() -> AsyncClient:
    return AsyncClient(name="telegram", start=False)
