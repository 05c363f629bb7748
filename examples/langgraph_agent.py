"""A LangGraph agent, traced by OpenInference."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph.state import CompiledStateGraph
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from mock_model import mock_model
from scenario import INSTRUCTIONS, command_line, send_email, web_fetch


def build_agent(model_url: str) -> CompiledStateGraph:
    model = ChatOpenAI(model="mock", base_url=model_url, api_key="unused")
    return create_agent(model, [web_fetch, send_email], system_prompt=INSTRUCTIONS)


if __name__ == "__main__":
    question, path = command_line()
    with mock_model() as url, path.open("w") as file:
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file)))
        LangChainInstrumentor().instrument(tracer_provider=provider)
        state = build_agent(url).invoke({"messages": [("user", question)]})
        print(state["messages"][-1].content)
