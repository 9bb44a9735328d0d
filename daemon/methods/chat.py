import asyncio
import base64

from retinue.agents.history import sent
from retinue.agents.policy.scope import require_confirmation
from retinue.agents.tasks import reading
from retinue.agents.turn.attachments import Attachment
from retinue.agents.turn.message import NewMessage
from retinue.agents.worker.outgoing import PART_BYTES
from retinue.daemon.app import Call
from retinue.daemon.methods.registry import serves
from retinue.ipc.protocol import chat as api
from retinue.ipc.protocol.base import Done
from retinue.ipc.wire import RetinueError


@serves(api.SEND)
async def send(call: Call, params: api.Send) -> api.Answer:
    require_confirmation(params.tier, params.confirm)
    turns, agent = call.daemon.turns, call.daemon.home.find(params.agent).name
    with turns.arrivals.ticket(agent, params.session) as ticket:
        message = await _message(call, params)
        if params.steer or params.key:
            await call.daemon.resuming.catch_up(agent)
        if params.steer:
            running = await turns.steer(agent, message, call.client, ticket)
        else:
            running = turns.start(agent, message, call.client)
    steered = params.steer and running.message is not message
    return api.Answer(agent=agent, steered=steered, **vars(await running.answer()))


async def _message(call: Call, params: api.Send) -> NewMessage:
    attachments = [
        Attachment(given.name, given.text)
        if isinstance(given, api.TextAttachment)
        else Attachment.from_base64(given.name, given.data)
        for given in params.attachments or ()
    ]
    message = NewMessage(
        params.text,
        await _session(call, params),
        params.role,
        params.tier,
        attachments,
        params.dir,
        params.key,
        private=params.private,
        notification=params.notification,
        resumable=True,
    )
    if params.private:
        async with call.profile(params) as profile:
            call.daemon.turns.private.keep(profile, message.session_id, call.client)
    return message


async def _session(call: Call, params: api.Send) -> str | None:
    """Where a message goes. The notification that it replies to has evidently been read."""
    if params.notification is None:
        return params.session
    async with call.profile(params) as profile:
        await call.daemon.delivery.mark(profile, [params.notification])
        if params.session is not None or params.private:
            return params.session
        return await profile.db.run(reading.session_for_reply, params.notification)


@serves(api.RETRY)
async def retry(call: Call, params: api.Retry) -> api.Answer:
    require_confirmation(params.tier, params.confirm)
    if params.text is not None and not params.text.strip():
        raise RetinueError("invalid", "The text is empty. Leave it out to send the same again.")
    message = NewMessage(
        params.text or "",
        params.session,
        tier=params.tier,
        key=params.key,
        retry=True,
        resumable=True,
    )
    agent = call.daemon.home.find(params.agent).name
    if params.key:
        await call.daemon.resuming.catch_up(agent)
    running = call.daemon.turns.start(agent, message, call.client)
    return api.Answer(agent=agent, steered=False, **vars(await running.answer()))


@serves(api.CANCEL)
async def cancel(call: Call, params: api.Cancel) -> Done:
    await call.daemon.resuming.forgo(params.turn)
    await call.daemon.turns.cancel(params.turn)
    return Done()


@serves(api.FILE)
async def read_file(call: Call, params: api.ReadFile) -> api.FilePart:
    async with call.profile(params) as profile:
        file = await profile.db.run(sent.get, params.id)
        data = await asyncio.to_thread(sent.read, file, min(params.offset, file.size), PART_BYTES)
    return api.FilePart(**vars(file), data=base64.b64encode(data).decode())
