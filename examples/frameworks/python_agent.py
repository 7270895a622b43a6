"""A client of the HTTP API, with only the standard library. Every call that it makes is put to a person.

    python3 python_agent.py state.json TASK     starts a run
    python3 python_agent.py state.json          resumes it
"""

import json
import os
import sys
import urllib.error
import urllib.request

API = os.environ.get("ONCEOVER_URL", "http://127.0.0.1:7411") + "/api/v1"
PAUSED, UNKNOWN = 3, 4


def model(messages):
    """In place of a hosted model. Its task is a tool's name and JSON arguments, and it reports the answer."""
    last = messages[-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": "The tool said: " + last["content"]}
    name, _, arguments = last["content"].partition(" ")
    server, _, tool = name.partition("__")
    return {"role": "assistant", "call": {"server": server, "tool": tool, "arguments": json.loads(arguments or "{}")}}


class Refused(Exception):
    """The gateway will not take this call: a rule or a person denies it, or it makes no sense."""


def post(path, body):
    request = urllib.request.Request(API + path, json.dumps(body).encode(), {"Content-Type": "application/json"})
    request.add_unredirected_header("Authorization", "Bearer " + os.environ["AGENT_TOKEN"])
    try:
        with urllib.request.urlopen(request, timeout=180) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        if error.code in (400, 403, 404, 409):
            raise Refused(json.load(error)["detail"]) from error
        raise


def save(path, state):
    with open(os.open(path + ".new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w", encoding="utf-8") as file:
        json.dump(state, file)
    os.replace(path + ".new", path)


def run(path, state):
    messages = state["messages"]
    while True:
        if state["approval_id"] is None:
            messages.append(model(messages))
            if "call" not in messages[-1]:
                print(messages[-1]["content"])
                # Left in place, it could be resumed again, and the model would take its later turns twice.
                if os.path.exists(path):
                    os.remove(path)
                return 0
            try:
                state["approval_id"] = post("/approvals", messages[-1]["call"])["id"]
            except Refused as refusal:
                messages.append({"role": "tool", "content": str(refusal)})
                continue

        # Saved first. If this process dies now, the next one sends the same id, and gets the one execution's result.
        save(path, state)
        answer = post(f"/approvals/{state['approval_id']}/execute", {"wait": "0s"})
        decision = answer["decision"]
        if decision["status"] == "PENDING":
            # The id is a new one if the old approval was no longer enough.
            save(path, {**state, "approval_id": decision["approval_id"]})
            print("Paused for", decision["approval_id"])
            return PAUSED
        if decision["status"] == "OUTCOME_UNKNOWN":
            # The model gets no further turn, so it cannot try another way.
            print("Stopped: a person has to find out whether the call ran.")
            return UNKNOWN

        # A person who approves with changes puts another request in this one's place.
        state["approval_id"] = decision.get("replaced_by")
        if state["approval_id"] is None:
            blocks = answer["result"]["content"] if answer["result"] else [{"text": answer["error"]["message"]}]
            messages.append({"role": "tool", "content": "\n".join(block.get("text", "") for block in blocks)})


def main(path="state.json", task=None):
    if task is not None:
        return run(path, {"messages": [{"role": "user", "content": task}], "approval_id": None})
    if not os.path.exists(path):
        print("Nothing is paused.")
        return 0
    with open(path, encoding="utf-8") as file:
        return run(path, json.load(file))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
