- id: upriver
  name: upriver check
  description: Check agent traces for prompt injection, loops and silent failures.
  entry: upriver check
  language: python
  files: (\.otlp|(^|/)traces/.+)\.(json|jsonl|pb)(\.gz)?$
  require_serial: true # a trace may be spread over several files, and `check` uses all cores
