/* database.c - what lies beneath the ledger: commits that fail, and short cuts that change no result */
#include <sqlite3.h>

#include "simulation.h"
#include "util/file.h"

static struct simulation *watched;
static struct ptrvec connections;
static struct ptrvec spare_statements;

/* A worker that has died runs on to the end of its step, with no effect on anything. */
static int refuses_commit(void *unused)
{
    (void)unused;
    struct host *host = watched->stepping;
    bool refused = in_spell(watched, 0, FAULT_FULL_DISK) || (host && !survives(host));
    if (host)
        host->step_disturbed |= refused;
    return refused;
}

void release_page_caches(void)
{
    ptrvec_foreach(sqlite3, db, &connections)
        sqlite3_db_release_memory(db);
}

static int watch_connection(sqlite3 *db, char **problem, const void *api)
{
    (void)problem, (void)api;
    sqlite3_commit_hook(db, refuses_commit, NULL);
    ptrvec_add(&connections, db);
    return SQLITE_OK;
}

void watch_commits(struct simulation *sim)
{
    watched = sim;
    sqlite3_auto_extension((void (*)(void))watch_connection);
}

/* Making the tables would take a fifth of a seed's time, so most begin with a copy of an empty ledger. */
void copy_blank_ledger(const struct host *host)
{
    static struct strbuf blank;
    struct error err;
    auto_free char *path = xasprintf("%s/" LEDGER_FILE, host->name);
    if (blank.length > 0) {
        file_replace(path, blank.data, blank.length, 0600, &err);
        return;
    }
    sqlite3 *db;
    ledger_close(ledger_open(host->name, LEDGER_OWN, &err));
    sqlite3_open(path, &db);
    sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA page_size = 1024; VACUUM; PRAGMA journal_mode = WAL",
                 NULL, NULL, NULL);
    sqlite3_close(db);
    file_read(path, 1 << 20, &blank, &err);
}

/* Compiling SQL would take a third of the time, so the linker sends these calls here to use statements again.
 */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(sqlite3_prepare_v2) __real_sqlite3_prepare_v2, __wrap_sqlite3_prepare_v2;
__typeof__(sqlite3_finalize) __real_sqlite3_finalize, __wrap_sqlite3_finalize;
__typeof__(sqlite3_close) __real_sqlite3_close, __wrap_sqlite3_close;
// NOLINTEND(bugprone-reserved-identifier)

int __wrap_sqlite3_prepare_v2(sqlite3 *db, const char *sql, int length, sqlite3_stmt **statement,
                              const char **rest)
{
    ptrvec_foreach(sqlite3_stmt, spare, &spare_statements) {
        if (sqlite3_db_handle(spare) == db && str_eq(sqlite3_sql(spare), sql)) {
            ptrvec_remove(&spare_statements, spare);
            *statement = spare;
            return SQLITE_OK;
        }
    }
    return __real_sqlite3_prepare_v2(db, sql, length, statement, rest);
}

int __wrap_sqlite3_finalize(sqlite3_stmt *statement)
{
    if (!statement)
        return SQLITE_OK;
    ptrvec_add(&spare_statements, statement);
    sqlite3_reset(statement);
    return sqlite3_clear_bindings(statement);
}

int __wrap_sqlite3_close(sqlite3 *db)
{
    for (size_t at = spare_statements.count; at-- > 0;) {
        sqlite3_stmt *spare = spare_statements.items[at];
        if (sqlite3_db_handle(spare) == db) {
            ptrvec_remove(&spare_statements, spare);
            __real_sqlite3_finalize(spare);
        }
    }
    ptrvec_remove(&connections, db);
    return __real_sqlite3_close(db);
}
