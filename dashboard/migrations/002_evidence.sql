-- What lets the dashboard say that a finding is fixed, which commit is to blame, and what the gate
-- decided. The program fills the new columns by reading each report in `unread_reports` again.

DROP VIEW finding_briefs, finding_states, result_rows;
DROP FUNCTION change_feed, change_document;

CREATE TABLE unread_reports (id integer PRIMARY KEY REFERENCES reports ON DELETE CASCADE);
INSERT INTO unread_reports SELECT id FROM reports;

-- `partial`: it passed on the runners that reported, and the configuration has others.
CREATE TYPE verdict AS ENUM ('passed', 'partial', 'incomplete', 'blocked');
CREATE TYPE run_order AS ENUM ('newest', 'oldest', 'verdict');

ALTER TABLE runs
    ADD verdict verdict, -- null unless `ci` made one of its reports
    ADD awaited text[] NOT NULL DEFAULT '{}', -- configured runners with no report in it
    ADD blocked_by text[] NOT NULL DEFAULT '{}'; -- the ops whose findings block
CREATE INDEX ON runs (project_id, pull_request, started) WHERE pull_request IS NOT NULL;

ALTER TABLE results
    ADD error real, -- the worst, over the `fused` budget
    ADD pinned state, -- the worst tier on the cases that every run has
    ADD inputs text, -- a model's seed and size, or the digest of an op's own reference
    ADD kernels text[], -- that a model called
    ADD blocks boolean, -- null if the report has no decision
    ADD accepted boolean, -- it is lossy or wrong, and the ledger allows all of that
    ADD own boolean; -- the user defined the op

ALTER TABLE sightings
    ADD culprit text, -- the op or precision setting at fault, if the finding names one
    ADD trained boolean NOT NULL DEFAULT false, -- it is of a model or a checkpoint
    ADD case_key text,
    ADD in_base boolean, -- null if the base did not run the case
    ADD base_commit text,
    ADD ruling text; -- the gate's kind of change
CREATE INDEX ON sightings (run_id, series_id);
CREATE INDEX ON sightings (run_id, culprit) WHERE NOT trained;
CREATE INDEX ON sightings (finding_id, position, started, run_id) WHERE NOT in_base;

-- Text, since a seed has more digits than a double, and the key is a hash of each value.
CREATE TABLE cases (
    project_id integer NOT NULL REFERENCES projects,
    key text NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (project_id, key)
);

-- A run of an earlier finding's case.
CREATE TABLE rechecks (
    run_id integer NOT NULL REFERENCES runs,
    series_id integer NOT NULL REFERENCES series,
    case_key text NOT NULL,
    position bigint,
    started timestamptz NOT NULL,
    worst state NOT NULL,
    tiers jsonb NOT NULL, -- by output; `*` is the whole call
    PRIMARY KEY (run_id, series_id, case_key)
);
CREATE INDEX ON rechecks (series_id, case_key, position, started, run_id);
CREATE INDEX ON rechecks (series_id, case_key, position, started, run_id) WHERE worst >= 'lossy';

-- What the gate said of the last attempt at each shard on each runner.
CREATE TABLE verdicts (
    project_id integer NOT NULL,
    run_id integer NOT NULL REFERENCES runs,
    runner text NOT NULL,
    shard integer NOT NULL,
    shards integer NOT NULL,
    position bigint,
    started timestamptz NOT NULL,
    report_id integer NOT NULL REFERENCES reports,
    verdict verdict NOT NULL,
    PRIMARY KEY (run_id, runner, shard)
);
CREATE INDEX ON verdicts (project_id, runner, position, started, run_id)
WHERE position IS NOT NULL;

CREATE OR REPLACE VIEW run_briefs AS
SELECT id, project_id, slug, commit, place, position, started, committed, subject, branch,
    pull_request, dirty, repository, url, runners, counts, json_build_object(
    'id', slug, 'commit', commit, 'subject', subject, 'commit_time', committed, 'started', started,
    'branch', branch, 'pull_request', pull_request, 'main', position IS NOT NULL, 'dirty', dirty,
    'repository', repository, 'url', url, 'runners', runners, 'counts', counts,
    'verdict', verdict, 'awaited', awaited, 'blocked_by', blocked_by) AS brief
FROM runs;

-- A missing shard blocks.
CREATE VIEW runner_verdicts AS
SELECT run_id, runner,
    greatest(max(verdict), CASE WHEN count(*) < max(shards) THEN 'incomplete'::verdict END)
        AS verdict,
    json_agg((SELECT heading -> 'gate' FROM reports WHERE id = report_id) ORDER BY shard) AS gates
FROM verdicts GROUP BY run_id, runner;

-- The last verdict of each of those runners on the main branch. One is silent as a result is stale.
CREATE FUNCTION main_verdicts(project integer, labels text[])
RETURNS TABLE (runner text, run_id integer, verdict verdict, gates json, silent boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT label, last.run_id, v.verdict, v.gates,
        last.started < now() - interval '30 days'
        OR (last.started < now() - interval '3 days'
            AND last.position < (SELECT max(later.position) FROM runs later
                                 WHERE later.project_id = project AND later.position IS NOT NULL))
    FROM unnest(labels) label,
    LATERAL (SELECT * FROM verdicts w
             WHERE w.project_id = project AND w.runner = label AND w.position IS NOT NULL
             ORDER BY w.position DESC, w.started DESC, w.run_id DESC LIMIT 1) last,
    LATERAL (SELECT * FROM runner_verdicts w WHERE (w.run_id, w.runner) = (last.run_id, label)
             OFFSET 0) v;
END;

-- The worst of those. A silent runner's pass counts for nothing, and its failure stands. The latest
-- run counts too, since one that broke early names no series and so no runner.
CREATE FUNCTION main_verdict(project integer, labels text[]) RETURNS verdict LANGUAGE sql STABLE
RETURN greatest(
    (SELECT max(greatest(verdict, CASE WHEN silent THEN 'incomplete'::verdict END))
     FROM main_verdicts(project, labels)),
    (SELECT CASE WHEN verdict > 'partial' AND runners = '{}' THEN verdict END
     FROM runs WHERE project_id = project AND position IS NOT NULL
     ORDER BY position DESC, started DESC, id DESC LIMIT 1));

-- The columns of every CSV file, and then those by which to choose and order rows.
CREATE VIEW result_rows AS
SELECT s.target, s.runner, s.kind, s.name, s.variant, s.dtype, run.commit, run.subject,
    run.slug AS run, to_json(r.started) #>> '{}' AS started, status_of(r.state) AS status,
    tier_of(r.state) AS tier, r.cases, r.score, r.worst_score, r.drift, r.drift_limit, r.level,
    r.losses, r.log_probabilities, r.weights, r.notes ->> 'reason' AS reason,
    r.notes -> 'accepted' ->> 'reason' AS accepted_reason,
    r.run_id AS _run, r.series_id AS _series, r.position AS _position, r.started AS _started,
    r.error AS _error
FROM results r JOIN series s ON s.id = r.series_id JOIN runs run ON run.id = r.run_id;
