"""The ways into a chain: event files, the SDK, the span exporter and the OTLP receiver."""
