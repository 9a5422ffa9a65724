/* libFuzzer targets for everything that ulpgate parses. PARSER names one, and SAMPLES the folder of
 * sound files that the input is used beside. Where a command reads the format and runs nothing, the
 * target is that whole command, printing included. It writes into the current folder. */
#include "base/json_lists.h"
#include "ci/converge/checkpoints/lora_config.h"
#include "ci/gate/ledger.h"
#include "ci/runner/config/config.h"
#include "ci/verify/ruling.h"
#include "ci/verify/solutions.h"
#include "cli/show_verify.h"
#include "dashboard/store/submission.h"
#include "dashboard/web/server.h"
#include "fuzz/case/case_json.h"
#include "fuzz/report/report.h"
#include "fuzz/workers/worker.h"
#include "oracle/graph/graph_json.h"
#include "tests/harden/mutate_json.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define INPUT "input"

int ulpgate_main(int argc, char **argv);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static void insist(bool holds, const char *what)
{
    if (holds)
        return;
    FILE *note = fopen("broken", "w"); /* the standard streams are closed */
    if (note) {
        fputs(what, note);
        fclose(note);
    }
    abort();
}

/* Words between spaces; one that begins with a slash is a sample. */
static void run(const char *line)
{
    static ug_path words[12];
    char *arguments[UG_COUNT(words) + 1] = {"ulpgate"}, word[64];
    int count = 1;
    for (; ug_next_word(&line, word, sizeof word); count++) {
        words[count] = ug_path_of("%s%s", *word == '/' ? getenv("SAMPLES") : "", word);
        arguments[count] = words[count].text;
    }
    int status = ulpgate_main(count, arguments);
    insist(status >= 0 && status <= UG_CANNOT_RUN, "an exit status that is none of ours");
}

/* A case's definition is read only for an op that is not known yet, so each replaces the last. */
static bool load_case(const char *path, ug_case *c, ug_error *error)
{
    json_auto_t *json = ug_json_load(path, error);
    json_t *definition = json_object_get(json, "definition");
    if (!definition)
        return ug_case_load(path, c, error);
    json_object_set_new(json, "op", json_string("own"));
    json_object_set_new(definition, "name", json_string("own"));
    return ug_op_add(definition, error) >= 0 && ug_case_from_json(json, c, error);
}

static void try_case(const uint8_t *data, size_t size)
{
    (void)data;
    (void)size;
    static ug_values values;
    ug_case c, again;
    ug_error error;
    if (!load_case(INPUT, &c, &error))
        return;
    json_t *json = ug_case_to_json(&c);
    insist(ug_case_from_json(json, &again, &error), error.message);
    insist(ug_case_equal(&c, &again), "a case changed on its way through JSON");
    json_decref(json);
    ug_text text = {0};
    ug_describe_case(&text, &c);
    ug_text_free(&text);
    /* Sizes can rule out an outline's constraints, as more distinct labels than classes do. */
    const ug_graph *graph = ug_case_plan(&c)->graph;
    if (ug_case_memory(&c, ug_case_plan(&c)) < 1e6)
        insist(ug_values_make(&values, &c, graph, &error) ||
                   (graph->outline && error.kind == UG_BAD_INPUT),
               error.message);
}

/* A seed that is refused would leave all that lies behind its refusal untried. */
static bool check_case(const char *path, void *context, ug_error *error)
{
    ug_case c;
    (void)context;
    return load_case(path, &c, error);
}

/* Makes a case of the catalogue one of a user's op that has the same graph. */
static bool give_definition(const char *path, void *context, ug_error *error)
{
    ug_case c;
    if (!ug_case_load(path, &c, error))
        return false;
    json_auto_t *json = ug_case_to_json(&c);
    json_object_del(json, "options");
    json_object_update_new(json, json_pack("{ss s{si ss s{} s[o]}}", "op", "own", "definition",
                                           "format", 1, "name", "own", "options", "graphs",
                                           ug_graph_to_json(ug_case_plan(&c)->graph)));
    return ug_json_save(path, json, error) && check_case(path, context, error);
}

static void try_lora_config(const uint8_t *data, size_t size)
{
    (void)data;
    (void)size;
    static const char module[] = "model.layers.0.self_attn.q_proj";
    json_auto_t *config = ug_lora_config_load(INPUT, UG_UNREAD);
    insist(!ug_lora_config_difference(config, config), "a configuration differs from itself");
    if (!config || ug_lora_config_variant(config)) /* of which nothing more is asked */
        return;
    insist(ug_lora_config_rank(config, module) > 0, "a rank that is not positive");
    (void)ug_lora_config_class(config);
    (void)ug_lora_config_scaling(config, module);
    (void)ug_lora_config_targets(config, module);
    (void)ug_lora_config_saves(config, module);
}

/* As one of a folder's files, whose imports say which of the others are solutions. */
static void try_source(const uint8_t *data, size_t size)
{
    ug_error error;
    insist(ug_file_write("solutions/input.py", data, size, &error) &&
               ug_file_write("solutions/mine.py", "ModelNew", 8, &error),
           error.message);
    json_auto_t *found = ug_find_solutions(INPUT, (const char *[]){"solutions"}, 1, &error);
    insist(ug_json_lists(found, "solutions/mine.py") && ug_json_lists(found, "solutions/input.py"),
           "a solution went unnoticed");
}

static const json_t *shipped_outputs(void *messages, bool on_example)
{
    (void)on_example;
    return json_object_get(messages, "shipped");
}

/* What the judge and a solution's process tell `verify`, from the plan to the printed report. */
static void try_verdict(const uint8_t *data, size_t size)
{
    json_auto_t *messages = json_loadb((const char *)data, size, 0, NULL);
    ug_verify_plan plan = ug_verify_plan_of(json_object_get(messages, "description"), size);
    ug_solution_ruling ruling = ug_solution_ruling_begin("mine.py");
    ug_planned_case c;
    for (int step = 0; step < 32; step++)
        for (int attempt = 0; ug_verify_plan_case(&plan, step, attempt, &c); attempt++)
            for (int d = 0; d < plan.n_dims; d++)
                insist(c.sizes[d] > 0 && attempt < 16, "a size below 1, or no last attempt");
    UG_EACH_ITEM (each, json_object_get(messages, "calls")) {
        ug_verify_plan_case(&plan, 4 * (int)each_at, 0, &c);
        json_auto_t *json = ug_planned_case_to_json(&plan, &c);
        ruling.now =
            (ug_ruled_case){c.group, json, "x (16, 4096) fp32", each_at % 2, c.trained, c.optional};
        if (json_object_get(each, "mishap"))
            ug_rule_on_mishap(&ruling, (uint64_t)ug_json_integer_at(each, "mishap") % UG_MISHAPS,
                              ug_json_string_at(each, "message"));
        else
            ug_rule_on_results(&ruling, json_object_get(each, "call"),
                               json_object_get(each, "measured"), shipped_outputs, messages);
    }
    json_auto_t *answer = ug_solution_ruling_end(&ruling, "fp32", 1);
    json_auto_t *report = ug_report_begin(NULL, "verify");
    json_t *result = json_object_get(answer, "result");
    json_array_append(json_object_get(report, "results"), result);
    json_array_extend(json_object_get(report, "findings"), json_object_get(answer, "findings"));
    ug_report_finish(report);
    bool passed = ug_json_flag_at(result, "passed");
    insist(result && passed == !ug_json_integer_at(report, "exit_status"),
           "the exit status is not the result's");
    insist(!passed || (*ug_json_string_at(result, "tier") && !ug_json_is(result, "tier", "wrong")),
           "it passed with no tier, or a wrong one");
    cli_print_solutions(report, 0);
}

static void try_report(const uint8_t *data, size_t size)
{
    ug_submission submission;
    ug_error error;
    (void)ug_submission_read(&submission, (const char *)data, size, &error);
    ug_submission_free(&submission);
    unlink("accepted");
    run("accept " INPUT " --ledger accepted --reason why --owner who");
    ug_region region = {0};
    ug_ledger ledger;
    insist(!ug_is_file("accepted") || ug_ledger_load(&region, "accepted", false, &ledger, &error),
           error.message);
    ug_region_free(&region);
}

static void try_ledger(const uint8_t *data, size_t size)
{
    (void)data;
    (void)size;
    ug_region region = {0};
    ug_ledger ledger, again;
    ug_error error;
    ug_text first = {0}, second = {0};
    if (ug_ledger_load(&region, INPUT, false, &ledger, &error)) {
        ug_ledger_format(&first, &ledger);
        insist(ug_ledger_parse(&region, ug_text_get(&first), &again, &error), error.message);
        ug_ledger_format(&second, &again);
        insist(strcmp(ug_text_get(&first), ug_text_get(&second)) == 0 &&
                   ledger.entries.count == again.entries.count &&
                   ledger.waivers.count == again.waivers.count &&
                   ledger.cases.count == again.cases.count,
               "a ledger changed on its way through its file");
    }
    ug_text_free(&first);
    ug_text_free(&second);
    ug_region_free(&region);
}

static void try_configuration(const uint8_t *data, size_t size)
{
    (void)data;
    (void)size;
    ug_error error;
    ug_config_free(ug_config_load(INPUT, &error));
}

static void complain(const char *message)
{
    insist(false, message); /* no request may be the server's fault */
}

/* libFuzzer's watchdog would end a wait for the answer early. The request would then still be
 * served while leaks are looked for, and its memory could be taken for one. */
static void wait_through_alarms(void)
{
    struct sigaction action;
    sigaction(SIGALRM, NULL, &action);
    action.sa_flags |= SA_RESTART;
    sigaction(SIGALRM, &action, NULL);
}

/* To a server in this process, on the database that DATABASE names. */
static void try_request(const uint8_t *data, size_t size)
{
    static struct sockaddr_in address;
    if (!address.sin_port) {
        ug_error error;
        ug_server *server = ug_server_open("127.0.0.1:0", complain, &error);
        ug_database *database = server ? ug_database_open(getenv("DATABASE"), &error) : NULL;
        insist(database && ug_server_start(server, (ug_site_settings){database, false}, &error),
               error.message);
        long port = strtol(strrchr(ug_server_url(server), ':') + 1, NULL, 10);
        address = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
        signal(SIGPIPE, SIG_IGN);
        wait_through_alarms();
    }
    char answer[1 << 16];
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    insist(connect(connection, (struct sockaddr *)&address, sizeof address) == 0,
           "it has stopped listening");
    send(connection, data, size, 0);
    shutdown(connection, SHUT_WR);
    while (recv(connection, answer, sizeof answer, 0) > 0)
        continue;
    /* No port is left waiting: there are fewer of them than runs. */
    setsockopt(connection, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(connection);
}

static const struct parser {
    const char *name, *command;
    void (*also)(const uint8_t *data, size_t size);
    wrapping wrapping;
    ug_file_visitor *prepare; /* each seed in the folder "corpus" */
    const char *file;         /* another name for the input */
} parsers[] =
    {
        {"case", .also = try_case},
        {"graph", .also = try_case, .prepare = give_definition},
        {"outline", .also = try_case, .prepare = check_case},
        {"source", .also = try_source},
        {"verdict", .also = try_verdict},
        {"lora_config", .also = try_lora_config},
        {"index", "diff index.json /model_finding/values.safetensors", .file = "index.json"},
        {"finding", "explain " INPUT, .also = NULL},
        {"report", "gate " INPUT " --ledger /ulpgate.lock --markdown out --junit out",
         .also = try_report},
        {"ledger", "gate /report.json --ledger " INPUT " --markdown out --junit out",
         .also = try_ledger},
        {"configuration", .also = try_configuration},
        {"safetensors", "diff " INPUT " /model_finding/values.safetensors",
         .wrapping = AFTER_ITS_LENGTH},
        {"request", .also = try_request, .wrapping = AS_HTTP_BODY},
},
  *parser;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    ug_error error;
    const char *name = getenv("PARSER");
    for (int i = 0; name && i < UG_COUNT(parsers); i++)
        parser = strcmp(parsers[i].name, name) == 0 ? &parsers[i] : parser;
    insist(parser && getenv("SAMPLES") && ug_ops_prepare(&error), "PARSER and SAMPLES are needed");
    insist(!parser->prepare || ug_folder_walk("corpus", "", parser->prepare, NULL, &error),
           error.message);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    size_t mutated = seed % 4 ? mutate_json(data, size, most, seed, parser->wrapping) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, most);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ug_error error;
    insist(ug_file_write(parser->file ? parser->file : INPUT, data, size, &error), error.message);
    if (parser->command)
        run(parser->command);
    if (parser->also)
        parser->also(data, size);
    return 0;
}
