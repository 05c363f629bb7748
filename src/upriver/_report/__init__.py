"""Results as text, JSON, SARIF, JUnit and HTML. Each contract is written field by field."""
