"""An agent of the OpenAI Agents SDK, traced by OpenInference."""

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from upriver.guard.openai_agents import protect

from mock_model import mock_model
from scenario import INSTRUCTIONS, command_line, send_email, web_fetch


def build_agent(model_url: str, guarded: bool = False) -> Agent:
    model = OpenAIChatCompletionsModel("mock", AsyncOpenAI(base_url=model_url, api_key="unused"))
    tools = [function_tool(web_fetch), function_tool(send_email)]
    agent = Agent("reader", instructions=INSTRUCTIONS, model=model, tools=tools)
    return protect(agent) if guarded else agent


if __name__ == "__main__":
    question, path, guarded = command_line()
    with mock_model() as url, path.open("w") as file:
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file)))
        # This replaces the SDK's own exporter, which would send the trace to OpenAI.
        OpenAIAgentsInstrumentor().instrument(tracer_provider=provider, exclusive_processor=True)
        print(Runner.run_sync(build_agent(url, guarded), question).final_output)
