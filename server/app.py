"""The FastAPI application."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from beamscribe.devices import Array, InputError, preset_names
from beamscribe.server.errors import Refusal
from beamscribe.server.guard import Guard, refusal_response
from beamscribe.server.messages import protocol_schema
from beamscribe.server.protocols import deepgram, followers, native, openai, vosk
from beamscribe.server.service import Service, TheService

_CONSOLE = Path(__file__).parent / "console"
_POLICY = "default-src 'self'; connect-src 'self' ws: wss:; img-src 'self' data:; frame-ancestors 'none'"

router = APIRouter()
ROUTERS = router, native.router, followers.router, vosk.router, deepgram.router, openai.router


@router.get("/")
async def console() -> Response:
    return FileResponse(_CONSOLE / "index.html", headers={"Content-Security-Policy": _POLICY})


@router.get("/healthz")
async def health(service: TheService) -> Response:
    status = "hung" if service.scheduler.is_hung else "room_failed" if service.has_lost_a_room else "ok"
    return JSONResponse({"status": status}, 200 if status == "ok" else 503)


@router.get("/readyz")
async def readiness(service: TheService) -> Response:
    status = "draining" if service.draining else "ready" if service.ready.is_set() else "loading"
    return JSONResponse({"status": status}, 200 if status == "ready" else 503)


@router.get("/metrics")
async def metrics(service: TheService) -> Response:
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/arrays")
async def presets() -> dict[str, Array]:
    return {name: Array.preset(name) for name in preset_names()}


@router.get("/v1/schema")
async def schema() -> Response:
    return JSONResponse(protocol_schema())


async def _refuse(_: Request, error: Exception) -> Response:
    return refusal_response(error if isinstance(error, Refusal) else Refusal("bad_request", str(error)))


def create_app(service: Service, token: str | None) -> FastAPI:
    app = FastAPI(title="Beamscribe", openapi_url=None, exception_handlers={Refusal: _refuse, InputError: _refuse})
    app.state.service = service
    for routes in ROUTERS:
        app.include_router(routes)
    app.mount("/console", StaticFiles(directory=_CONSOLE))
    app.add_middleware(Guard, settings=service.settings.server, token=token)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=service.settings.server.origins,
        allow_methods=["*"],
        allow_headers=["*"],
    )
    return app
