-- Changes, each with no more of a cause than there is evidence for.

-- How many commits on `after` is from `before`; null if the reports do not tell.
CREATE FUNCTION commits_between(project integer, before text, after text)
RETURNS bigint LANGUAGE sql STABLE
RETURN CASE
    WHEN before = after THEN 0
    WHEN EXISTS (SELECT FROM parents WHERE (project_id, child, parent) = (project, after, before))
        THEN 1
    ELSE (SELECT z.depth - a.depth FROM commits a, commits z
          WHERE (a.project_id, a.place) = (project, before)
            AND (z.project_id, z.place) = (project, after) AND z.depth > a.depth + 1) END;

-- For a model that fails and names no op: the one op that it calls which is wrong in the same run,
-- unless the ledger accepts that or it was wrong before position `since`. LigerRMSNorm is taken for
-- a call of rms_norm. A result that lists no kernels may have called any.
CREATE FUNCTION suspect_of(run integer, model integer, since bigint)
RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT min(o.culprit)
    FROM series s, results r, sightings o,
    LATERAL (SELECT target, runner FROM series WHERE id = o.series_id OFFSET 0) lane
    WHERE s.id = model AND (r.run_id, r.series_id) = (run, model)
      AND o.run_id = run AND NOT o.trained AND o.tier = 'wrong' AND o.brief ->> 'known' IS NULL
      AND (lane.target, lane.runner) = (s.target, s.runner)
      AND (r.kernels IS NULL OR strpos(lower(replace(array_to_string(r.kernels, ' '), '_', '')),
                                       lower(replace(o.culprit, '_', ''))) > 0)
      AND (SELECT min(position) < since FROM sightings WHERE finding_id = o.finding_id) IS NOT TRUE
    HAVING count(DISTINCT o.culprit) = 1);

-- A tier is the worst of whichever cases a run had. So a new tier is put down to what differs only
-- if cases that both sides ran show it: the pinned ones, a finding's on the base, or a finding's
-- run again. A base that fails too clears the commits after it, but not those between it and an
-- earlier run that passed the pins. OFFSET 0 holds the planner to look-ups.
CREATE VIEW change_states AS
SELECT c.*, s.target, s.runner, s.kind, s.name, s.variant, s.dtype, s.latest_run_id,
    run.commit, previous.commit AS previous_commit, a.environment_id,
    b.environment_id AS previous_environment_id, a.notes -> 'accepted' AS accepted,
    d.list AS differences,
    CASE WHEN greatest(a.state, b.state) < 'lossy' OR c.what <> 'tier' THEN NULL
         WHEN s.kind = 'op' THEN s.name
         ELSE coalesce(found.culprit,
                       suspect_of(failing.run, s.id, CASE WHEN c.worse THEN c.position END))
    END AS culprit,
    CASE WHEN a.inputs <> b.inputs THEN 'inputs'
         WHEN d.list IS NULL AND same.code THEN 'rerun'
         WHEN c.worse AND found.in_base AND NOT same.code AND gap.is_to_blame IS NOT TRUE THEN
             CASE WHEN pins.show AND d.list IS NOT NULL AND found.base_commit = previous.commit
                  THEN 'dependency' ELSE 'older' END
         WHEN c.worse AND found.new AND NOT same.code THEN 'code'
         WHEN c.what = 'tier' AND (pins.show OR found.broke_pins OR found.rechecked) IS NOT TRUE
             THEN 'unknown'
         WHEN d.list IS NULL THEN 'code'
         WHEN same.code THEN 'dependency'
         ELSE 'both' END AS cause
FROM changes c,
LATERAL (SELECT * FROM series WHERE id = c.series_id OFFSET 0) s,
LATERAL (SELECT commit, place, dirty FROM runs WHERE id = c.run_id OFFSET 0) run,
LATERAL (SELECT commit, place, dirty FROM runs WHERE id = c.previous_run_id OFFSET 0) previous,
LATERAL (SELECT state, pinned, inputs, environment_id, notes FROM results
         WHERE (run_id, series_id) = (c.run_id, c.series_id) OFFSET 0) a,
LATERAL (SELECT state, pinned, inputs, environment_id FROM results
         WHERE (run_id, series_id) = (c.previous_run_id, c.series_id) OFFSET 0) b,
LATERAL (SELECT run.place = previous.place AND NOT run.dirty AND NOT previous.dirty) same (code),
LATERAL (SELECT CASE WHEN c.worse THEN c.run_id ELSE c.previous_run_id END) failing (run),
LATERAL (SELECT CASE WHEN c.worse THEN a.pinned = a.state AND b.pinned < a.pinned
                     ELSE b.pinned = b.state AND a.pinned < b.pinned END) pins (show),
LATERAL (SELECT CASE WHEN a.environment_id <> b.environment_id
                THEN differences(b.environment_id, a.environment_id, same.code) END
         OFFSET 0) d (list),
LATERAL (
    -- An op's finding stands for all its dtypes.
    SELECT min(o.culprit) AS culprit, bool_and(o.in_base IS TRUE) AS in_base,
        bool_or(NOT o.in_base) AS new, min(o.base_commit) AS base_commit,
        bool_and(c.worse AND o.brief -> 'pinned' IS NOT NULL) AND a.pinned > b.pinned AS broke_pins,
        bool_and(NOT c.worse AND o.brief ->> 'flaky' IS DISTINCT FROM 'true' AND EXISTS (
            SELECT FROM rechecks k WHERE (k.run_id, k.series_id, k.case_key)
                = (c.run_id, o.series_id, o.case_key) AND k.worst < o.tier)) AS rechecked
    FROM (SELECT * FROM sightings
          WHERE s.kind <> 'op' AND (run_id, series_id) = (failing.run, s.id)
          UNION ALL
          SELECT * FROM sightings w
          WHERE s.kind = 'op' AND run_id = failing.run AND culprit = s.name AND NOT trained
            AND (SELECT (target, runner) = (s.target, s.runner) FROM series
                 WHERE id = w.series_id)) o
    WHERE c.what = 'tier' AND o.tier >= greatest(a.state, b.state)) found,
LATERAL (SELECT (pins.show OR found.broke_pins) AND found.base_commit <> previous.commit
    AND commits_between(c.project_id, previous.commit, run.commit) IS DISTINCT FROM 1)
    gap (is_to_blame);

CREATE FUNCTION change_document(c change_states) RETURNS json LANGUAGE sql STABLE
RETURN json_build_object(
    'series', (SELECT brief FROM series_briefs WHERE id = c.series_id),
    'run', (SELECT slug FROM runs WHERE id = c.run_id),
    'previous_run', (SELECT slug FROM runs WHERE id = c.previous_run_id),
    'previous_commit', c.previous_commit,
    'commits', commits_between(c.project_id, c.previous_commit, c.commit),
    'what', c.what, 'worse', c.worse, 'confirmed', c.confirmed, 'before', c.before,
    'after', c.after, 'accepted', c.accepted, 'differences', coalesce(c.differences, '[]'),
    'processor', (
        SELECT json_build_object('before', was.facts -> 'processor',
                                 'after', now.facts -> 'processor')
        FROM environments was, environments now
        WHERE c.environment_id <> c.previous_environment_id
          AND was.id = c.previous_environment_id AND now.id = c.environment_id
          AND was.facts -> 'processor' <> now.facts -> 'processor'),
    'cause', c.cause, 'culprit', c.culprit);

-- The main branch's runs in which something changed, newest first. Each has its worst changes one
-- by one, and all of them in groups that share a culprit and a cause.
CREATE FUNCTION change_feed(project integer, most integer, skipped integer, most_each integer)
RETURNS json LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(json_agg((
        WITH listed AS MATERIALIZED (
            SELECT c AS whole, c.*, row_number() OVER (
                ORDER BY worse DESC, what <> 'tier', kind <> 'op', name, dtype, runner, variant,
                         target, kind) AS place
            FROM change_states c WHERE run_id = g.run_id),
        grouped AS (
            SELECT min(place) AS first, count(*) AS count,
                (array_agg(series_id ORDER BY place))[1:6] AS series,
                json_agg(DISTINCT name) FILTER (WHERE kind = 'op') AS ops,
                json_agg(DISTINCT name) FILTER (WHERE kind <> 'op') AS models,
                json_agg(DISTINCT runner) AS runners,
                json_agg(DISTINCT before #>> '{}') FILTER (WHERE what IN ('tier', 'status'))
                    AS before,
                bool_and((SELECT notes -> 'accepted' ->> 'tier' = after #>> '{}'
                                 AND (accepted OR state = 'eager') FROM results
                          WHERE (run_id, series_id) = (listed.latest_run_id, listed.series_id))
                         IS TRUE) AS accepted
            FROM listed
            GROUP BY worse, what, culprit, target, cause, differences::text, previous_commit,
                CASE WHEN what IN ('tier', 'status') THEN after::text END)
        SELECT json_build_object(
            'run', (SELECT brief FROM run_briefs WHERE id = g.run_id),
            'total', (SELECT count(*) FROM listed),
            'changes', (SELECT json_agg(change_document(whole) ORDER BY place)
                        FROM listed WHERE place <= most_each),
            'groups', (SELECT json_agg(json_build_object(
                'first', (SELECT change_document(whole) FROM listed WHERE place = first),
                'count', count, 'ops', coalesce(ops, '[]'), 'models', coalesce(models, '[]'),
                'runners', runners, 'before', before, 'accepted', accepted,
                'series', (SELECT json_agg(brief ORDER BY array_position(series, id))
                           FROM series_briefs WHERE id = ANY (series))) ORDER BY first)
                FROM (SELECT * FROM grouped ORDER BY first LIMIT most_each) kept)))
        ORDER BY position DESC, started DESC, run_id DESC), '[]')
    FROM (SELECT DISTINCT position, started, run_id FROM changes WHERE project_id = project
          ORDER BY position DESC, started DESC, run_id DESC LIMIT most OFFSET skipped) g);
