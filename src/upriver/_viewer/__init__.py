"""`upriver view`: the report's pages on loopback, made when they are asked for."""
