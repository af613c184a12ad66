"""Publishes one tool call to a running daemon, with nothing but the standard library.

    UMBILICAL_TOKEN=$(cat ~/.local/state/umbilical/token) python3 publish.py coder
"""

import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

URL = os.environ.get("UMBILICAL_URL", "http://127.0.0.1:7385")
TOKEN = os.environ["UMBILICAL_TOKEN"]

Json = dict[str, Any]


def call(method: str, path: str, body: Json | list[Json]) -> Json:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    # NaN is not JSON, and would spoil the whole array.
    data = json.dumps(body, allow_nan=False).encode()
    request = urllib.request.Request(URL + path, data, headers, method=method)
    try:
        with urllib.request.urlopen(request) as response:
            answer: Json = json.load(response)
            return answer
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{method} {path}: {json.load(error)['error']}") from None


def main(agent_id: str) -> None:
    agent = "/agents/" + urllib.parse.quote(agent_id, safe="")
    # This loads the agent, or replaces its config. Leave it out if `serve` loads it from a folder.
    call("PUT", agent, {"umbilical": {"log": {"enabled": True}}})

    turn = {"source": "agent:turn-1", "turn_id": "turn-1"}
    tool = {"id": "call-1", "name": "search"}
    started = {**tool, "input": {"query": "lock-free rings", "token": "observers never see this"}}
    completed = {**tool, "result": {"content": "3 results", "isError": False}, "isError": False}
    events: list[Json] = [
        {"event_type": "tool.started", "payload": started, **turn},
        {"event_type": "tool.completed", "payload": completed, **turn},
    ]
    verdict = call("POST", agent + "/umbilical/events", events)
    for rejection in verdict["rejected"]:
        print(f"event {rejection['line']}: {rejection['error']}", file=sys.stderr)
    print(f"published {verdict['accepted']} events, up to seq {verdict['last_seq']}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "coder")
