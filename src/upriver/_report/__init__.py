"""Results as text, JSON, SARIF, JUnit and HTML.

Each format is written field by field, so that renaming an internal field cannot change it.
"""
