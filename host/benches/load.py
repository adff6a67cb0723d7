"""Holds clients on a running `gr serve`, and prints its throughput, errors and memory over time.

Each client sends its next query as soon as it has an answer. A token is read from GR_TOKEN.
"""

import argparse
import itertools
import json
import os
import sys
import threading
import time
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

HEADERS = {"Content-Type": "application/json"}
if token := os.environ.get("GR_TOKEN"):
    HEADERS["Authorization"] = f"Bearer {token}"


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def read_bodies(path: Path) -> list[bytes]:
    lines = [line for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]
    queries = [json.loads(line)["text"] for line in lines] if path.suffix == ".jsonl" else lines
    return [json.dumps({"query": query}).encode() for query in queries]


def ask_until(stop: threading.Event, server: str, bodies: list[bytes], tally: Tally) -> None:
    connection = HTTPConnection(server, timeout=60)
    for body in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(bodies)):
        start = time.perf_counter()
        try:
            connection.request("POST", "/search", body, HEADERS)
            reply = connection.getresponse()
            text = reply.read()
            if reply.status == 200:
                tally.latencies.append(time.perf_counter() - start)
            else:
                tally.errors.append(f"{reply.status} {text!r}")
        except (OSError, HTTPException) as error:
            tally.errors.append(repr(error))
            connection.close()


def resident_megabytes(server: str) -> float:
    connection = HTTPConnection(server, timeout=60)
    connection.request("GET", "/metrics", headers=HEADERS)
    metrics = connection.getresponse().read().decode()
    for line in metrics.splitlines():
        if line.startswith("process_resident_memory_bytes "):
            return float(line.split()[1]) / 1e6
    sys.exit(f"the server's metrics do not give its memory: {metrics}")


def hold(server: str, bodies: list[bytes], clients: int, seconds: float, readings: int) -> tuple[float, int]:
    """Returns the queries answered a second, and the number of errors."""
    print(f"\nclients: {clients}\n seconds  queries/s  errors  memory, MB")
    print(f"{0:8.1f}{'':19}{resident_megabytes(server):12.1f}")
    tally, stop, start = Tally(), threading.Event(), time.perf_counter()
    offsets = [client * len(bodies) // clients for client in range(clients)]
    threads = [
        threading.Thread(target=ask_until, args=(stop, server, bodies[at:] + bodies[:at], tally), daemon=True)
        for at in offsets
    ]
    for thread in threads:
        thread.start()
    answered, elapsed = 0, 0.0
    for reading in range(1, readings + 1):
        time.sleep(max(0.0, start + seconds * reading / readings - time.perf_counter()))
        before, since = answered, elapsed
        answered, elapsed = len(tally.latencies), time.perf_counter() - start
        rate = (answered - before) / (elapsed - since)
        print(f"{elapsed:8.1f}{rate:11.1f}{len(tally.errors):8}{resident_megabytes(server):12.1f}", flush=True)
    stop.set()
    for thread in threads:
        thread.join()

    rate = len(tally.latencies) / (time.perf_counter() - start)
    ranked = sorted(tally.latencies) or [float("nan")]
    median, slow = (1000 * ranked[int(share * len(ranked))] for share in (0.5, 0.99))
    print(f"{rate:.1f} queries/s, median {median:.1f} ms, 99th percentile {slow:.1f} ms, errors: {len(tally.errors)}")
    if tally.errors:
        print(f"the first error: {tally.errors[0]}")
    return rate, len(tally.errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path, help="BEIR's queries.jsonl, or plain lines")
    parser.add_argument("--url", default="http://127.0.0.1:8470")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 64], help="each number is held in turn")
    parser.add_argument("--seconds", type=float, default=60, help="for each number of clients")
    parser.add_argument("--readings", type=int, default=12, help="how many lines to print in that time")
    args = parser.parse_args()
    server, bodies = urlsplit(args.url).netloc, read_bodies(args.queries)
    results = [hold(server, bodies, clients, args.seconds, args.readings) for clients in args.clients]
    rates, errors = zip(*results, strict=True)
    if len(rates) > 1 and rates[0]:
        print(f"\n{args.clients[-1]} clients get {rates[-1] / rates[0]:.2f} times the throughput of {args.clients[0]}")
    sys.exit(1 if any(errors) else 0)


if __name__ == "__main__":
    main()
