"""A Pydantic AI agent, traced by its own instrumentation."""

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic_ai import Agent, InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from upriver.guard.pydantic_ai import GuardCapability

from mock_model import mock_model
from scenario import INSTRUCTIONS, command_line, send_email, web_fetch


def build_agent(model_url: str, guarded: bool = False) -> Agent:
    model = OpenAIChatModel("mock", provider=OpenAIProvider(base_url=model_url, api_key="unused"))
    tools, capabilities = [web_fetch, send_email], [GuardCapability()] if guarded else []
    return Agent(model, tools=tools, instructions=INSTRUCTIONS, capabilities=capabilities)


if __name__ == "__main__":
    question, path, guarded = command_line()
    with mock_model() as url, path.open("w") as file:
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file)))
        Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
        print(build_agent(url, guarded).run_sync(question).output)
