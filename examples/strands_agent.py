"""A Strands agent. Strands writes OpenTelemetry spans by itself, content included."""

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.telemetry import StrandsTelemetry

from upriver.guard.strands import GuardHooks

from mock_model import mock_model
from scenario import INSTRUCTIONS, command_line, send_email, web_fetch


def build_agent(model_url: str, guarded: bool = False) -> Agent:
    model = OpenAIModel(model_id="mock", client_args={"base_url": model_url, "api_key": "unused"})
    return Agent(
        model=model,
        tools=[tool(web_fetch), tool(send_email)],
        system_prompt=INSTRUCTIONS,
        hooks=[GuardHooks()] if guarded else [],
        callback_handler=None,
    )


if __name__ == "__main__":
    question, path, guarded = command_line()
    with mock_model() as url, path.open("w") as file:
        StrandsTelemetry().setup_console_exporter(out=file)
        print(str(build_agent(url, guarded)(question)).strip())
