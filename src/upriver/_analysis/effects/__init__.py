"""What a tool call does: read, write, send, pay and so on."""
