/* Migrations that a later release might bring, on a real PostgreSQL that has today's schema. */
#include "dashboard/store/cluster.h"
#include "dashboard/store/database.h"
#include "dashboard/store/migrations.h"
#include "tests/support/check.h"

#include <ftw.h>
#include <stdio.h>

static const ug_embedded later[] = {
    {"migrations/901_mottoes.sql", "ALTER TABLE projects ADD motto text DEFAULT 'a'"},
    {"migrations/902_longer.sql", "UPDATE projects SET motto = motto || 'b'"},
    {"migrations/903_broken.sql", "UPDATE projects SET motto = 'c'; SELECT FROM nowhere"},
};

static ug_cluster *cluster;
static ug_database *database;
static ug_error error;

static bool migrate(int count)
{
    PGconn *connection = ug_database_take(database, &error);
    bool ok = connection && ug_migrate(connection, later, count, &error);
    ug_database_give(database, connection);
    return ok;
}

static void assert_gives(const char *statement, const char *expected)
{
    PGconn *connection = ug_database_take(database, &error);
    PGresult *rows = PQexec(connection, statement);
    ug_id value = ug_id_at(rows, 0, 0);
    PQclear(rows);
    ug_database_give(database, connection);
    assert_string_equal(value.text, expected);
}

TEST(later_migrations_run_in_order_once_and_all_or_none)
{
    assert_gives("INSERT INTO projects (name) VALUES ('kept') RETURNING name", "kept");
    assert_true(migrate(1));

    assert_false(migrate(3));
    assert_contains(error.message, "903_broken.sql: PostgreSQL: relation \"nowhere\"");
    assert_gives("SELECT motto FROM projects", "a");
    assert_gives("SELECT max(version) FROM migrations", "901");

    assert_true(migrate(2));
    assert_true(migrate(2));
    assert_gives("SELECT name || ' ' || motto FROM projects", "kept ab");

    assert_null(ug_database_open(ug_cluster_address(cluster), &error));
    assert_contains(error.message, "schema 902 is newer");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_migrations_run_in_order_once_and_all_or_none),
    };
    char folder[] = "/tmp/ulpgate-XXXXXX";
    if (!mkdtemp(folder))
        return 1;
    cluster = ug_cluster_open(folder, true, &error);
    database = cluster ? ug_database_open(ug_cluster_address(cluster), &error) : NULL;
    if (!database)
        fprintf(stderr, "%s\n", error.message);
    int failed = !database || cmocka_run_group_tests(tests, NULL, NULL);
    ug_database_close(database);
    ug_cluster_close(cluster);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failed;
}
