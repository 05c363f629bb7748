"""A LangGraph agent, traced by OpenInference."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph.state import CompiledStateGraph
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

from upriver.guard.langchain import GuardMiddleware

from mock_model import mock_model
from scenario import INSTRUCTIONS, command_line, send_email, web_fetch


def build_agent(model_url: str, guarded: bool = False) -> CompiledStateGraph:
    model = ChatOpenAI(model="mock", base_url=model_url, api_key="unused")
    tools, middleware = [web_fetch, send_email], [GuardMiddleware()] if guarded else []
    return create_agent(model, tools, system_prompt=INSTRUCTIONS, middleware=middleware)


if __name__ == "__main__":
    question, path, guarded = command_line()
    with mock_model() as url, path.open("w") as file:
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file)))
        LangChainInstrumentor().instrument(tracer_provider=provider)
        state = build_agent(url, guarded).invoke({"messages": [("user", question)]})
        print(state["messages"][-1].content)
