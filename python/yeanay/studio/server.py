"""Serves the page, its WebSocket and its files on the loopback interface."""

import json
import mimetypes
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
import websockets  # noqa: F401 - else its absence would show only when the page connects
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.websockets import WebSocket, WebSocketDisconnect

from yeanay._core import Error
from yeanay.base.file_lock import lock_model_file
from yeanay.base.files import read_bytes
from yeanay.listening.model import Model
from yeanay.studio import storage, uploads
from yeanay.studio.auth import AuthMiddleware
from yeanay.studio.model_store import MODEL_FILENAME, ModelStore
from yeanay.studio.request_handler import RequestHandler
from yeanay.studio.speaker_registry import SpeakerRegistry
from yeanay.studio.study_directory import StudyDirectory

MAX_MESSAGE_BYTES = 256_000
_REPLACED_CLOSE_CODE = 4000  # another page has connected; also in page/socket.js


@contextmanager
def open_studio(directory: Path, model: Model, port: int = 0) -> Iterator["Studio"]:
    """Creates and locks `directory`, and yields a studio that uses it.

    Args:
        directory: Where the model, the games and the study are saved.
        model: The model to start from, if `directory` has none.
        port: The TCP port; 0 for any free one.

    Raises:
        Error: `directory` is not writable or is in use, or `port` is unavailable.
    """
    directory = directory.resolve()
    existing = next(filter(os.path.exists, (directory, *directory.parents)))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise Error(f"cannot write to {directory}: {existing} is not a writable directory")
    storage.make_directory(directory)
    with lock_model_file(directory / MODEL_FILENAME):
        yield Studio(directory, model, port)


class Studio:
    """The server. It binds its port on construction, and serves only the latest page to connect.

    Attributes:
        store: The store of the model that is being adapted.
        url: The page's address, which contains the access token.
        single_use_url: An address that redirects to `url` once.
    """

    def __init__(self, directory: Path, model: Model, port: int = 0) -> None:
        self.store = ModelStore(directory, model)
        self._study, self._registry = StudyDirectory(directory), SpeakerRegistry(self.store)
        self._websocket: WebSocket | None = None
        self._handler = RequestHandler(self._registry, self._study)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise Error(f"cannot use port {port}: {os.strerror(error.errno or 0)}") from error
        self._port = self._socket.getsockname()[1]
        self._token, self._single_use_token = secrets.token_hex(16), secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{self._port}/{self._token}/"
        self.single_use_url = f"http://127.0.0.1:{self._port}/{self._single_use_token}/"

    def serve(self) -> None:
        """Serves requests until Ctrl-C."""
        mimetypes.add_type("text/javascript", ".js")  # the Windows registry may override it
        routes = [
            WebSocketRoute("/socket", self._handle_websocket),
            Route("/voice.yeanay", self._send_model),
            Route("/upload", self._receive_upload, methods=["POST"]),
            Route("/upload.wav", self._send_uploaded_wav),
            Route("/recordings/{speaker}/{index:int}", self._send_recording),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
        ]
        app = Starlette(
            routes=[Mount(f"/{self._token}", routes=routes)],
            exception_handlers={Error: _reject_request, ClientDisconnect: _reject_request},
        )
        config = uvicorn.Config(
            AuthMiddleware(app, self._port, self._token, self._single_use_token),
            log_level="error",
            lifespan="off",
            proxy_headers=False,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])

    async def _handle_websocket(self, websocket: WebSocket) -> None:
        await websocket.accept()
        previous, self._websocket = self._websocket, websocket
        self._handler = handler = RequestHandler(self._registry, self._study)
        # Starlette raises RuntimeError for a socket that is already closed.
        with suppress(WebSocketDisconnect, RuntimeError):
            if previous:
                await previous.close(_REPLACED_CLOSE_CODE)
        with suppress(WebSocketDisconnect):
            while (received := await websocket.receive())["type"] == "websocket.receive":
                if self._websocket is not websocket:
                    break
                if (text := received.get("text")) is None:
                    messages = list(handler.handle_audio(received["bytes"]))
                else:
                    messages = [handler.handle_request(text)]
                for message in messages:
                    if self._websocket is websocket:
                        await websocket.send_text(json.dumps(message))

    async def _send_model(self, request: Request) -> Response:
        return Response(self.store.model.to_bytes(), media_type="application/octet-stream")

    async def _receive_upload(self, request: Request) -> Response:
        length = request.headers.get("content-length")
        if length is None or "transfer-encoding" in request.headers:
            return JSONResponse({"error": "an upload must have a Content-Length header"}, 411)
        if int(length) > uploads.MAX_BYTES:
            limit = uploads.MAX_BYTES // 10**6
            return JSONResponse({"error": f"the file is over the limit of {limit} MB"}, 413)
        contents = await request.body()
        upload = await run_in_threadpool(uploads.process_upload, contents, self.store.model)
        return JSONResponse(self._handler.handle_upload(upload))

    async def _send_uploaded_wav(self, request: Request) -> Response:
        return Response(self._handler.uploaded_wav, media_type="audio/wav")

    async def _send_recording(self, request: Request) -> Response:
        session = self._study.read_session(request.path_params["speaker"])
        path = session.directory / session.get_slot(request.path_params["index"]).filename
        return Response(read_bytes(path), media_type="audio/wav")


def _reject_request(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, 400)
