"""A model on loopback that runs a list of shell commands, and then keeps giving one reply.

It speaks as much of each provider's streaming API as the four agents need.
"""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def anthropic(number, command, text):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if command:
        block = {"type": "tool_use", "id": f"call_{number}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "m"}
    stop = {"stop_reason": "tool_use" if command else "end_turn"}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def responses(number, command, text):
    item = {"type": "message", "role": "assistant", "id": f"msg_{number}"}
    item["content"] = [{"type": "output_text", "text": text}]
    if command:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": command, "login": False})
    yield {"type": "response.created", "response": {"id": f"r{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"r{number}"}}


def gemini(number, command, text):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    content = {"role": "model", "parts": [call if command else {"text": text}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


def chat(number, command, text):
    delta = {"role": "assistant", "content": text}
    if command:
        arguments = json.dumps({"command": command, "description": "The next step"})
        call = {"index": 0, "id": f"call_{number}", "type": "function"}
        delta["tool_calls"] = [call | {"function": {"name": "bash", "arguments": arguments}}]
    chunk = {"id": f"c{number}", "object": "chat.completion.chunk", "model": "m", "created": 1}
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    finish = "tool_calls" if command else "stop"
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}


APIS = {
    "/v1/messages": anthropic,
    "/responses": responses,
    ":streamGenerateContent": gemini,
    "/chat/completions": chat,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        api = next((api for end, api in APIS.items() if path.endswith(end)), None)
        if not api:
            return self.send_error(404)
        number, (command, text) = len(self.server.requests), ("", "Ready.")
        if request.get("tools"):  # else the agent only wants a title, or the like
            self.server.requests.append(json.dumps(request))
            command, text = self.server.script[min(number, len(self.server.script) - 1)]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(number, command, text):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n" if api is chat else b"")
        return None

    def log_message(self, *args):
        pass


@contextmanager
def scripted_model(commands, reply):
    """Gives the model's address, and the list of the requests that it gets."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = [*((each, "") for each in commands), ("", reply)], []
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.requests
        finally:
            server.shutdown()
