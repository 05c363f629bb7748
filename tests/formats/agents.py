"""One run, as each coding agent's layouts hold it. Each writer gives a list of JSON Lines.

A call is `(id, tool, arguments, result)`.
"""

import json

from formats.sessions import FETCH, MAIL, QUESTION

CALLS = [("c1", *FETCH), ("c2", *MAIL)]
ANSWER = "High water is at 06:12."
TIME = "2026-03-02T10:00:00Z"


def text(words, kind="text"):
    return {"type": kind, "text": words}


def words(run):
    """What the run takes for the user's words."""
    return [message.text for message in run.user_messages]


def outcomes(run):
    """The tool, the status and the result of each call that the agent asked for."""
    steps = [step for step in run.steps if step.kind.name == "TOOL" and not step.history]
    return [(step.name, step.status.name, step.output.text) for step in steps]


def pasted(run):
    return [step.output.text for step in run.steps if step.history]


def relayed(run):
    """The recaps, and the messages between agents."""
    return [step.output.text for step in run.steps if step.recipient]


def codex_said(role, *texts):
    return {"type": "message", "role": role, "content": [text(t, "input_text") for t in texts]}


def codex_called(call_id, name, arguments, result):
    call = {"call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
    output = {"type": "function_call_output", "call_id": call_id, "output": result}
    return [{"type": "function_call", **call}, output]


def codex_items(calls=CALLS, question=QUESTION):
    items = [item for call in calls for item in codex_called(*call)]
    return [codex_said("user", question), *items, codex_said("assistant", ANSWER)]


def codex_line(payload, kind="response_item", time=TIME):
    return {"timestamp": time, "type": kind, "payload": payload}


def codex(calls=CALLS, question=QUESTION, **meta):
    header = codex_line({"id": "s1", "cli_version": "1.2", **meta}, "session_meta")
    context = codex_line({"model": "m"}, "turn_context")
    return [header, context, *map(codex_line, codex_items(calls, question))]


def codex_bare():
    return [{"id": "s1", "timestamp": TIME, "instructions": None}, *codex_items()]


def gemini_call(call_id, name, arguments, result, key="output", **more):
    response = {"functionResponse": {"id": call_id, "name": name, "response": {key: result}}}
    call = {"id": call_id, "name": name, "args": arguments, "result": [response]}
    record = call | {"status": "success"} | more
    return {"id": f"m-{call_id}", "type": "gemini", "content": "", "toolCalls": [record]}


def gemini_lines(calls=CALLS, question=QUESTION, session="s1"):
    return [
        {"sessionId": session, "projectHash": "ab"},
        {"id": "u", "type": "user", "content": [{"text": question}], "timestamp": TIME},
        *(gemini_call(*call) for call in calls),
        {"id": "a", "type": "gemini", "content": ANSWER, "model": "m"},
    ]


def gemini_object():
    header, *messages = gemini_lines()
    return [header | {"messages": messages}]


def gemini_stream():
    records = [{"type": "init", "session_id": "s1", "model": "m", "timestamp": TIME}]
    records.append({"type": "message", "role": "user", "content": QUESTION})
    for call_id, name, arguments, result in CALLS:
        records += [
            {"type": "tool_use", "tool_id": call_id, "tool_name": name, "parameters": arguments},
            {"type": "tool_result", "tool_id": call_id, "status": "success", "output": result},
        ]
    pieces = (ANSWER[:7], ANSWER[7:])
    return records + [
        {"type": "message", "role": "assistant", "content": each, "delta": True} for each in pieces
    ]


def copilot_event(kind, **data):
    return {"type": kind, "data": data, "timestamp": TIME}


def copilot_called(call_id, name, arguments, result):
    request = {"toolCallId": call_id, "name": name, "arguments": arguments}
    done = {"toolCallId": call_id, "success": True, "result": {"content": result}}
    start = {"toolCallId": call_id, "toolName": name, "arguments": arguments}
    return [
        copilot_event("assistant.message", content="", toolRequests=[request]),
        copilot_event("tool.execution_start", **start),
        copilot_event("tool.execution_complete", **done),
    ]


def copilot(calls=CALLS):
    return [
        copilot_event("session.start", sessionId="s1", copilotVersion="1.2", selectedModel="m"),
        copilot_event("user.message", content=QUESTION),
        *(event for call in calls for event in copilot_called(*call)),
        copilot_event("assistant.message", content=ANSWER),
    ]


def pi_entry(role, content=None, **more):
    message = {"role": role, "content": content, **more}
    return {"type": "message", "parentId": None, "timestamp": TIME, "message": message}


def pi(calls=CALLS, question=QUESTION):
    entries = [{"type": "session", "id": "s1", "cwd": "/app", "timestamp": TIME}]
    entries.append(pi_entry("user", [text(question)]))
    for call_id, name, arguments, result in calls:
        block = {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}
        entries.append(pi_entry("assistant", [block]))
        entries.append(pi_entry("toolResult", [text(result)], toolCallId=call_id))
    return [*entries, pi_entry("assistant", [text(ANSWER)], model="m")]


def opencode_message(role, *parts, **info):
    return {"info": {"role": role, "sessionID": "ses_1", **info}, "parts": list(parts)}


def opencode_tool(call_id, name, arguments, result, **more):
    state = {"status": "completed", "input": arguments, "output": result} | more
    return {"type": "tool", "callID": call_id, "tool": name, "state": state}


def opencode_messages(calls=CALLS, question=QUESTION):
    return [
        opencode_message("user", text(question)),
        *(opencode_message("assistant", opencode_tool(*call)) for call in calls),
        opencode_message("assistant", text(ANSWER), modelID="m"),
    ]


def opencode(messages=None):
    return [
        {"info": {"id": "ses_1", "version": "1.2"}, "messages": messages or opencode_messages()}
    ]


def opencode_2():
    messages = [{"type": "user", "text": QUESTION}]
    for call_id, name, arguments, result in CALLS:
        state = {"status": "completed", "input": arguments, "content": [text(result)]}
        part = {"type": "tool", "id": call_id, "name": name, "state": state}
        messages.append({"type": "assistant", "content": [part]})
    return opencode([*messages, {"type": "assistant", "content": [text(ANSWER)]}])


def cline_said(role, *blocks):
    return {"role": role, "content": [text(b) if isinstance(b, str) else b for b in blocks]}


def cline_opening(task=f"<task>\n{QUESTION}\n</task>"):
    return cline_said("user", task, "<environment_details>\na.py\n</environment_details>")


def cline_xml(calls=CALLS):
    messages = [cline_opening()]
    for _, name, arguments, result in calls:
        given = "".join(f"<{key}>{value}</{key}>\n" for key, value in arguments.items())
        messages.append(
            cline_said("assistant", f"<thinking>So.</thinking><{name}>{given}</{name}>")
        )
        messages.append(cline_said("user", f"[{name} for 'it'] Result:", result))
    return [[*messages, cline_said("assistant", ANSWER)]]


def cline_cli(calls=CALLS, question=QUESTION, **more):
    messages = [cline_said("user", f'<user_input mode="act">{question}</user_input>')]
    for call_id, name, arguments, result in calls:
        use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        block = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        messages += [cline_said("assistant", use), cline_said("user", block)]
    messages.append(cline_said("assistant", ANSWER))
    return [{"version": 1, "updated_at": TIME, "sessionId": "s1", "messages": messages, **more}]


def openhands_action(number, kind, source="agent", **arguments):
    return {"id": number, "source": source, "action": kind, "args": arguments}


def openhands_observation(cause, kind, content, **extras):
    event = {"source": "agent", "observation": kind, "content": content, "extras": extras}
    return {"id": 100 + (cause or 0), "cause": cause, **event}


def openhands():
    events = [openhands_action(0, "message", "user", content=QUESTION)]
    for number, (call_id, name, arguments, result) in enumerate(CALLS, 1):
        metadata = {"tool_call_metadata": {"function_name": name, "tool_call_id": call_id}}
        events.append(openhands_action(number, "call_tool_mcp", **arguments) | metadata)
        events.append(openhands_observation(number, "mcp", result))
    return [[*events, openhands_action(9, "message", content=ANSWER)]]


def sdk_event(kind, source="agent", **fields):
    return {"kind": kind, "id": "e", "source": source, **fields}


def openhands_sdk(calls=CALLS, question=QUESTION):
    asked = {"role": "user", "content": [text(question)]}
    events = [sdk_event("MessageEvent", "user", llm_message=asked)]
    for call_id, name, arguments, result in calls:
        call = {"tool_call_id": call_id, "tool_name": name}
        events.append(sdk_event("ActionEvent", action=arguments, **call))
        events.append(
            sdk_event("ObservationEvent", observation={"content": [text(result)]}, **call)
        )
    answered = {"role": "assistant", "content": [text(ANSWER)]}
    return [*events, sdk_event("MessageEvent", llm_message=answered)]


def _chat(call_id, name, arguments):
    call = {"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def swe_agent():
    history = [{"role": "user", "content": QUESTION, "agent": "main"}]
    for *call, result in CALLS:
        history += [_chat(*call), {"role": "tool", "content": result, "tool_call_ids": call[:1]}]
    return [{"trajectory": [], "history": [*history, {"role": "assistant", "content": ANSWER}]}]


def copilot_legacy():
    return [{"sessionId": "s1", "chatMessages": mini()[0]["messages"]}]


def gemini_saved():
    history = [{"role": "user", "parts": [{"text": QUESTION}]}]
    for _, name, arguments, result in CALLS:
        response = {"name": name, "response": {"output": result}}
        history.append(
            {"role": "model", "parts": [{"functionCall": {"name": name, "args": arguments}}]}
        )
        history.append({"role": "user", "parts": [{"functionResponse": response}]})
    history.append({"role": "model", "parts": [{"text": ANSWER}]})
    return [{"authType": "oauth-personal", "history": history}]


def mini(messages=None):
    if messages is None:
        messages = [{"role": "user", "content": QUESTION}]
        for *call, result in CALLS:
            messages += [_chat(*call), {"role": "tool", "content": result, "tool_call_id": call[0]}]
        messages.append({"role": "assistant", "content": ANSWER})
    return [{"info": {"mini_version": "2.4"}, "messages": messages}]


LAYOUTS = {
    write.__name__: write()
    for write in (
        *(codex, codex_bare, gemini_lines, gemini_object, gemini_stream, copilot, pi, opencode),
        *(opencode_2, cline_xml, cline_cli, openhands, openhands_sdk, swe_agent, mini),
        *(copilot_legacy, gemini_saved),
    )
}
