"""Runs one prompt, and approves edits but nothing else: python3 client.py "fix the typo in README.md"

It needs only the standard library.
"""

import itertools
import json
import os
import subprocess
import sys

phi = subprocess.Popen(["phi", "acp", "--mode", "read-only"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
ids = itertools.count(1)


def send(**message):
    phi.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    phi.stdin.flush()


def handle(message):
    params = message["params"]
    if message["method"] == "session/request_permission":
        option = "allow_once" if params["toolCall"].get("kind") == "edit" else "deny"
        print(f"{option}: {params['toolCall']['title']}")
        send(id=message["id"], result={"outcome": {"outcome": "selected", "optionId": option}})
    elif message["method"] == "session/update" and params["update"]["sessionUpdate"] == "agent_message_chunk":
        print(params["update"]["content"]["text"], end="", flush=True)


def request(method, **params):
    """Sends a request, and handles what phi sends until the answer comes."""
    send(id=next(ids), method=method, params=params)
    for line in phi.stdout:
        message = json.loads(line)
        if "method" in message:
            handle(message)
        elif "error" in message:
            sys.exit(message["error"]["message"])
        else:
            return message["result"]
    sys.exit("phi has exited.")


with phi:
    request("initialize", protocolVersion=1)
    session = request("session/new", cwd=os.getcwd(), mcpServers=[])
    answer = request("session/prompt", sessionId=session["sessionId"], prompt=[{"type": "text", "text": sys.argv[1]}])
    print(f"\n[{answer['stopReason']}]")
