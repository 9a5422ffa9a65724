/* The messages between the supervisor and a worker. Both are the same build of this library. */
#ifndef UG_FUZZ_WORKERS_MESSAGE_H
#define UG_FUZZ_WORKERS_MESSAGE_H

#include "base/channel.h"
#include "base/file.h"
#include "fuzz/case/case.h"
#include "fuzz/trial/outcome.h"

enum { UG_WORKER_SOCKET = UG_PARENT_SOCKET, UG_WORKER_SHARED = UG_PARENT_FILE };

typedef enum ug_message_kind {
    /* To a worker. */
    UG_HELLO,     /* open the target; the users' ops that are known so far are the JSON */
    UG_BE_FORKED, /* become a fork server, before or after that */
    /* To one that has opened it, each with the `slot` that it is to use. */
    UG_TRY,       /* run `c`; with `failure.ports`, also gather the evidence on the first */
    UG_REPRODUCE, /* write the reproducer of `c`, with the JSON at the head of its tensors */
    UG_FUZZ,      /* start, or go on */
    UG_JOB,       /* do what the JSON says: see ug_job */
    /* From a worker. */
    UG_READY,    /* with `opened`, and as JSON the "environment" and the users' "ops" */
    UG_FORKING,  /* its last message */
    UG_REFUSED,  /* with `error` */
    UG_TRIED,    /* with `outcome`, and any evidence as JSON */
    UG_WRITTEN,  /* with the reproducer's name as JSON */
    UG_JOB_DONE, /* with what came of it as JSON */
    UG_FOUND,    /* `c` and `outcome` are a failure that no finding accounts for */
    UG_SAMPLED,  /* with `c` and `outcome`; the worker goes on without an answer */
    UG_FINISHED
} ug_message_kind;

typedef struct ug_reproducing {
    ug_path folder;
    ug_dtype dtypes[UG_MAX_TENSORS]; /* that the results came in */
} ug_reproducing;

typedef struct ug_opened {
    bool forkable, has_device;
    double device_memory; /* 0 if that is not known */
} ug_opened;

typedef struct ug_message {
    ug_message_kind kind;
    int slot;
    bool may_pause; /* with UG_HELLO: see ug_worker_pause() */
    bool repeat, once, measure, hasty, frugal;
    /* For a worker that died or hung, or for a sampled case that would have; or for a failure that
     * may be our own doing. None of these has been counted. */
    bool made_up;
    double timeout, patience;
    uint64_t break_at;
    ug_failure failure;
    ug_case c;
    union {
        ug_outcome outcome;
        ug_error error;
        ug_opened opened;
        ug_reproducing reproducing;
    };
} ug_message;

/* Both are false when the other side has gone. `json` may be null, and so may `*json` be. */
bool ug_message_send(int socket, const ug_message *message, const json_t *json);
bool ug_message_receive(int socket, ug_message *message, json_t **json);

#endif
