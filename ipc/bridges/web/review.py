"""Reading changes as diffs, and approving, rejecting and undoing them."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from retinue.ipc.bridges.web.visit import Routes, Visit
from retinue.ipc.wire import Json, RetinueError

routes = Routes()


@routes.get("/agents/{agent}/changes")
async def changes(visit: Visit) -> Response:
    status = visit.query.get("status")
    listed = await visit.call("changes/list", status=status, limit=visit.limit)
    return visit.render("changes", status=status, page=visit.page_of(listed["changes"]))


@routes.get("/agents/{agent}/changes/{id}")
async def change(visit: Visit) -> Response:
    return visit.render("change", **await _details(visit))


@routes.post("/agents/{agent}/changes/{id}/{decision}")
async def decide(visit: Visit) -> Response:
    if (decision := visit.path["decision"]) not in ("approve", "reject", "undo"):
        raise HTTPException(404)
    try:
        await visit.call(f"changes/{decision}", id=visit.path["id"])
    except RetinueError as error:
        return visit.refuse("change", error, **await _details(visit))
    return visit.redirect("changes", visit.path["id"])


async def _details(visit: Visit) -> Json:
    shown = await visit.call("changes/show", id=visit.path["id"])
    waiting = (await visit.call("changes/list", status="proposed"))["changes"]
    others = [other["id"] for other in waiting if other["id"] != shown["id"]]
    return {"change": shown, "others": others}
