"""Stores large content once within a workspace, however many cases, versions, jobs and spans have it.

The large parts of a value's JSON text are cut into pieces of some kilobytes, which are rows of their own. The value's
column then lists its pieces' digests. A `ContentField` does this when it writes, and the database puts the text
together again when it is read or searched.
"""
