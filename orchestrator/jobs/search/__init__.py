"""Finds production jobs by the words in their messages, and by the tools that they called.

`terms.py` turns text into terms. `indexing.py` stores each job's terms, and `matching.py` looks them up in the
database's own full-text index.
"""
