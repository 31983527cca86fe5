"""Starts a server on loopback, and loads it from a client that takes little of the cores that they share."""

import asyncio
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from compare import Failure

HOST = "127.0.0.1"


@dataclass
class Outcome:
    seconds: float
    latencies: list[float]
    answers: list[Any]


@contextmanager
def serving(command: list[str], health: str) -> Iterator[int]:
    """Gives the port, once the server is ready."""
    with socket.create_server((HOST, 0)) as unused:
        port = unused.getsockname()[1]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*command, "--host", HOST, "--port", str(port)], stdout=quiet, stderr=quiet) as server:
        try:
            while server.poll() is None:
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with suppress(OSError), direct.open(f"http://{HOST}:{port}{health}"):
                    break
                time.sleep(0.1)
            else:
                raise Failure(f"exit {server.returncode}: {' '.join(command)}")
            yield port
        finally:
            server.terminate()


async def send_all(port: int, requests: list[bytes], clients: int) -> Outcome:
    latencies, bodies = [0.0] * len(requests), [b""] * len(requests)
    waiting = iter(enumerate(requests))

    async def send_in_turn() -> None:
        reader, writer = await asyncio.open_connection(HOST, port)
        for index, request in waiting:
            start = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            bodies[index] = await reader.readexactly(int(head.split(b"Content-Length: ")[1].split(b"\r")[0]))
            latencies[index] = time.perf_counter() - start
            if not head.startswith(b"HTTP/1.1 200"):
                raise Failure(bodies[index].decode())
            if b"Connection: close" in head:
                writer.close()
                reader, writer = await asyncio.open_connection(HOST, port)
        writer.close()

    start = time.perf_counter()
    await asyncio.gather(*(send_in_turn() for _ in range(clients)))
    return Outcome(time.perf_counter() - start, latencies, [json.loads(body) for body in bodies])


def load(port: int, path: str, bodies: list[Any], clients: int) -> Outcome:
    """Each client sends the next request when its last one is answered."""
    head = f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: "
    requests = [f"{head}{len(text)}\r\n\r\n{text}".encode() for text in map(json.dumps, bodies)]
    return asyncio.run(send_all(port, requests, clients))
