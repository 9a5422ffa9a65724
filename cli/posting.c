/* Posts, and says what became of it. */
#include "cli/posting.h"

#include "ci/runner/secrets.h"
#include "cli/terminal.h"

ug_poster *cli_open_poster(const char *server, int attempts, ug_error *error)
{
    return ug_poster_open(server, ug_secret("ULPGATE_TOKEN"), CLI_WORK_FOLDER "/spool", attempts,
                          error);
}

void cli_print_receipt(FILE *to, const char *name, const ug_receipt *receipt)
{
    static const char *const words[] = {
        [UG_POSTED] = "stored",
        [UG_POSTED_BEFORE] = "already stored",
        [UG_SPOOLED] = "kept in the spool",
    };
    cli_put(to, name, 0);
    fprintf(to, ": %s: ", words[receipt->delivery]);
    cli_put_line(to, receipt->detail, 2);
    fflush(to);
}

void cli_post_report(const char *server, const json_t *report)
{
    ug_error error;
    ug_receipt receipt;
    int sent = 0, waiting;
    fflush(stdout); /* or a log of both would have our line in the middle of one of theirs */
    if (json_object_get(report, "not_rechecked")) {
        fputs("dashboard: its open findings were not replayed: ", stderr);
        cli_put_line(stderr, ug_json_string_at(report, "not_rechecked"), 2);
    }
    ug_poster *poster = cli_open_poster(server, CLI_POST_ATTEMPTS, &error);
    bool ok = poster && ug_poster_send(poster, report, &receipt, &error);
    if (ok)
        cli_print_receipt(stderr, "dashboard", &receipt);
    if (!ok || !ug_poster_flush(poster, &sent, &waiting, &error)) {
        ug_error_place(&error, "not posted to the dashboard");
        cli_complain(error.message);
    }
    if (sent)
        fprintf(stderr, "dashboard: sent %d from the spool\n", sent);
    ug_poster_close(poster);
}
