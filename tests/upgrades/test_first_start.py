"""A first start makes the tables from the models. They must be the ones that the migrations lead to."""

import subprocess
import sys
from pathlib import Path

from tests.support.environment import isolated_environment
from tests.support.installation import Installation

MANAGE = Path(__file__).parents[2] / "manage.py"
BOTH = [
    "SELECT app, name FROM django_migrations",
    "SELECT codename FROM auth_permission",
]
SQLITE = [
    """SELECT t.name, c.name, c.type, c."notnull", c.dflt_value, c.pk
       FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'""",
    """SELECT t.name, k."from", k."table", k."to"
       FROM sqlite_master t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'""",
    """SELECT t.name, i."unique", (SELECT group_concat(name) FROM pragma_index_info(i.name))
       FROM sqlite_master t, pragma_index_list(t.name) i WHERE t.type = 'table'""",
    "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' OR (type = 'index' AND sql LIKE '%WHERE%')",
]
POSTGRESQL = [
    # Django's own migration gives the table that is left out a wider id than its model does.
    """SELECT table_name, column_name, data_type, character_maximum_length, is_nullable, column_default, collation_name
       FROM information_schema.columns WHERE table_schema = 'public' AND table_name != 'auth_group_permissions'""",
    """SELECT conrelid::regclass::text, pg_get_constraintdef(oid)
       FROM pg_constraint WHERE connamespace = 'public'::regnamespace""",
    "SELECT regexp_replace(indexdef, 'INDEX \\S+', 'INDEX') FROM pg_indexes WHERE schemaname = 'public'",
    "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace",
]


def test_a_new_database_has_the_same_tables_as_a_migrated_one(installation, tmp_path_factory):
    installation.serve()
    migrated = Installation(isolated_environment(tmp_path_factory.mktemp("migrated")))
    command = [sys.executable, MANAGE, "migrate", "--verbosity", "0", "--settings", "setpoint.settings"]
    subprocess.run(command, env=migrated.environment, check=True)
    for query in BOTH + (POSTGRESQL if "DATABASE_URL" in installation.environment else SQLITE):
        expected = set(migrated.query(query))
        assert expected
        assert set(installation.query(query)) == expected
