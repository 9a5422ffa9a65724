/* Starts workers. */
#include "fuzz/workers/launcher.h"

#include "base/parallel.h"
#include "fuzz/workers/message.h"
#include "fuzz/workers/python.h"

bool ug_launcher_start_python(const ug_launcher *launcher, ug_child *process, ug_error *error)
{
    return ug_python_start(process, "ulpgate.target.worker", launcher->shared_file, error);
}

static bool start_opening(const ug_launcher *launcher, ug_child *process, ug_error *error)
{
    static ug_message hello;
    if (launcher->paused.pid)
        return ug_child_start_from(process, &launcher->paused, error);
    hello.kind = UG_HELLO;
    hello.may_pause = !launcher->has_opened;
    const char *const arguments[] = {launcher->program, "worker", NULL};
    const char *const environment[] = {"OPENBLAS_NUM_THREADS", "1", NULL};
    ug_child_program program = {arguments, environment, .file = launcher->shared_file};
    if (!(launcher->program ? ug_child_start(process, &program, error)
                            : ug_child_start_from(process, &launcher->importer, error)))
        return false;
    json_auto_t *ops = ug_ops_added();
    ug_message_send(process->socket, &hello, ops); /* if it has died, waiting will tell */
    return true;
}

bool ug_launcher_take(ug_launcher *launcher, bool replacing, ug_child *process, ug_error *error)
{
    if (launcher->original.pid)
        return ug_child_start_from(process, &launcher->original, error);
    if (launcher->n_standbys) {
        *process = launcher->standbys[0];
        memmove(launcher->standbys, launcher->standbys + 1,
                --launcher->n_standbys * sizeof(ug_child));
    } else if (!start_opening(launcher, process, error)) {
        return false;
    }
    launcher->replaced += replacing && launcher->slow;
    int wanted = UG_MIN(UG_MIN(launcher->replaced / 2, ug_cores() / 2), UG_MAX_STANDBYS);
    while (launcher->n_standbys < wanted &&
           start_opening(launcher, &launcher->standbys[launcher->n_standbys], UG_UNREAD))
        launcher->n_standbys++;
    return true;
}

void ug_launcher_retire(ug_launcher *launcher, ug_child *process)
{
    ug_child *place = launcher->dying;
    for (ug_child *each = launcher->dying; each < launcher->dying + UG_MAX_DYING; each++) {
        if (each->pid && ug_child_has_ended(each))
            ug_child_end(each);
        place = each->pid ? place : each;
    }
    ug_child_kill(process);
    ug_child_end(place);
    *place = *process;
    *process = (ug_child){.socket = -1, .output = -1};
}

void ug_launcher_end(ug_launcher *launcher)
{
    for (int i = 0; i < UG_MAX_DYING; i++)
        ug_child_end(&launcher->dying[i]);
    while (launcher->n_standbys)
        ug_child_end(&launcher->standbys[--launcher->n_standbys]);
    ug_child_end(&launcher->original);
    ug_child_end(&launcher->paused);
    ug_child_end(&launcher->importer);
}
