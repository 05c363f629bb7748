"""Each API's rules, as a mock server enforces them.

`read` raises Refused for a request that the provider would refuse, and else returns it in the shape
of Chat Completions. `write` puts a chat message into the provider's response.
"""

import json
import re
from zlib import crc32


class Refused(Exception):
    pass


def need(kept, rule):
    if not kept:
        raise Refused(rule)


def function_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def calls_of(message):
    return [(c["id"], *c["function"].values()) for c in message.get("tool_calls") or ()]


def check_pairs(body):
    """What all three require: each call has its result at once, and names are plain."""
    waiting = []
    for message in [*body["messages"], {"role": "user"}]:
        if message["role"] == "tool":
            need(message["tool_call_id"] in waiting, "a result answers no call")
            waiting.remove(message["tool_call_id"])
        else:
            need(not waiting, "a call has no result")
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    names = [tool["function"]["name"] for tool in body.get("tools", ())]
    need(all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names), "bad tool name")
    return body


class Chat:
    path = "/v1/chat/completions"

    @staticmethod
    def read(body, headers):
        for message in body["messages"]:
            need(message.get("tool_calls") != [], "an empty list of calls")
            need(all(len(call[0]) <= 40 for call in calls_of(message)), "an id is too long")
        return check_pairs(body)

    @staticmethod
    def write(message, body):
        cached = {"cached_tokens": 60}
        usage = {"prompt_tokens": 100, "prompt_tokens_details": cached, "completion_tokens": 7}
        return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


class Responses:
    path = "/v1/responses"

    @staticmethod
    def read(body, headers):
        need(not body.keys() & {"messages", "seed", "max_tokens"}, "a field of another API")
        need(body.get("store") is False, "the provider would keep the conversation")
        messages, items = [], body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type", "message")
            if kind == "reasoning":
                need(item.get("encrypted_content") and "summary" in item, "item not found")
                follows = following.get("name") or following.get("role") == "assistant"
                need(follows, "a lone item")
            elif kind == "function_call":
                need(len(item["call_id"]) <= 64 and "id" not in item, "bad call id")
                if "tool_calls" not in messages[-1]:
                    messages.append({"role": "assistant", "content": None, "tool_calls": []})
                call = function_call(item["call_id"], item["name"], item["arguments"])
                messages[-1]["tool_calls"].append(call)
            elif kind == "function_call_output":
                result = {"tool_call_id": item["call_id"], "content": item["output"]}
                messages.append({"role": "tool", **result})
            else:
                need(item["role"] != "tool" and "tool_calls" not in item, "a chat message")
                messages.append(item)
        tools = [
            {"function": f} for tool in body.get("tools", ()) for f in tool.get("tools", [tool])
        ]
        need(all(tool["function"]["strict"] is False for tool in tools), "strict is not off")
        return check_pairs({"messages": messages, "tools": tools})

    @staticmethod
    def write(message, body):
        output = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "bmV3"}]
        if text := message["content"]:
            content = [{"type": "output_text", "text": text}]
            output.append({"type": "message", "role": "assistant", "content": content})
        for call_id, name, arguments in calls_of(message):
            call = {"id": "fc_1", "call_id": call_id, "name": name, "arguments": arguments}
            output.append({"type": "function_call", **call})
        cached = {"cached_tokens": 60}
        usage = {"input_tokens": 100, "input_tokens_details": cached, "output_tokens": 7}
        return {"status": "completed", "output": output, "usage": usage}


class Anthropic:
    """Like the newer models, it ties a signature to the system prompt and the earlier results."""

    path = "/v1/messages"
    FIELDS = ("model", "max_tokens", "system", "messages", "tools", "thinking", "cache_control")

    @staticmethod
    def thought(system, results):
        signature = f"sig{crc32(repr([system or '', results]).encode())}"
        return {"type": "thinking", "thinking": "Hm.", "signature": signature}

    @classmethod
    def read(cls, body, headers):
        need(headers["anthropic-version"], "no version")
        need(not (extra := body.keys() - cls.FIELDS), f"unknown: {sorted(extra)}")
        need(body["max_tokens"] > body.get("thinking", {}).get("budget_tokens", 0), "budget")
        need(body["messages"][-1]["role"] == "user", "the last message is not the user's")
        drops = "drop_block" in str(body.get("thinking"))
        need(not drops or "thinking-binding" in headers.get("anthropic-beta", ""), "no beta")
        messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
        results = []
        for turn in body["messages"]:
            need(turn["role"] in ("user", "assistant"), "bad role")
            calls = []
            for block in turn["content"]:
                if block["type"] == "thinking":
                    valid = block == cls.thought(body.get("system"), results)
                    need(valid or drops, "Invalid signature in thinking block")
                elif block["type"] == "tool_use":
                    need(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "bad id")
                    calls.append(
                        function_call(block["id"], block["name"], json.dumps(block["input"]))
                    )
                elif block["type"] == "tool_result":
                    results.append(block.get("content", ""))
                    result = {"tool_call_id": block["tool_use_id"], "content": results[-1]}
                    messages.append({"role": "tool", **result})
                else:
                    need(block["text"].strip(), "an empty text block")
                    messages.append({"role": turn["role"], "content": block["text"]})
            if calls:
                messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        need(all(t["input_schema"]["type"] == "object" for t in body.get("tools", ())), "schema")
        tools = [{"function": tool} for tool in body.get("tools", ())]
        return check_pairs({"messages": messages, "tools": tools})

    @classmethod
    def write(cls, message, body):
        blocks = (block for turn in body["messages"] for block in turn["content"])
        results = [block.get("content", "") for block in blocks if block["type"] == "tool_result"]
        content = [cls.thought(body.get("system"), results)] * ("thinking" in body)
        content += [{"type": "text", "text": message["content"]}] * bool(message["content"])
        for call_id, name, arguments in calls_of(message):
            use = {"id": call_id, "name": name, "input": json.loads(arguments)}
            content.append({"type": "tool_use", **use})
        usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7}
        return {"content": content, "stop_reason": "end_turn", "usage": usage}


BY_PATH = {api.path: api for api in (Chat, Responses, Anthropic)}
