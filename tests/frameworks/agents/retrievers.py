"""Runs one framework's retriever under one instrumentation, and prints each search's spans as Base64 OTLP.

The first search finds three documents, and the second finds none.
"""

import base64
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

DOCUMENTS = {
    "returns": "Returns are free for 30 days.",
    "shipping": "Shipping takes 3 days.",
    "warranty": "The warranty lasts 2 years.",
}
QUESTION = "Are returns free?"


def found_by(query):
    return DOCUMENTS.items() if query == QUESTION else []


def with_langchain(instrumentation, provider):
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnableLambda

    if instrumentation == "openinference":
        from openinference.instrumentation.langchain import LangChainInstrumentor as Instrumentor
    else:
        from opentelemetry.instrumentation.langchain import LangchainInstrumentor as Instrumentor

    class ShopRetriever(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(text, id=name, metadata={"source": f"{name}.md"}) for name, text in found_by(query)]

    Instrumentor().instrument(tracer_provider=provider)
    return (ShopRetriever() | RunnableLambda(len)).invoke


def with_llamaindex(instrumentation, provider):
    from llama_index.core import Settings
    from llama_index.core.llms import MockLLM
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode

    if instrumentation == "openinference":
        from openinference.instrumentation.llama_index import LlamaIndexInstrumentor as Instrumentor
    else:
        from opentelemetry.instrumentation.llamaindex import LlamaIndexInstrumentor as Instrumentor

    class ShopRetriever(BaseRetriever):
        def _retrieve(self, query_bundle):
            found = found_by(query_bundle.query_str)
            nodes = [TextNode(text=text, id_=name, metadata={"source": f"{name}.md"}) for name, text in found]
            return [NodeWithScore(node=node, score=1 / rank) for rank, node in enumerate(nodes, 1)]

    Instrumentor().instrument(tracer_provider=provider)
    Settings.tokenizer = str.split
    return RetrieverQueryEngine.from_args(ShopRetriever(), llm=MockLLM(max_tokens=2)).query


if __name__ == "__main__":
    environment, instrumentation = sys.argv[1:]
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    search = {"langgraph": with_langchain, "llamaindex": with_llamaindex}[environment](instrumentation, provider)
    for query in (QUESTION, "Something else"):
        search(query)
        print(base64.b64encode(encode_spans(exporter.get_finished_spans()).SerializeToString()).decode())
        exporter.clear()
