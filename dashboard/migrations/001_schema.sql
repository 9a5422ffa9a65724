-- Projects, and the reports posted to them. All else is worked out from the reports, which are kept
-- whole. A `slug` is a hash of what identifies its row, so addresses survive a dump and a reload.

-- A tier if the result was judged, or else its status; by how much attention it needs.
CREATE TYPE state AS ENUM ('skipped', 'undecided', 'fused', 'eager', 'error', 'lossy', 'wrong');

CREATE TABLE projects (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE
);

CREATE TABLE tokens (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    hash text NOT NULL UNIQUE,
    writes boolean NOT NULL,
    label text NOT NULL,
    created timestamptz NOT NULL DEFAULT now(),
    last_post timestamptz,
    revoked timestamptz
);

-- The main branch's measured commits. `position` orders them, with gaps for late arrivals, and is
-- copied to runs, results, changes and sightings so that history is read straight from an index.
-- Off the main branch those copies are null.
CREATE TABLE commits (
    project_id integer NOT NULL REFERENCES projects,
    place text NOT NULL,
    depth bigint,
    committed timestamptz,
    first_run timestamptz NOT NULL,
    position bigint,
    PRIMARY KEY (project_id, place)
);

-- Every link that a report has told of, those between commits never measured included.
CREATE TABLE parents (
    project_id integer NOT NULL REFERENCES projects,
    child text NOT NULL,
    parent text NOT NULL,
    PRIMARY KEY (project_id, child, parent)
);

CREATE TABLE runs (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    slug text NOT NULL,
    commit text,
    -- A run with no commit has a place of its own in the order.
    place text NOT NULL GENERATED ALWAYS AS (coalesce(commit, 'run ' || slug)) STORED,
    position bigint,
    started timestamptz NOT NULL,
    committed timestamptz,
    subject text,
    branch text,
    pull_request bigint,
    dirty boolean NOT NULL,
    repository text,
    url text,
    runners text[] NOT NULL DEFAULT '{}',
    counts json NOT NULL DEFAULT '{}',
    UNIQUE (project_id, slug)
);
CREATE INDEX ON runs (project_id, place);
CREATE INDEX ON runs (project_id, position, started, id) WHERE position IS NOT NULL;
CREATE INDEX ON runs (project_id, started, id) WHERE position IS NULL;

CREATE TABLE reports (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    run_id integer NOT NULL REFERENCES runs,
    digest text NOT NULL,
    shard integer NOT NULL,
    started timestamptz NOT NULL,
    received timestamptz NOT NULL DEFAULT now(),
    heading json NOT NULL, -- the command, the environments and the like
    body text NOT NULL,
    UNIQUE (project_id, digest)
);
CREATE INDEX ON reports (run_id);
DO $$ BEGIN
    ALTER TABLE reports ALTER body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- a server built without it has its slower default
END $$;

-- Hosted runners change processor from one run to the next, so it is no dependency; nor is the
-- device, where that is the processor.
CREATE TABLE environments (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    digest text NOT NULL,
    facts jsonb NOT NULL,
    dependencies jsonb NOT NULL GENERATED ALWAYS AS (
        CASE WHEN facts -> 'device' = facts -> 'processor' THEN facts - 'device' ELSE facts END
        - 'processor' - 'vectors') STORED,
    UNIQUE (project_id, digest)
);

-- The columns after `dtype` are kept current by each post, and are all that the overview needs.
CREATE TABLE series (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    slug text NOT NULL,
    target text NOT NULL,
    runner text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    variant text NOT NULL,
    dtype text NOT NULL,
    latest_run_id integer,
    trend_runs integer[],
    trend_states json,
    trend_figures json,
    retired_run_id integer, -- the main branch's last run whose ledger had retired it
    retired_notes json, -- reason, owner
    UNIQUE (project_id, slug)
) WITH (fillfactor = 40);
CREATE INDEX ON series (project_id) WHERE retired_run_id IS NOT NULL;

-- No foreign keys: one statement writes these rows, and each key would cost a trigger a row.
CREATE TABLE results (
    position bigint,
    started timestamptz NOT NULL, -- the run's
    run_id integer NOT NULL,
    series_id integer NOT NULL,
    cases bigint NOT NULL,
    report_id integer NOT NULL,
    ordinal integer NOT NULL, -- in the report's results, from 1
    environment_id integer NOT NULL,
    state state NOT NULL,
    basis integer NOT NULL, -- figures can be compared only where this is equal
    covers boolean NOT NULL, -- it searched, so that a finding's absence says something
    score real,
    worst_score real,
    drift real,
    drift_limit real,
    level real,
    losses real,
    log_probabilities real,
    weights real,
    noise real, -- the factor by which right implementations' tolerances differ
    notes json, -- reason, accepted
    PRIMARY KEY (run_id, series_id)
);
CREATE INDEX ON results (series_id, position, started, run_id) WHERE position IS NOT NULL;

CREATE TABLE changes (
    project_id integer NOT NULL,
    series_id integer NOT NULL,
    position bigint NOT NULL,
    started timestamptz NOT NULL,
    run_id integer NOT NULL,
    previous_run_id integer NOT NULL,
    what text NOT NULL,
    worse boolean NOT NULL,
    confirmed boolean NOT NULL,
    before json NOT NULL,
    after json NOT NULL,
    PRIMARY KEY (run_id, series_id)
);
CREATE INDEX ON changes (series_id, position, started, run_id);
CREATE INDEX ON changes (project_id, position, started, run_id);

CREATE TABLE findings (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    slug text NOT NULL,
    UNIQUE (project_id, slug)
);

CREATE TABLE sightings (
    finding_id integer NOT NULL REFERENCES findings,
    run_id integer NOT NULL REFERENCES runs,
    position bigint,
    started timestamptz NOT NULL,
    series_id integer REFERENCES series,
    report_id integer NOT NULL REFERENCES reports,
    ordinal integer NOT NULL, -- in the report's findings, from 1
    tier state NOT NULL,
    brief json NOT NULL,
    PRIMARY KEY (run_id, finding_id)
);
CREATE INDEX ON sightings (finding_id, position, started, run_id);

-- ---- The pieces that the API's documents share ----

CREATE FUNCTION status_of(state) RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN $1 IN ('skipped', 'undecided', 'error') THEN $1::text ELSE 'judged' END;

CREATE FUNCTION tier_of(state) RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN $1 NOT IN ('skipped', 'undecided', 'error') THEN $1::text END;

-- The dependencies that differ. At another commit, the target's own version is its code; and a
-- target that did not load, and so has no device, has not lost the facts that it could not tell.
CREATE FUNCTION differences(before_id integer, after_id integer, same_commit boolean)
RETURNS json LANGUAGE sql STABLE
RETURN (
    SELECT json_agg(json_build_object('key', key, 'before', b.value, 'after', a.value) ORDER BY key)
    FROM jsonb_each((SELECT dependencies FROM environments WHERE id = before_id)) b
    FULL JOIN jsonb_each((SELECT dependencies FROM environments WHERE id = after_id)) a USING (key)
    WHERE a.value IS DISTINCT FROM b.value
      AND (same_commit OR (key <> 'target_version' AND (a.value <> b.value OR (
          SELECT bool_and(facts ? 'device') FROM environments
          WHERE id IN (before_id, after_id))))));

CREATE VIEW run_briefs AS
SELECT r.*, json_build_object(
    'id', slug, 'commit', commit, 'subject', subject, 'commit_time', committed, 'started', started,
    'branch', branch, 'pull_request', pull_request, 'main', position IS NOT NULL, 'dirty', dirty,
    'repository', repository, 'url', url, 'runners', runners, 'counts', counts) AS brief
FROM runs r;

CREATE VIEW series_briefs AS
SELECT s.*, json_build_object(
    'id', slug, 'target', target, 'runner', runner, 'kind', kind, 'name', name,
    'variant', nullif(variant, ''), 'dtype', dtype) AS brief
FROM series s;

CREATE FUNCTION change_document(c changes) RETURNS json LANGUAGE sql STABLE
RETURN (
    SELECT json_build_object(
        'series', s.brief, 'run', run.slug, 'previous_run', previous.slug,
        'previous_commit', previous.commit, 'what', c.what, 'worse', c.worse,
        'confirmed', c.confirmed, 'before', c.before, 'after', c.after,
        'accepted', a.notes -> 'accepted', 'differences', coalesce(d.list, '[]'),
        'processor', (
            SELECT json_build_object('before', was.facts -> 'processor',
                                     'after', now.facts -> 'processor')
            FROM environments was, environments now
            WHERE a.environment_id <> b.environment_id
              AND was.id = b.environment_id AND now.id = a.environment_id
              AND was.facts -> 'processor' <> now.facts -> 'processor'),
        'cause', CASE WHEN d.list IS NULL AND same.code THEN 'rerun'
                      WHEN d.list IS NULL THEN 'code'
                      WHEN same.code THEN 'dependency'
                      ELSE 'both' END)
    FROM series_briefs s, runs run, runs previous, results a, results b,
    LATERAL (SELECT run.place = previous.place AND NOT run.dirty AND NOT previous.dirty)
        same (code),
    LATERAL (SELECT CASE WHEN a.environment_id <> b.environment_id
                    THEN differences(b.environment_id, a.environment_id, same.code) END
             OFFSET 0) d (list)
    WHERE s.id = c.series_id AND run.id = c.run_id AND previous.id = c.previous_run_id
      AND (a.run_id, a.series_id) = (c.run_id, c.series_id)
      AND (b.run_id, b.series_id) = (c.previous_run_id, c.series_id));

-- The main branch's runs in which something changed, newest first, each with its worst changes.
CREATE FUNCTION change_feed(project integer, most integer, skipped integer, most_each integer)
RETURNS json LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(json_agg(json_build_object(
        'run', (SELECT brief FROM run_briefs WHERE id = g.run_id),
        'total', (SELECT count(*) FROM changes WHERE run_id = g.run_id),
        'changes', (
            SELECT json_agg(change_document(c)) FROM (
                SELECT c FROM changes c WHERE c.run_id = g.run_id
                ORDER BY worse DESC, what <> 'tier', (SELECT (kind, name, dtype, runner, slug)
                                                      FROM series WHERE id = c.series_id)
                LIMIT most_each) listed))
        ORDER BY position DESC, started DESC, run_id DESC), '[]')
    FROM (SELECT DISTINCT position, started, run_id FROM changes WHERE project_id = project
          ORDER BY position DESC, started DESC, run_id DESC LIMIT most OFFSET skipped) g);

-- Those that a ledger has retired, and that have neither run nor been in the ledger since.
CREATE VIEW retired_series AS
SELECT id, project_id, slug, brief, retired_notes AS notes FROM series_briefs s
WHERE retired_run_id IS NOT NULL AND (
    SELECT (r.position, r.started, r.run_id) < (run.position, run.started, run.id)
        OR (r.state = 'skipped' AND r.notes -> 'accepted' IS NULL)
    FROM results r, runs run
    WHERE (r.run_id, r.series_id) = (s.latest_run_id, s.id) AND run.id = s.retired_run_id);

-- Each series' latest result. OFFSET 0 holds the planner to a look-up a series, even before the
-- tables have been analysed. A commit that does not build has a run and no results, and ages
-- earlier results as any other does. What was only skipped is in no ledger, so nothing will retire
-- it: it goes once it is stale.
CREATE FUNCTION cells(project integer)
RETURNS TABLE (series series, result results, run text, commit text, stale boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM (
        SELECT s, r.whole, run.slug, run.commit,
            (run.commit IS NOT NULL
             AND r.position < max(r.position) FILTER (WHERE run.commit IS NOT NULL)
                              OVER (PARTITION BY s.target, s.runner, s.kind))
            OR (r.started < now() - interval '3 days'
                AND r.position < (SELECT max(later.position) FROM runs later
                                  WHERE later.project_id = project AND later.position IS NOT NULL))
            OR r.started < now() - interval '30 days' AS stale
        FROM series s,
        LATERAL (SELECT results AS whole, position, started FROM results
                 WHERE (run_id, series_id) = (s.latest_run_id, s.id) OFFSET 0) r,
        LATERAL (SELECT slug, commit FROM runs WHERE id = s.latest_run_id OFFSET 0) run
        WHERE s.project_id = project
          AND s.id <> ALL (ARRAY(SELECT id FROM retired_series WHERE project_id = project))) cell
    WHERE NOT (stale AND (whole).state = 'skipped' AND (whole).notes -> 'accepted' IS NULL);
END;

-- A finding ends at the first later result that searched its series, with other code or
-- dependencies, and either did better or failed only by findings that had been seen beside it.
-- Any other failure may be this finding under a new name.
CREATE VIEW finding_states AS
SELECT f.*, last.series_id, last.brief, last.started,
    coalesce(first.run_id, last.run_id) AS first_run_id, last.run_id AS last_run_id,
    ending.run_id AS ending_run_id,
    CASE WHEN last.position IS NULL THEN 'off_main'
         WHEN ending.run_id IS NULL AND (SELECT true FROM retired_series WHERE id = last.series_id)
             THEN 'retired'
         WHEN ending.run_id IS NULL AND last.tier = 'lossy' AND last.brief ->> 'known' IS NOT NULL
             THEN 'accepted'
         WHEN ending.run_id IS NULL THEN 'open'
         WHEN ending.accepted THEN 'accepted'
         ELSE 'fixed' END AS status
FROM findings f
CROSS JOIN LATERAL (
    (SELECT * FROM sightings WHERE finding_id = f.id AND position IS NOT NULL
     ORDER BY position DESC, started DESC, run_id DESC LIMIT 1)
    UNION ALL
    (SELECT * FROM sightings WHERE finding_id = f.id AND position IS NULL
     ORDER BY position DESC, started DESC, run_id DESC LIMIT 1)
    ORDER BY position NULLS LAST LIMIT 1) last
LEFT JOIN LATERAL (
    SELECT run_id FROM sightings WHERE finding_id = f.id
    ORDER BY position, started, run_id LIMIT 1) first ON true
LEFT JOIN LATERAL (
    SELECT r.run_id, ledger.accepted
    FROM results r,
    LATERAL (SELECT r.state = 'lossy' AND last.tier = 'lossy'
                    AND r.notes -> 'accepted' ->> 'tier' = 'lossy') ledger (accepted)
    WHERE r.series_id = last.series_id AND r.position IS NOT NULL AND r.covers
      AND (r.position, r.started, r.run_id) > (last.position, last.started, last.run_id)
      AND (r.position > last.position OR (
          SELECT differences(environment_id, r.environment_id, true) IS NOT NULL FROM results
          WHERE (run_id, series_id) = (last.run_id, last.series_id)))
      AND (r.state < last.tier OR ledger.accepted OR (
          SELECT bool_and(EXISTS (SELECT FROM sightings
                                  WHERE (run_id, finding_id) = (last.run_id, other.finding_id)))
          FROM sightings other WHERE (other.run_id, other.series_id) = (r.run_id, r.series_id)))
    ORDER BY r.position, r.started, r.run_id LIMIT 1) ending ON true;

CREATE VIEW finding_briefs AS
SELECT f.*, ((f.brief::jsonb - 'explained') || jsonb_build_object(
    'id', f.slug, 'status', f.status,
    'series', (SELECT slug FROM series WHERE id = f.series_id),
    'first_seen', (SELECT brief FROM run_briefs WHERE id = f.first_run_id),
    'last_seen', (SELECT brief FROM run_briefs WHERE id = f.last_run_id),
    'ended', (SELECT brief FROM run_briefs WHERE id = f.ending_run_id))) AS document
FROM finding_states f;

-- The columns of every CSV file, and then those by which to choose and order rows.
CREATE VIEW result_rows AS
SELECT s.target, s.runner, s.kind, s.name, s.variant, s.dtype, run.commit, run.subject,
    run.slug AS run, to_json(r.started) #>> '{}' AS started, status_of(r.state) AS status,
    tier_of(r.state) AS tier, r.cases, r.score, r.worst_score, r.drift, r.drift_limit, r.level,
    r.losses, r.log_probabilities, r.weights, r.notes ->> 'reason' AS reason,
    r.notes -> 'accepted' ->> 'reason' AS accepted_reason,
    r.run_id AS _run, r.series_id AS _series, r.position AS _position, r.started AS _started
FROM results r JOIN series s ON s.id = r.series_id JOIN runs run ON run.id = r.run_id;
