from datetime import datetime

from retinue.agents.backends import resume
from retinue.agents.base import clock
from retinue.agents.core.messages import Event, Notice
from retinue.agents.history import sessions, transcripts
from retinue.agents.turn import session
from retinue.daemon.app import Call
from retinue.daemon.methods.registry import serves
from retinue.ipc.protocol import session as api
from retinue.ipc.protocol.base import Done, Params


@serves(api.CREATE)
async def create(call: Call, params: Params) -> api.Session:
    async with call.profile(params) as profile:
        role = profile.settings.load().identity.role
        return api.Session.model_validate(await profile.db.run(sessions.create_blank, role))


@serves(api.LIST)
async def list_all(call: Call, params: api.ListSessions) -> api.Sessions:
    async with call.profile(params) as profile:
        found = await profile.db.run(sessions.recent, params.all, params.limit)
    return api.Sessions.model_validate({"sessions": found})


@serves(api.SHOW)
async def show(call: Call, params: api.ShowSession) -> api.Transcript:
    async with call.profile(params) as profile:
        session = await profile.db.run(sessions.get, params.session)
        running = profile.is_claimed(params.session)
        read = transcripts.read if running else transcripts.read_settled
        entries = await profile.db.run(read, params.session)
    return api.Transcript.model_validate(
        vars(session) | {"messages": entries[-(params.last or 0) :]}
    )


@serves(api.WATCH)
async def watch(call: Call, params: api.InSession) -> api.Watched:
    async with call.profile(params) as profile:
        await profile.db.run(sessions.get, params.session)
    # Nothing is awaited from here on, so no event can fall between the answer and the stream.
    call.daemon.turns.watch(call.client, profile.name, params.session)
    turn = call.daemon.turns.running.get((profile.name, params.session))
    events = turn.events.so_far() if turn else []
    return api.Watched(
        session=params.session,
        turn=turn.id if turn else None,
        text="".join(event["text"] for event in events if event["type"] == "text"),
        events=events,
    )


@serves(api.DELETE)
async def delete(call: Call, params: api.InSession) -> Done:
    async with call.profile(params) as profile:
        with profile.claim(params.session):
            await profile.db.run(sessions.delete, params.session)
            resume.discard(profile.folder, params.session)
    return Done()


@serves(api.IMPORT)
async def import_session(call: Call, params: api.Import) -> api.Imported:
    async with call.profile(params) as profile:
        zone = profile.settings.load().zone
        now = datetime.now().astimezone(zone)
        messages = [
            sessions.Said(m.role, m.text, clock.parse(m.at, zone) if m.at else now, m.author)
            for m in params.messages
        ]
        session = await profile.db.run(sessions.import_session, params.title, messages)
    return api.Imported(session=session)


@serves(api.COMPACT)
async def compact(call: Call, params: api.InSession) -> api.Compacted:
    events: list[Event] = []
    async with call.profile(params) as profile:
        scope = call.scope(profile, "chat", events.append)
        summary = await call.while_connected(session.compact_now(scope, params.session))
    warnings = [event.text for event in events if isinstance(event, Notice)]
    return api.Compacted(summary=summary, warnings=warnings)
