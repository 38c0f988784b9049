"""Creates each database's full-text index, and queues the production jobs that exist. Robots index them afterwards."""

from django.db import migrations

# Terms arrive split and folded, so the tokenizer only cuts at spaces. No positions are stored.
SQLITE = [
    """
    CREATE VIRTUAL TABLE orchestrator_searchindex USING fts5(
        terms, content='orchestrator_searchentry', content_rowid='id',
        tokenize="ascii tokenchars '_'", detail=none, columnsize=0
    )
    """,
    """
    CREATE TRIGGER search_entry_inserted AFTER INSERT ON orchestrator_searchentry BEGIN
        INSERT INTO orchestrator_searchindex (rowid, terms) VALUES (new.id, new.terms);
    END
    """,
    """
    CREATE TRIGGER search_entry_deleted AFTER DELETE ON orchestrator_searchentry BEGIN
        INSERT INTO orchestrator_searchindex (orchestrator_searchindex, rowid, terms)
        VALUES ('delete', old.id, old.terms);
    END
    """,
]
# The function's stated cost keeps the planner from splitting every row in place of using the index.
# Without statistics, no term is copied into pg_statistic.
POSTGRESQL = [
    """
    CREATE OR REPLACE FUNCTION setpoint_terms(terms text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT COST 1000
    AS $$ BEGIN RETURN string_to_array(btrim(terms), ' '); END $$
    """,
    """
    CREATE INDEX search_entry_by_term ON orchestrator_searchentry
    USING gin ((setpoint_terms(terms) COLLATE "C"))
    """,
    "ALTER INDEX search_entry_by_term ALTER COLUMN 1 SET STATISTICS 0",
    "ALTER TABLE orchestrator_searchentry ALTER COLUMN terms SET STATISTICS 0",
]
QUEUE_EXISTING_JOBS = """
    INSERT INTO orchestrator_unindexedjob (job_id, workspace_id, change_id, due_at)
    SELECT id, workspace_id, id, created_at FROM orchestrator_job WHERE traffic = 'production'
"""


def create_index(apps, schema_editor):
    statements = SQLITE if schema_editor.connection.vendor == "sqlite" else POSTGRESQL
    for statement in [*statements, QUEUE_EXISTING_JOBS]:
        schema_editor.execute(statement, None)


class Migration(migrations.Migration):
    dependencies = [("orchestrator", "0021_search")]

    operations = [migrations.RunPython(create_index)]
