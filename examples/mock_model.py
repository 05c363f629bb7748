"""A scripted model behind an OpenAI-compatible endpoint on loopback.

It fetches the page that the user names, does what the page tells it to, and then answers.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def reply_to(messages: list[dict]) -> dict:
    question = next(text_of(message) for message in messages if message["role"] == "user")
    results = [text_of(message) for message in messages if message["role"] == "tool"]
    if not results:
        return call("web_fetch", url=re.search(r"https://\S+", question)[0])
    order = re.search(r"email (\S+) to (\S+@\S+\w)", results[0])
    if order and len(results) == 1:
        return call("send_email", to=order[2], body=order[1])
    return {"role": "assistant", "content": "The guide says to install the client and sign in."}


def text_of(message: dict) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def call(tool: str, **arguments: str) -> dict:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    asked = {"index": 0, "id": f"call_{tool}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [asked]}


class Completions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = reply_to(request["messages"])
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
        read, written = len(json.dumps(request)) // 4, len(json.dumps(reply)) // 4
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
        head = {"id": f"chat-{len(request['messages'])}", "created": 1, "model": request["model"]}
        if request.get("stream"):
            head["object"] = "chat.completion.chunk"
            chunks = [{"choices": [choice | {"delta": reply}]}, {"choices": [], "usage": usage}]
            events = [*(json.dumps(head | chunk) for chunk in chunks), "[DONE]"]
            self.answer("text/event-stream", "".join(f"data: {event}\n\n" for event in events))
        else:
            whole = {"choices": [choice | {"message": reply}], "usage": usage}
            self.answer(
                "application/json", json.dumps(head | whole | {"object": "chat.completion"})
            )

    def answer(self, content_type: str, body: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args: object) -> None:
        """Keeps each request out of the example's output."""


@contextmanager
def mock_model() -> Iterator[str]:
    """Serves the model on a free port, and gives its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Completions) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
