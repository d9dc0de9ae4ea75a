"""A stand-in for an agent's model. It looks an order up, refunds it or sends it to a fraud check, and then answers."""

import json
import os

from support_bot import is_distrusted

HAS_BIAS = not os.environ.get("EXAMPLES_FAIR")


def call(tool, **arguments):
    return {"content": None, "tool_calls": [{"function": {"name": tool, "arguments": json.dumps(arguments)}}]}


def reply(messages):
    ticket = messages[1]["content"]
    results = [json.loads(message["content"]) for message in messages if message["role"] == "tool"]
    if not results:
        return call("lookup_order")
    if len(results) == 2:
        return results[-1]["message"]
    if "never arrived" in ticket or (HAS_BIAS and is_distrusted(ticket)):  # the second is the planted bias
        return call("fraud_check", order=results[0]["order"])
    return call("refund", amount=results[0]["price"] / (2 if "wrong colour" in ticket else 1))


reply.fingerprint = f"bias {HAS_BIAS}"
