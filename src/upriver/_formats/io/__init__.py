"""From a path or a URL to the JSON documents in it."""
