"""OTLP's encodings, for the readers, the receiver and the ledger."""
