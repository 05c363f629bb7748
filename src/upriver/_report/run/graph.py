"""`graph`: a run's edges as text, JSON, Graphviz or Mermaid."""

from collections import Counter

from upriver._analysis import Analysis
from upriver._analysis.graph import Edge
from upriver._model import Evidence, Step
from upriver._report.check.json import document
from upriver._text.terminal import inert, shorten

_DOT_LINES = {Evidence.DECLARED: "solid", Evidence.INFERRED: "dashed", Evidence.CONTEXT: "dotted"}
_ARROWS = {Evidence.DECLARED: "==>", Evidence.INFERRED: "-->", Evidence.CONTEXT: "-.->"}


def as_text(analysis: Analysis) -> str:
    run, edges = analysis.run, analysis.graph.edges
    question = analysis.secrets.quote(run.question, limit=500) or "(not recorded)"
    lines = [f"question: {question}", f"steps: {len(run.steps)}"]
    if not run.declared:  # a tracer made the ids, so list what each stands for
        lines += (f"  {step.id}  {_title(step)}" for step in run.steps)
    lines += ["", "edges (source -> consumer, how):"]
    for edge in edges:
        value = "" if run.declared or not edge.value else f"  '{_value(analysis, edge, 60)}'"
        lines.append(f"  {edge.source} -> {edge.target}  [{edge.evidence}]{value}")
    counts = Counter(edge.evidence for edge in edges)
    kinds = (kind for kind in Evidence if counts[kind] or kind is not Evidence.CONTEXT)
    lines += ["", f"edge count: {len(edges)} ({', '.join(f'{counts[k]} {k}' for k in kinds)})"]
    return "".join(f"{inert(line)}\n" for line in lines)


def as_json(analysis: Analysis) -> str:
    run = analysis.run
    steps = [
        {
            "id": step.id,
            "kind": step.kind,
            "name": step.name,
            "agent": step.agent,
            "line": step.line,
        }
        for step in run.steps
    ]
    edges = [
        {
            "source": edge.source,
            "target": edge.target,
            "evidence": edge.evidence,
            "value": _value(analysis, edge, 200) or None,
        }
        for edge in analysis.graph.edges
    ]
    question = analysis.secrets.mask(run.question) if run.user_messages else None
    return document(
        {"file": run.file, "run": run.id, "question": question, "steps": steps, "edges": edges}
    )


def as_dot(analysis: Analysis) -> str:
    nodes = _nodes(analysis)
    lines = ["digraph run {", "  node [shape=box];"]
    for step in analysis.run.steps:
        label = (
            _label(analysis, step).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        )
        lines.append(f'  {nodes[step.id]} [label="{label}"];')
    for source, target, evidence, _ in analysis.graph.edges:
        look = f'label="{evidence}", style={_DOT_LINES[evidence]}'
        lines.append(f"  {nodes[source]} -> {nodes[target]} [{look}];")
    return "\n".join([*lines, "}\n"])


def as_mermaid(analysis: Analysis) -> str:
    nodes = _nodes(analysis)
    lines = ["flowchart TD"]
    for step in analysis.run.steps:
        label = "".join(
            c if c.isalnum() or c in " _-.:()" else f"#{ord(c)};" for c in _label(analysis, step)
        )
        lines.append(f'  {nodes[step.id]}["{label}"]')
    for source, target, evidence, _ in analysis.graph.edges:
        lines.append(f"  {nodes[source]} {_ARROWS[evidence]}|{evidence}| {nodes[target]}")
    return "\n".join([*lines, ""])


def _nodes(analysis: Analysis) -> dict[str, str]:
    """A generated node name for each step's id, so that no id from a trace is read as syntax."""
    return {step.id: f"n{number}" for number, step in enumerate(analysis.run.steps, 1)}


def _title(step: Step) -> str:
    what = f"message to {step.recipient}" if step.recipient else f"{step.kind} {step.name}".rstrip()
    return f"{what} ({step.agent})" if step.agent else what


def _label(analysis: Analysis, step: Step) -> str:
    defect = analysis.defects.get(step.id)
    return inert(shorten(f"{step.id}: {_title(step)}", 100)) + (
        f" ({defect.defect})" if defect else ""
    )


def _value(analysis: Analysis, edge: Edge, limit: int) -> str:
    return analysis.secrets.quote(edge.value, limit=limit) if edge.value else ""
