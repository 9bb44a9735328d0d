from retinue.agents.backends import resume
from retinue.agents.base import secrets
from retinue.agents.base.screening import without_hidden
from retinue.agents.history import search
from retinue.agents.history.changes import OWNER, Author
from retinue.agents.memory import forgetting, recall
from retinue.agents.profile import edits
from retinue.agents.profile.files import Edit
from retinue.agents.profile.profile import Profile
from retinue.agents.profile.targets import MEMORY, SHARED
from retinue.daemon.app import Call
from retinue.daemon.methods.registry import serves
from retinue.daemon.process import reserve
from retinue.ipc.protocol import memory as api


async def write_as_owner(profile: Profile, path: str, edit: Edit) -> api.Written:
    written = await profile.db.run(profile.files.write, path, edit, OWNER)
    return api.Written(path=path, change=written.change)


@serves(api.SHOW)
async def show(call: Call, params: api.ShowMemory) -> api.Memory:
    async with call.profile(params) as profile:
        path = profile.targets.resolve(params.target, profile.settings.load().zone)
        return api.Memory(
            path=path,
            text=await profile.db.run(profile.files.read, path) or "",
            shared=await profile.db.run(profile.files.read, SHARED) or "",
            notes=[note for note in profile.targets.notes() if note != MEMORY],
        )


@serves(api.ADD)
async def add(call: Call, params: api.Add) -> api.Written:
    async with call.profile(params) as profile:
        path = SHARED if params.shared else MEMORY
        return await write_as_owner(profile, path, edits.append(params.text))


@serves(api.WRITE)
async def write(call: Call, params: api.Write) -> api.Written:
    async with call.profile(params) as profile:
        path = profile.targets.resolve(params.target, profile.settings.load().zone)
        return await write_as_owner(profile, path, edits.revise(params.base, params.text))


@serves(api.PROPOSE)
async def propose(call: Call, params: api.Propose) -> api.Written:
    text = without_hidden(params.text)  # the owner can only approve what they can see
    edit = edits.replace(params.old, text) if params.old else edits.append(text)
    author = Author(_one_line(params.origin), comment=params.comment and _one_line(params.comment))
    async with call.profile(params) as profile:
        path = profile.targets.resolve(params.target, profile.settings.load().zone)
        written = await profile.db.run(profile.files.propose, path, edit, author)
    return api.Written(path=path, change=written.change)


def _one_line(text: str) -> str:
    return secrets.mask(" ".join(without_hidden(text).split()))


@serves(api.SEARCH)
async def find(call: Call, params: api.Search) -> api.Hits:
    async with call.profile(params) as profile:
        hits = await profile.db.run(recall.find, profile.targets, params.query, params.limit)
    return api.Hits(
        hits=[
            (api.NoteHit if isinstance(hit, search.NoteHit) else api.MessageHit).model_validate(hit)
            for hit in hits
        ]
    )


@serves(api.FORGET)
async def forget(call: Call, params: api.Forget) -> api.Forgotten:
    fact = forgetting.Fact(params.text)
    with reserve.given_up(call.daemon.home.path):
        async with call.profile(params) as profile:
            how = profile.targets, profile.files, fact, params.purge, params.dry_run
            try:
                forgotten = await profile.db.run(forgetting.forget, *how)
            finally:
                if not params.dry_run:
                    resume.discard(profile.folder)
    return api.Forgotten.model_validate(forgotten)
