"""From the spans of one trace to steps: `tree`, then `order`, then `steps`."""
