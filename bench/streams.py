"""200 readers of one task whose agent prints 50 lines a second for 10 s.

An event's delay runs from the agent's print to its reader.
The readers share the machine, in one process.
"""

import asyncio
import re
import sys
import time

import psutil

from bench.harness import Figure, quick_agent, scratch
from tests.support.server import TOKEN, Server

READERS, RATE, EVENTS, OLD_POLL_S = 200, 50, 500, 2
AGENT = f"""
import time
time.sleep(3)
start = time.time()
for number in range({EVENTS}):
    time.sleep(max(start + number / {RATE} - time.time(), 0))
    print("tick", number, time.time(), "end", flush=True)
print("Status: done")
"""
TICK = re.compile(rb'"message": "tick (\d+) ([\d.]+) end"')


async def read(port: int, task: str) -> list[float]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    headers = f"Host: localhost\r\nX-API-Key: {TOKEN}\r\n"
    writer.write(f"GET /api/v1/tasks/{task}/events HTTP/1.0\r\n{headers}\r\n".encode())
    numbers, delays, rest = [], [], b""
    while data := await reader.read(1 << 16):
        whole, _, rest = (rest + data).rpartition(b"\n\n")
        for number, printed in TICK.findall(whole):
            numbers.append(int(number))
            delays.append(time.time() - float(printed))
    writer.close()
    assert numbers == list(range(EVENTS)), "an event was lost, repeated or out of order"
    return delays


async def read_all(port: int, task: str) -> list[list[float]]:
    return await asyncio.wait_for(asyncio.gather(*(read(port, task) for _ in range(READERS))), 120)


def measure() -> list[Figure]:
    with scratch() as project:
        quick_agent(project, "a", f"{sys.executable} {project.write('../agent.py', AGENT)}")
        server = Server(project).start()
        delays = sorted(
            d for one in asyncio.run(read_all(server.port, server.create())) for d in one
        )
        megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
    slow = delays[len(delays) * 99 // 100]
    return [
        Figure(
            "An event's delay, 99th percentile, 200 streams",
            f"{slow * 1000:.0f} ms",
            "a 2 s poll",
            slow / OLD_POLL_S,
            1 / 20,
        ),
        Figure("The server's memory after that", f"{megabytes:.0f} MB", "80 MB", megabytes / 80, 1),
    ]
