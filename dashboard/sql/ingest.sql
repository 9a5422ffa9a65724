-- Storing a report. $1 is the project.

-- name: lock_project
SELECT FROM projects WHERE id = $1::integer FOR NO KEY UPDATE;

-- name: note_post
UPDATE tokens SET last_post = now() WHERE id = $1::integer;

-- name: find_report
SELECT id FROM reports WHERE project_id = $1::integer AND digest = $2;

-- name: takes_unplaced
-- Whether run $2, which has neither a commit nor a branch, is on main.
SELECT coalesce(
    (SELECT position IS NOT NULL FROM runs WHERE project_id = $1::integer AND slug = $2),
    NOT EXISTS (SELECT FROM runs WHERE project_id = $1::integer AND position IS NOT NULL
                  AND commit IS NOT NULL));

-- name: add_commit
-- Gives how many rows were news to the order of commits.
WITH run AS (
    SELECT * FROM json_to_record($2::json) AS run (
        slug text, commit text, depth bigint, committed timestamptz, started timestamptz,
        links json)),
placed AS (
    INSERT INTO commits AS c (project_id, place, depth, committed, first_run)
    SELECT $1::integer, coalesce(commit, 'run ' || slug), depth, committed, started FROM run
    ON CONFLICT (project_id, place) DO UPDATE
    SET depth = coalesce(c.depth, excluded.depth),
        committed = coalesce(c.committed, excluded.committed),
        first_run = least(c.first_run, excluded.first_run)
    WHERE (c.depth IS NULL AND excluded.depth IS NOT NULL) OR excluded.first_run < c.first_run
       OR (c.committed IS NULL AND excluded.committed IS NOT NULL)
    RETURNING 1),
linked AS (
    INSERT INTO parents
    SELECT $1::integer, link ->> 0, link ->> 1 FROM run, json_array_elements(links) link
    ON CONFLICT DO NOTHING RETURNING 1)
SELECT (SELECT count(*) FROM placed) + (SELECT count(*) FROM linked);

-- name: add_run
INSERT INTO runs AS r (project_id, slug, commit, position, started, committed, subject, branch,
                       pull_request, dirty, repository, url)
SELECT $1::integer, slug, commit,
    (SELECT position FROM commits
     WHERE main AND project_id = $1::integer AND place = coalesce(commit, 'run ' || slug)),
    started, committed, subject, branch, pull_request, dirty, repository, url
FROM json_to_record($2::json) AS run (
    slug text, commit text, main boolean, started timestamptz, committed timestamptz, subject text,
    branch text, pull_request bigint, dirty boolean, repository text, url text)
ON CONFLICT (project_id, slug) DO UPDATE SET dirty = r.dirty OR excluded.dirty
RETURNING id;

-- name: add_report
INSERT INTO reports (project_id, run_id, digest, shard, started, heading, body)
SELECT $1::integer, $3::integer, digest, shard, started, heading, $4
FROM json_to_record($2::json) AS run (digest text, shard integer, started timestamptz, heading json)
RETURNING id;

-- name: add_environments
INSERT INTO environments (project_id, digest, facts)
SELECT $1::integer, key, value FROM jsonb_each($2::jsonb)
WHERE NOT EXISTS (SELECT FROM environments WHERE project_id = $1::integer AND digest = key);

-- name: add_results
-- Where two reports of a run have one series, a later attempt of `ci` at a shard replaces the
-- earlier one. Any other two may have run other cases, so the worse result stands.
WITH posted AS MATERIALIZED (
    SELECT p.*, (SELECT id FROM series WHERE project_id = $1::integer AND slug = p.slug) AS known
    FROM json_to_recordset($4::json) AS p (
        slug text, target text, runner text, kind text, name text, variant text, dtype text,
        ordinal integer, environment text, state state, cases bigint, basis integer,
        covers boolean, score real, worst_score real, drift real, drift_limit real, level real,
        losses real, log_probabilities real, weights real, noise real, notes json, error real,
        pinned state, inputs text, kernels text[], blocks boolean, accepted boolean, own boolean)),
added AS (
    INSERT INTO series (project_id, slug, target, runner, kind, name, variant, dtype)
    SELECT $1::integer, slug, target, runner, kind, name, variant, dtype
    FROM posted WHERE known IS NULL RETURNING id, slug),
stored AS (
    INSERT INTO results AS r
    SELECT run.position, run.started, run.id, coalesce(known, added.id), cases, $3::integer,
        ordinal,
        (SELECT id FROM environments WHERE project_id = $1::integer AND digest = environment),
        state, basis, covers, score, worst_score, drift, drift_limit, level, losses,
        log_probabilities, weights, noise, notes, error, pinned, inputs, kernels, blocks, accepted,
        own
    FROM posted LEFT JOIN added USING (slug), runs run WHERE run.id = $2::integer
    ON CONFLICT (run_id, series_id) DO UPDATE
    SET (cases, report_id, ordinal, environment_id, state, basis, covers, score, worst_score, drift,
         drift_limit, level, losses, log_probabilities, weights, noise, notes, error, pinned,
         inputs, kernels, blocks, accepted, own) =
        (excluded.cases, excluded.report_id, excluded.ordinal, excluded.environment_id,
         excluded.state, excluded.basis, excluded.covers, excluded.score, excluded.worst_score,
         excluded.drift, excluded.drift_limit, excluded.level, excluded.losses,
         excluded.log_probabilities, excluded.weights, excluded.noise, excluded.notes,
         excluded.error, excluded.pinned, excluded.inputs, excluded.kernels, excluded.blocks,
         excluded.accepted, excluded.own)
    WHERE (SELECT CASE WHEN a.id = b.id THEN true -- it is being read again
                       WHEN a.shard = b.shard AND a.started <> b.started
                            AND a.heading ->> 'command' = 'ci' AND b.heading ->> 'command' = 'ci'
                       THEN a.started > b.started
                       ELSE (excluded.state, a.digest) > (r.state, b.digest) END
           FROM reports a, reports b WHERE a.id = excluded.report_id AND b.id = r.report_id)
    RETURNING series_id)
SELECT array_agg(series_id) FROM stored;

-- name: add_findings
-- $5 has their cases, by key.
WITH posted AS MATERIALIZED (
    SELECT p.*, (SELECT id FROM findings WHERE project_id = $1::integer AND slug = p.slug) AS known
    FROM json_to_recordset($4::json) AS p (
        slug text, series text, ordinal integer, tier state, brief json, culprit text,
        trained boolean, case_key text, in_base boolean, base_commit text, ruling text,
        also integer)),
kept AS (
    INSERT INTO cases SELECT $1::integer, key, value FROM json_each_text($5::json)
    ON CONFLICT DO NOTHING),
added AS (
    INSERT INTO findings (project_id, slug)
    SELECT $1::integer, slug FROM posted WHERE known IS NULL RETURNING id, slug)
INSERT INTO sightings AS s
SELECT coalesce(known, added.id), run.id, run.position, run.started,
    (SELECT id FROM series WHERE project_id = $1::integer AND slug = posted.series),
    $3::integer, ordinal, tier, brief, culprit, trained, case_key, in_base, base_commit, ruling,
    also
FROM posted LEFT JOIN added USING (slug), runs run WHERE run.id = $2::integer
ON CONFLICT (run_id, finding_id) DO UPDATE
SET (brief, culprit, trained, case_key, in_base, base_commit, ruling) =
    (excluded.brief, excluded.culprit, excluded.trained, excluded.case_key, excluded.in_base,
     excluded.base_commit, excluded.ruling)
WHERE s.report_id = excluded.report_id;

-- name: add_rechecks
-- Of two runs of a case, the worse stands.
INSERT INTO rechecks AS k
SELECT DISTINCT ON (s.id, case_key) run.id, s.id, case_key, run.position, run.started, worst, tiers
FROM json_to_recordset($3::json) AS p (series text, case_key text, worst state, tiers jsonb),
LATERAL (SELECT id FROM series WHERE project_id = $1::integer AND slug = p.series OFFSET 0) s,
runs run WHERE run.id = $2::integer
ORDER BY s.id, case_key, worst DESC
ON CONFLICT (run_id, series_id, case_key) DO UPDATE
SET (worst, tiers) = (excluded.worst, excluded.tiers) WHERE excluded.worst > k.worst;

-- name: add_verdicts
-- $4 has them by runner, and $5 is the run. A later attempt at a shard replaces the earlier one.
INSERT INTO verdicts AS v
SELECT $1::integer, run.id, key, shard, shards, run.position, run.started, $3::integer,
    value::verdict
FROM json_each_text($4::json), json_to_record($5::json) AS part (shard integer, shards integer),
runs run WHERE run.id = $2::integer
ON CONFLICT (run_id, runner, shard) DO UPDATE
SET (shards, report_id, verdict) = (excluded.shards, excluded.report_id, excluded.verdict)
WHERE (SELECT (a.started, excluded.verdict, a.digest) >= (b.started, v.verdict, b.digest)
       FROM reports a, reports b WHERE a.id = excluded.report_id AND b.id = v.report_id);

-- name: judge_run
WITH absent AS (
    SELECT lane #>> '{}' AS runner FROM reports,
    jsonb_path_query((heading -> 'configured')::jsonb, '$[*].runner') lane
    WHERE run_id = $1::integer
    EXCEPT SELECT runner FROM verdicts WHERE run_id = $1::integer)
UPDATE runs SET
    verdict = greatest((SELECT max(verdict) FROM runner_verdicts WHERE run_id = $1::integer),
                       (SELECT 'partial'::verdict FROM absent LIMIT 1)),
    awaited = ARRAY(SELECT runner FROM absent ORDER BY 1),
    blocked_by = ARRAY(SELECT DISTINCT culprit FROM sightings
                       WHERE run_id = $1::integer AND ruling IN ('finding', 'expired')
                         AND culprit IS NOT NULL ORDER BY 1)
WHERE id = $1::integer;

-- name: retire_series
-- $2 is the run. A series' results may arrive after the news of its end.
INSERT INTO series AS s (project_id, slug, target, runner, kind, name, variant, dtype,
                         retired_run_id, retired_notes)
SELECT $1::integer, key, target, runner, kind, name, variant, dtype, $2::integer, notes
FROM json_each($3::json), json_to_record(value) AS p (
    target text, runner text, kind text, name text, variant text, dtype text, notes json)
ON CONFLICT (project_id, slug) DO UPDATE
SET retired_run_id = excluded.retired_run_id, retired_notes = excluded.retired_notes
WHERE (SELECT (a.position, a.started, a.id) > (b.position, b.started, b.id) FROM runs a, runs b
       WHERE a.id = excluded.retired_run_id AND b.id = s.retired_run_id) IS NOT FALSE;

-- name: count_run
UPDATE runs SET
    counts = (SELECT coalesce(json_object_agg(state, count ORDER BY state), '{}')
              FROM (SELECT state, count(*) FROM results WHERE run_id = $1::integer
                    GROUP BY state) counted),
    runners = ARRAY(SELECT unnest(runners) UNION SELECT json_object_keys($2::json) ORDER BY 1)
WHERE id = $1::integer;

-- name: next_unread
SELECT project_id, run_id, id FROM reports WHERE id = (SELECT min(id) FROM unread_reports);

-- name: take_unread
WITH taken AS (DELETE FROM unread_reports WHERE id = $1::integer RETURNING id)
SELECT body FROM reports WHERE id = (TABLE taken);

-- name: set_heading
UPDATE reports SET heading = $2::json -> 'heading' WHERE id = $1::integer;
