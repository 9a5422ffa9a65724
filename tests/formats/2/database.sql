SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA ulpgate;
CREATE TYPE ulpgate.run_order AS ENUM (
    'newest',
    'oldest',
    'verdict'
);
CREATE TYPE ulpgate.state AS ENUM (
    'skipped',
    'undecided',
    'fused',
    'eager',
    'error',
    'lossy',
    'wrong'
);
CREATE TYPE ulpgate.verdict AS ENUM (
    'passed',
    'partial',
    'incomplete',
    'blocked'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE ulpgate.environments (
    id integer NOT NULL,
    project_id integer NOT NULL,
    digest text NOT NULL,
    facts jsonb NOT NULL,
    dependencies jsonb GENERATED ALWAYS AS (((
CASE
    WHEN ((facts -> 'device'::text) = (facts -> 'processor'::text)) THEN (facts - 'device'::text)
    ELSE facts
END - 'processor'::text) - 'vectors'::text)) STORED NOT NULL
);
CREATE FUNCTION ulpgate.accelerator_of(environment integer) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(NULLIF((environments.dependencies ->> 'device'::text), 'cpu'::text), ''::text) AS "coalesce" FROM ulpgate.environments WHERE (environments.id = accelerator_of.environment));
CREATE TABLE ulpgate.commits (
    project_id integer NOT NULL,
    place text NOT NULL,
    depth bigint,
    committed timestamp with time zone,
    first_run timestamp with time zone NOT NULL,
    "position" bigint
);
CREATE TABLE ulpgate.parents (
    project_id integer NOT NULL,
    child text NOT NULL,
    parent text NOT NULL
);
CREATE FUNCTION ulpgate.commits_between(project integer, before text, after text) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN CASE WHEN (before = after) THEN (0)::bigint WHEN (EXISTS (SELECT FROM ulpgate.parents WHERE ((parents.project_id = commits_between.project) AND (parents.child = commits_between.after) AND (parents.parent = commits_between.before)))) THEN (1)::bigint ELSE (SELECT (z.depth - a.depth) FROM ulpgate.commits a, ulpgate.commits z WHERE (((a.project_id = commits_between.project) AND (a.place = commits_between.before)) AND ((z.project_id = commits_between.project) AND (z.place = commits_between.after)) AND (z.depth > (a.depth + 1)))) END;
CREATE FUNCTION ulpgate.differences(before_id integer, after_id integer, same_commit boolean) RETURNS json
    LANGUAGE sql STABLE
    RETURN (SELECT json_agg(json_build_object('key', key, 'before', b.value, 'after', a.value) ORDER BY key) AS json_agg FROM (jsonb_each((SELECT environments.dependencies FROM ulpgate.environments WHERE (environments.id = differences.before_id))) b(key, value) FULL JOIN jsonb_each((SELECT environments.dependencies FROM ulpgate.environments WHERE (environments.id = differences.after_id))) a(key, value) USING (key)) WHERE ((a.value IS DISTINCT FROM b.value) AND (differences.same_commit OR ((key <> 'target_version'::text) AND ((a.value <> b.value) OR (SELECT bool_and((environments.facts ? 'device'::text)) AS bool_and FROM ulpgate.environments WHERE (environments.id = ANY (ARRAY[differences.before_id, differences.after_id]))))))));
CREATE TABLE ulpgate.results (
    "position" bigint,
    started timestamp with time zone NOT NULL,
    run_id integer NOT NULL,
    series_id integer NOT NULL,
    cases bigint NOT NULL,
    report_id integer NOT NULL,
    ordinal integer NOT NULL,
    environment_id integer NOT NULL,
    state ulpgate.state NOT NULL,
    basis integer NOT NULL,
    covers boolean NOT NULL,
    score real,
    worst_score real,
    drift real,
    drift_limit real,
    level real,
    losses real,
    log_probabilities real,
    weights real,
    noise real,
    notes json,
    error real,
    pinned ulpgate.state,
    inputs text,
    kernels text[],
    blocks boolean,
    accepted boolean,
    own boolean
);
CREATE TABLE ulpgate.series (
    id integer NOT NULL,
    project_id integer NOT NULL,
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
    retired_run_id integer,
    retired_notes json
)
WITH (fillfactor='40');
CREATE TABLE ulpgate.sightings (
    finding_id integer NOT NULL,
    run_id integer NOT NULL,
    "position" bigint,
    started timestamp with time zone NOT NULL,
    series_id integer,
    report_id integer NOT NULL,
    ordinal integer NOT NULL,
    tier ulpgate.state NOT NULL,
    brief json NOT NULL,
    culprit text,
    trained boolean DEFAULT false NOT NULL,
    case_key text,
    in_base boolean,
    base_commit text,
    ruling text,
    also integer
);
CREATE FUNCTION ulpgate.suspect_of(run integer, model integer, since bigint) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT min(o.culprit) AS min FROM ulpgate.series s, ulpgate.results r, ulpgate.sightings o, LATERAL (SELECT series.target, series.runner FROM ulpgate.series WHERE (series.id = o.series_id) OFFSET 0) lane WHERE ((s.id = suspect_of.model) AND ((r.run_id = suspect_of.run) AND (r.series_id = suspect_of.model)) AND (o.run_id = suspect_of.run) AND (NOT o.trained) AND (o.tier = 'wrong'::ulpgate.state) AND ((o.brief ->> 'known'::text) IS NULL) AND ((lane.target = s.target) AND (lane.runner = s.runner)) AND ((r.kernels IS NULL) OR (strpos(lower(replace(array_to_string(r.kernels, ' '::text), '_'::text, ''::text)), lower(replace(o.culprit, '_'::text, ''::text))) > 0)) AND ((SELECT (min(sightings."position") < suspect_of.since) FROM ulpgate.sightings WHERE (sightings.finding_id = o.finding_id)) IS NOT TRUE)) HAVING (count(DISTINCT o.culprit) = 1));
CREATE TABLE ulpgate.changes (
    project_id integer NOT NULL,
    series_id integer NOT NULL,
    "position" bigint NOT NULL,
    started timestamp with time zone NOT NULL,
    run_id integer NOT NULL,
    previous_run_id integer NOT NULL,
    what text NOT NULL,
    worse boolean NOT NULL,
    confirmed boolean NOT NULL,
    before json NOT NULL,
    after json NOT NULL
);
CREATE TABLE ulpgate.rechecks (
    run_id integer NOT NULL,
    series_id integer NOT NULL,
    case_key text NOT NULL,
    "position" bigint,
    started timestamp with time zone NOT NULL,
    worst ulpgate.state NOT NULL,
    tiers jsonb NOT NULL
);
CREATE TABLE ulpgate.runs (
    id integer NOT NULL,
    project_id integer NOT NULL,
    slug text NOT NULL,
    commit text,
    place text GENERATED ALWAYS AS (COALESCE(commit, ('run '::text || slug))) STORED NOT NULL,
    "position" bigint,
    started timestamp with time zone NOT NULL,
    committed timestamp with time zone,
    subject text,
    branch text,
    pull_request bigint,
    dirty boolean NOT NULL,
    repository text,
    url text,
    runners text[] DEFAULT '{}'::text[] NOT NULL,
    counts json DEFAULT '{}'::json NOT NULL,
    verdict ulpgate.verdict,
    awaited text[] DEFAULT '{}'::text[] NOT NULL,
    blocked_by text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE VIEW ulpgate.change_states AS
 SELECT c.project_id,
    c.series_id,
    c."position",
    c.started,
    c.run_id,
    c.previous_run_id,
    c.what,
    c.worse,
    c.confirmed,
    c.before,
    c.after,
    s.target,
    s.runner,
    s.kind,
    s.name,
    s.variant,
    s.dtype,
    s.latest_run_id,
    run.commit,
    previous.commit AS previous_commit,
    a.environment_id,
    b.environment_id AS previous_environment_id,
    (a.notes -> 'accepted'::text) AS accepted,
    d.list AS differences,
        CASE
            WHEN ((GREATEST(a.state, b.state) < 'lossy'::ulpgate.state) OR (c.what <> 'tier'::text)) THEN NULL::text
            WHEN (s.kind = 'op'::text) THEN s.name
            ELSE COALESCE(found.culprit, ulpgate.suspect_of(failing.run, s.id,
            CASE
                WHEN c.worse THEN c."position"
                ELSE NULL::bigint
            END))
        END AS culprit,
        CASE
            WHEN (a.inputs <> b.inputs) THEN 'inputs'::text
            WHEN ((d.list IS NULL) AND same.code) THEN 'rerun'::text
            WHEN (c.worse AND found.in_base AND (NOT same.code) AND (gap.is_to_blame IS NOT TRUE)) THEN
            CASE
                WHEN (pins.show AND (d.list IS NOT NULL) AND (found.base_commit = previous.commit)) THEN 'dependency'::text
                ELSE 'older'::text
            END
            WHEN (c.worse AND found.new AND (NOT same.code)) THEN 'code'::text
            WHEN ((c.what = 'tier'::text) AND ((pins.show OR found.broke_pins OR found.rechecked) IS NOT TRUE)) THEN 'unknown'::text
            WHEN (d.list IS NULL) THEN 'code'::text
            WHEN same.code THEN 'dependency'::text
            ELSE 'both'::text
        END AS cause
   FROM ulpgate.changes c,
    LATERAL ( SELECT series.id,
            series.project_id,
            series.slug,
            series.target,
            series.runner,
            series.kind,
            series.name,
            series.variant,
            series.dtype,
            series.latest_run_id,
            series.trend_runs,
            series.trend_states,
            series.trend_figures,
            series.retired_run_id,
            series.retired_notes
           FROM ulpgate.series
          WHERE (series.id = c.series_id)
         OFFSET 0) s,
    LATERAL ( SELECT runs.commit,
            runs.place,
            runs.dirty
           FROM ulpgate.runs
          WHERE (runs.id = c.run_id)
         OFFSET 0) run,
    LATERAL ( SELECT runs.commit,
            runs.place,
            runs.dirty
           FROM ulpgate.runs
          WHERE (runs.id = c.previous_run_id)
         OFFSET 0) previous,
    LATERAL ( SELECT results.state,
            results.pinned,
            results.inputs,
            results.environment_id,
            results.notes
           FROM ulpgate.results
          WHERE ((results.run_id = c.run_id) AND (results.series_id = c.series_id))
         OFFSET 0) a,
    LATERAL ( SELECT results.state,
            results.pinned,
            results.inputs,
            results.environment_id
           FROM ulpgate.results
          WHERE ((results.run_id = c.previous_run_id) AND (results.series_id = c.series_id))
         OFFSET 0) b,
    LATERAL ( SELECT ((run.place = previous.place) AND (NOT run.dirty) AND (NOT previous.dirty)) AS "?column?") same(code),
    LATERAL ( SELECT
                CASE
                    WHEN c.worse THEN c.run_id
                    ELSE c.previous_run_id
                END AS previous_run_id) failing(run),
    LATERAL ( SELECT
                CASE
                    WHEN c.worse THEN ((a.pinned = a.state) AND (b.pinned < a.pinned))
                    ELSE ((b.pinned = b.state) AND (a.pinned < b.pinned))
                END AS "case") pins(show),
    LATERAL ( SELECT
                CASE
                    WHEN (a.environment_id <> b.environment_id) THEN ulpgate.differences(b.environment_id, a.environment_id, same.code)
                    ELSE NULL::json
                END AS "case"
         OFFSET 0) d(list),
    LATERAL ( SELECT min(o.culprit) AS culprit,
            bool_and((o.in_base IS TRUE)) AS in_base,
            bool_or((NOT o.in_base)) AS new,
            min(o.base_commit) AS base_commit,
            (bool_and((c.worse AND ((o.brief -> 'pinned'::text) IS NOT NULL))) AND (a.pinned > b.pinned)) AS broke_pins,
            bool_and(((NOT c.worse) AND ((o.brief ->> 'flaky'::text) IS DISTINCT FROM 'true'::text) AND (EXISTS ( SELECT
                   FROM ulpgate.rechecks k
                  WHERE (((k.run_id = c.run_id) AND (k.series_id = o.series_id) AND (k.case_key = o.case_key)) AND (k.worst < o.tier)))))) AS rechecked
           FROM ( SELECT sightings.finding_id,
                    sightings.run_id,
                    sightings."position",
                    sightings.started,
                    sightings.series_id,
                    sightings.report_id,
                    sightings.ordinal,
                    sightings.tier,
                    sightings.brief,
                    sightings.culprit,
                    sightings.trained,
                    sightings.case_key,
                    sightings.in_base,
                    sightings.base_commit,
                    sightings.ruling
                   FROM ulpgate.sightings
                  WHERE ((s.kind <> 'op'::text) AND ((sightings.run_id = failing.run) AND (sightings.series_id = s.id)))
                UNION ALL
                 SELECT w.finding_id,
                    w.run_id,
                    w."position",
                    w.started,
                    w.series_id,
                    w.report_id,
                    w.ordinal,
                    w.tier,
                    w.brief,
                    w.culprit,
                    w.trained,
                    w.case_key,
                    w.in_base,
                    w.base_commit,
                    w.ruling
                   FROM ulpgate.sightings w
                  WHERE ((s.kind = 'op'::text) AND (w.run_id = failing.run) AND (w.culprit = s.name) AND (NOT w.trained) AND ( SELECT ((series.target = s.target) AND (series.runner = s.runner))
                           FROM ulpgate.series
                          WHERE (series.id = w.series_id)))) o
          WHERE ((c.what = 'tier'::text) AND (o.tier >= GREATEST(a.state, b.state)))) found,
    LATERAL ( SELECT ((pins.show OR found.broke_pins) AND (found.base_commit <> previous.commit) AND (ulpgate.commits_between(c.project_id, previous.commit, run.commit) IS DISTINCT FROM 1)) AS "?column?") gap(is_to_blame);
CREATE VIEW ulpgate.run_briefs AS
 SELECT runs.id,
    runs.project_id,
    runs.slug,
    runs.commit,
    runs.place,
    runs."position",
    runs.started,
    runs.committed,
    runs.subject,
    runs.branch,
    runs.pull_request,
    runs.dirty,
    runs.repository,
    runs.url,
    runs.runners,
    runs.counts,
    json_build_object('id', runs.slug, 'commit', runs.commit, 'subject', runs.subject, 'commit_time', runs.committed, 'started', runs.started, 'branch', runs.branch, 'pull_request', runs.pull_request, 'main', (runs."position" IS NOT NULL), 'dirty', runs.dirty, 'repository', runs.repository, 'url', runs.url, 'runners', runs.runners, 'counts', runs.counts, 'verdict', runs.verdict, 'awaited', runs.awaited, 'blocked_by', runs.blocked_by) AS brief
   FROM ulpgate.runs;
CREATE FUNCTION ulpgate.origin_of(finding integer, as_of integer) RETURNS TABLE(place bigint, cause text, commits bigint, document json)
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT run."position",
     o.cause,
     span.commits,
     json_build_object('cause', o.cause, 'run', run.brief, 'previous_commit', o.previous_commit, 'commits', span.commits, 'differences', COALESCE(o.differences, '[]'::json)) AS json_build_object
    FROM ulpgate.sightings now,
     LATERAL ( SELECT told.rank,
             told."position",
             told.started,
             told.run_id,
             told.cause,
             told.previous_commit,
             told.differences
            FROM (( SELECT 1 AS rank,
                     sightings."position",
                     sightings.started,
                     sightings.run_id,
                     'code'::text AS cause,
                     sightings.base_commit AS previous_commit,
                     NULL::json AS differences
                    FROM ulpgate.sightings
                   WHERE ((sightings.finding_id = origin_of.finding) AND (NOT sightings.in_base) AND ((sightings.run_id = origin_of.as_of) OR (ROW(sightings."position", sightings.started, sightings.run_id) < ROW(now."position", now.started, now.run_id))) AND ((sightings."position" IS NULL) = (now."position" IS NULL)))
                   ORDER BY sightings."position" DESC, sightings.started DESC, sightings.run_id DESC
                  LIMIT 1)
                 UNION ALL
                 ( SELECT 2,
                     c."position",
                     c.started,
                     c.run_id,
                     c.cause,
                     c.previous_commit,
                     c.differences
                    FROM ulpgate.change_states c
                   WHERE ((c.series_id = now.series_id) AND c.worse AND (c.what = 'tier'::text) AND (ROW(c."position", c.started, c.run_id) <= ROW(now."position", now.started, now.run_id)) AND (c.cause = ANY (ARRAY['code'::text, 'dependency'::text, 'both'::text])) AND (EXISTS ( SELECT
                            FROM ulpgate.sightings w
                           WHERE (((w.run_id = c.run_id) AND (w.finding_id = origin_of.finding)) AND ((w.in_base IS NOT TRUE) OR (c.cause = 'dependency'::text) OR (w.base_commit <> c.previous_commit)) AND (((w.brief -> 'pinned'::text) IS NOT NULL) OR (NOT (EXISTS ( SELECT
                                    FROM ulpgate.sightings other
                                   WHERE (((other.run_id = w.run_id) AND (other.series_id = w.series_id)) AND (other.finding_id <> origin_of.finding))))))))))
                   ORDER BY c."position" DESC, c.started DESC, c.run_id DESC
                  LIMIT 1)
                 UNION ALL
                 ( SELECT 3,
                     sightings."position",
                     sightings.started,
                     sightings.run_id,
                         CASE
                             WHEN sightings.in_base THEN 'older'::text
                             ELSE 'unknown'::text
                         END AS "case",
                         CASE
                             WHEN sightings.in_base THEN sightings.base_commit
                             ELSE NULL::text
                         END AS "case",
                     NULL::json
                    FROM ulpgate.sightings
                   WHERE ((sightings.finding_id = origin_of.finding) AND ((now."position" IS NOT NULL) OR (sightings.run_id = origin_of.as_of)))
                   ORDER BY sightings."position", sightings.started, sightings.run_id
                  LIMIT 1)) told
           ORDER BY (told.rank = 3), told."position" DESC, told.started DESC, told.rank
          LIMIT 1) o,
     LATERAL ( SELECT run_briefs.id,
             run_briefs.project_id,
             run_briefs.slug,
             run_briefs.commit,
             run_briefs.place,
             run_briefs."position",
             run_briefs.started,
             run_briefs.committed,
             run_briefs.subject,
             run_briefs.branch,
             run_briefs.pull_request,
             run_briefs.dirty,
             run_briefs.repository,
             run_briefs.url,
             run_briefs.runners,
             run_briefs.counts,
             run_briefs.brief
            FROM ulpgate.run_briefs
           WHERE (run_briefs.id = o.run_id)
          OFFSET 0) run,
     LATERAL ( SELECT ulpgate.commits_between(run.project_id, o.previous_commit, run.commit) AS commits_between
          OFFSET 0) span(commits)
   WHERE ((now.run_id = origin_of.as_of) AND (now.finding_id = origin_of.finding));
END;
CREATE TABLE ulpgate.findings (
    id integer NOT NULL,
    project_id integer NOT NULL,
    slug text NOT NULL
);
CREATE VIEW ulpgate.series_briefs AS
 SELECT s.id,
    s.project_id,
    s.slug,
    s.target,
    s.runner,
    s.kind,
    s.name,
    s.variant,
    s.dtype,
    s.latest_run_id,
    s.trend_runs,
    s.trend_states,
    s.trend_figures,
    s.retired_run_id,
    s.retired_notes,
    json_build_object('id', s.slug, 'target', s.target, 'runner', s.runner, 'kind', s.kind, 'name', s.name, 'variant', NULLIF(s.variant, ''::text), 'dtype', s.dtype) AS brief
   FROM ulpgate.series s;
CREATE VIEW ulpgate.retired_series AS
 SELECT s.id,
    s.project_id,
    s.slug,
    s.brief,
    s.retired_notes AS notes
   FROM ulpgate.series_briefs s
  WHERE ((s.retired_run_id IS NOT NULL) AND ( SELECT ((ROW(r."position", r.started, r.run_id) < ROW(run."position", run.started, run.id)) OR ((r.state = 'skipped'::ulpgate.state) AND ((r.notes -> 'accepted'::text) IS NULL)))
           FROM ulpgate.results r,
            ulpgate.runs run
          WHERE (((r.run_id = s.latest_run_id) AND (r.series_id = s.id)) AND (run.id = s.retired_run_id))));
CREATE VIEW ulpgate.finding_states AS
 SELECT f.id,
    f.project_id,
    f.slug,
    last.series_id,
    last.brief,
    last.started,
    last."position",
    last.tier,
    last.culprit,
    last.trained,
    last.case_key,
    last.ruling,
    last.run_id AS last_run_id,
    COALESCE(first.run_id, last.run_id) AS first_run_id,
    first."position" AS first_position,
    COALESCE(passed.run_id, gone.run_id) AS ending_run_id,
        CASE
            WHEN (last."position" IS NULL) THEN 'off_main'::text
            WHEN ((passed.run_id IS NOT NULL) AND ((last.brief ->> 'flaky'::text) IS DISTINCT FROM 'true'::text)) THEN 'fixed'::text
            WHEN gone.accepted THEN 'accepted'::text
            WHEN (COALESCE(passed.run_id, gone.run_id) IS NOT NULL) THEN 'not_seen'::text
            WHEN ( SELECT true
               FROM ulpgate.retired_series
              WHERE (retired_series.id = last.series_id)) THEN 'retired'::text
            WHEN (((last.brief -> 'known'::text) ->> 'expires'::text) < to_char(now(), 'YYYY-MM-DD'::text)) THEN 'open'::text
            WHEN (((last.brief ->> 'known'::text) IS NOT NULL) OR was.accepted) THEN 'accepted'::text
            ELSE 'open'::text
        END AS status
   FROM (((((((ulpgate.findings f
     CROSS JOIN LATERAL (( SELECT sightings.finding_id,
            sightings.run_id,
            sightings."position",
            sightings.started,
            sightings.series_id,
            sightings.report_id,
            sightings.ordinal,
            sightings.tier,
            sightings.brief,
            sightings.culprit,
            sightings.trained,
            sightings.case_key,
            sightings.in_base,
            sightings.base_commit,
            sightings.ruling,
            sightings.also
           FROM ulpgate.sightings
          WHERE ((sightings.finding_id = f.id) AND (sightings."position" IS NOT NULL))
          ORDER BY sightings."position" DESC, sightings.started DESC, sightings.run_id DESC
         LIMIT 1)
        UNION ALL
        ( SELECT sightings.finding_id,
            sightings.run_id,
            sightings."position",
            sightings.started,
            sightings.series_id,
            sightings.report_id,
            sightings.ordinal,
            sightings.tier,
            sightings.brief,
            sightings.culprit,
            sightings.trained,
            sightings.case_key,
            sightings.in_base,
            sightings.base_commit,
            sightings.ruling,
            sightings.also
           FROM ulpgate.sightings
          WHERE ((sightings.finding_id = f.id) AND (sightings."position" IS NULL))
          ORDER BY sightings."position" DESC, sightings.started DESC, sightings.run_id DESC
         LIMIT 1)
  ORDER BY 3
 LIMIT 1) last)
     LEFT JOIN LATERAL ( SELECT sightings.run_id,
            sightings."position"
           FROM ulpgate.sightings
          WHERE (sightings.finding_id = f.id)
          ORDER BY sightings."position", sightings.started, sightings.run_id
         LIMIT 1) first ON (true))
     LEFT JOIN LATERAL ( SELECT rechecks."position",
            rechecks.started,
            rechecks.run_id
           FROM ulpgate.rechecks
          WHERE (((rechecks.series_id = last.series_id) AND (rechecks.case_key = last.case_key)) AND (rechecks.worst >= 'lossy'::ulpgate.state) AND (ROW(rechecks."position", rechecks.started, rechecks.run_id) > ROW(last."position", last.started, last.run_id)) AND ((COALESCE((rechecks.tiers ->> '*'::text), (rechecks.tiers ->> (last.brief ->> 'tensor'::text)), (rechecks.worst)::text))::ulpgate.state >= last.tier))
          ORDER BY rechecks."position" DESC, rechecks.started DESC, rechecks.run_id DESC
         LIMIT 1) failed ON (true))
     CROSS JOIN LATERAL ( SELECT COALESCE(failed."position", last."position") AS "coalesce",
            COALESCE(failed.started, last.started) AS "coalesce",
            COALESCE(failed.run_id, last.run_id) AS "coalesce") seen("position", started, run_id))
     LEFT JOIN LATERAL ( SELECT results.environment_id,
            ulpgate.accelerator_of(results.environment_id) AS accelerator,
            results.inputs,
            results.kernels,
            results.accepted,
            ( SELECT runs.dirty
                   FROM ulpgate.runs
                  WHERE (runs.id = seen.run_id)) AS dirty
           FROM ulpgate.results
          WHERE ((results.run_id = seen.run_id) AND (results.series_id = last.series_id))
         OFFSET 0) was ON (true))
     LEFT JOIN LATERAL (( SELECT r.run_id
           FROM ulpgate.rechecks k,
            LATERAL ( SELECT results."position",
                    results.started,
                    results.run_id,
                    results.series_id,
                    results.cases,
                    results.report_id,
                    results.ordinal,
                    results.environment_id,
                    results.state,
                    results.basis,
                    results.covers,
                    results.score,
                    results.worst_score,
                    results.drift,
                    results.drift_limit,
                    results.level,
                    results.losses,
                    results.log_probabilities,
                    results.weights,
                    results.noise,
                    results.notes,
                    results.error,
                    results.pinned,
                    results.inputs,
                    results.kernels,
                    results.blocks,
                    results.accepted,
                    results.own
                   FROM ulpgate.results
                  WHERE ((results.run_id = k.run_id) AND (results.series_id = k.series_id))
                 OFFSET 0) r
          WHERE ((NOT last.trained) AND ((k.series_id = last.series_id) AND (k.case_key = last.case_key)) AND (ROW(k."position", k.started, k.run_id) > ROW(seen."position", seen.started, seen.run_id)) AND ((r.inputs <> was.inputs) IS NOT TRUE) AND (( SELECT runs.dirty
                   FROM ulpgate.runs
                  WHERE (runs.id = r.run_id)) <= was.dirty) AND (ulpgate.accelerator_of(r.environment_id) = was.accelerator) AND ((r."position" > seen."position") OR (ulpgate.differences(was.environment_id, r.environment_id, true) IS NOT NULL)))
          ORDER BY k."position", k.started, k.run_id
         LIMIT 1)
        UNION ALL
        ( SELECT r.run_id
           FROM ulpgate.results r
          WHERE (last.trained AND (r.series_id = last.series_id) AND (r."position" IS NOT NULL) AND (ROW(r."position", r.started, r.run_id) > ROW(seen."position", seen.started, seen.run_id)) AND r.covers AND (r.state < last.tier) AND (r.inputs = was.inputs) AND (( SELECT runs.dirty
                   FROM ulpgate.runs
                  WHERE (runs.id = r.run_id)) <= was.dirty) AND (ulpgate.accelerator_of(r.environment_id) = was.accelerator) AND ((was.kernels IS NULL) OR (r.kernels @> was.kernels)) AND ((r."position" > seen."position") OR (ulpgate.differences(was.environment_id, r.environment_id, true) IS NOT NULL)))
          ORDER BY r."position", r.started, r.run_id
         LIMIT 1)) passed ON (true))
     LEFT JOIN LATERAL ( SELECT r.run_id,
            ledger.accepted
           FROM ulpgate.results r,
            LATERAL ( SELECT ((r.state = 'lossy'::ulpgate.state) AND (last.tier = 'lossy'::ulpgate.state) AND (((r.notes -> 'accepted'::text) ->> 'tier'::text) = 'lossy'::text)) AS "?column?") ledger(accepted)
          WHERE ((passed.run_id IS NULL) AND (r.series_id = last.series_id) AND (r."position" IS NOT NULL) AND r.covers AND (ROW(r."position", r.started, r.run_id) > ROW(seen."position", seen.started, seen.run_id)) AND ((r."position" > seen."position") OR (ulpgate.differences(was.environment_id, r.environment_id, true) IS NOT NULL)) AND ((was.accelerator = ''::text) OR (ulpgate.accelerator_of(r.environment_id) <> ''::text)) AND ((r.state < last.tier) OR ledger.accepted OR ( SELECT bool_and((EXISTS ( SELECT
                           FROM ulpgate.sightings
                          WHERE ((sightings.run_id = last.run_id) AND (sightings.finding_id = other.finding_id))))) AS bool_and
                   FROM ulpgate.sightings other
                  WHERE ((other.run_id = r.run_id) AND (other.series_id = r.series_id)))))
          ORDER BY r."position", r.started, r.run_id
         LIMIT 1) gone ON (true));
CREATE FUNCTION ulpgate.causes(ids integer[], run integer) RETURNS json
    LANGUAGE sql STABLE
    RETURN (WITH members AS MATERIALIZED (SELECT f.id, f.slug, f.first_position, f."position", f.ending_run_id, w.run_id, w.tier, w.trained, w.also, (w.brief)::jsonb AS brief, (w.culprit IS NULL) AS unnamed, COALESCE(w.culprit, ulpgate.suspect_of(w.run_id, w.series_id, f.first_position)) AS name, (w.ruling = ANY (ARRAY['finding'::text, 'expired'::text, 'unchecked'::text])) AS blocks, CASE WHEN (causes.run IS NULL) THEN f.status WHEN (w.ruling = ANY (ARRAY['finding'::text, 'expired'::text, 'unchecked'::text])) THEN 'blocks'::text WHEN ((w.brief ->> 'known'::text) IS NOT NULL) THEN 'accepted'::text WHEN (w.ruling = 'flaky'::text) THEN 'flaky'::text WHEN w.in_base THEN 'in_base'::text ELSE 'found'::text END AS status, (SELECT CASE WHEN (f."position" IS NULL) THEN COALESCE((runs.pull_request)::text, runs.branch) WHEN (w.culprit IS NULL) THEN runs.place ELSE NULL::text END AS "case" FROM ulpgate.runs WHERE (runs.id = f.first_run_id)) AS beginning FROM ulpgate.finding_states f, LATERAL (SELECT sightings.finding_id, sightings.run_id, sightings."position", sightings.started, sightings.series_id, sightings.report_id, sightings.ordinal, sightings.tier, sightings.brief, sightings.culprit, sightings.trained, sightings.case_key, sightings.in_base, sightings.base_commit, sightings.ruling, sightings.also FROM ulpgate.sightings WHERE ((sightings.run_id = COALESCE(causes.run, f.last_run_id)) AND (sightings.finding_id = f.id)) OFFSET 0) w WHERE (f.id = ANY (causes.ids))), parted AS (SELECT members.id, members.slug, members.first_position, members."position", members.ending_run_id, members.run_id, members.tier, members.trained, members.also, members.brief, members.unnamed, members.name, members.blocks, members.status, members.beginning, (members.brief ->> 'target'::text) AS target, CASE WHEN ((causes.run IS NULL) AND ((members.name IS NULL) OR (members."position" IS NULL))) THEN members.beginning ELSE NULL::text END AS part, ((members.status = ANY (ARRAY['fixed'::text, 'not_seen'::text, 'retired'::text])) AND (members.first_position > max(members."position") OVER (PARTITION BY members.name, (members.brief ->> 'target'::text), members.status ORDER BY members.first_position, members.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))) AS anew FROM members), numbered AS (SELECT parted.id, parted.slug, parted.first_position, parted."position", parted.ending_run_id, parted.run_id, parted.tier, parted.trained, parted.also, parted.brief, parted.unnamed, parted.name, parted.blocks, parted.status, parted.beginning, parted.target, parted.part, parted.anew, count(*) FILTER (WHERE parted.anew) OVER (PARTITION BY parted.name, parted.target, parted.status ORDER BY parted.first_position, parted.id) AS episode FROM parted), ranked AS (SELECT numbered.id, numbered.slug, numbered.first_position, numbered."position", numbered.ending_run_id, numbered.run_id, numbered.tier, numbered.trained, numbered.also, numbered.brief, numbered.unnamed, numbered.name, numbered.blocks, numbered.status, numbered.beginning, numbered.target, numbered.part, numbered.anew, numbered.episode, row_number() OVER (PARTITION BY numbered.name, numbered.target, numbered.status, numbered.part, numbered.episode ORDER BY (numbered.blocks IS NOT TRUE), numbered.trained, numbered.unnamed, (numbered.also IS NOT NULL), numbered.tier DESC, numbered.first_position, (numbered.brief ->> 'model'::text), (numbered.brief ->> 'runner'::text), numbered.slug) AS rank, (row_number() OVER (PARTITION BY numbered.name, numbered.target, numbered.status, numbered.part, numbered.episode, numbered.trained, (numbered.brief ->> 'runner'::text) ORDER BY (numbered.blocks IS NOT TRUE), numbered.first_position, numbered.slug) = 1) AS earliest FROM numbered), grouped AS (SELECT ranked.name, ranked.target, ranked.status, max(ranked.tier) AS tier, bool_or(ranked.blocks) AS blocks, max(ranked."position") AS "position", min(ranked.slug) FILTER (WHERE (ranked.rank = 1)) AS slug, (array_agg((ranked.brief - 'explained'::text)) FILTER (WHERE (ranked.rank = 1)))[1] AS brief, (array_agg(ranked.run_id ORDER BY ranked."position" DESC, ranked.run_id DESC))[1] AS last_run_id, array_agg(ranked.ending_run_id) AS endings, (array_agg(o.document ORDER BY (ranked.blocks IS NOT TRUE), o.place, (o.cause <> 'dependency'::text), (o.cause <> 'older'::text), (o.cause = 'unknown'::text), o.commits, ranked.rank) FILTER (WHERE ranked.earliest))[1] AS origin, json_agg(json_strip_nulls(json_build_object('id', ranked.slug, 'tier', ranked.tier, 'kind', (ranked.brief -> 'kind'::text), 'tensor', (ranked.brief -> 'tensor'::text), 'model', CASE WHEN ranked.trained THEN COALESCE((ranked.brief -> 'model'::text), (ranked.brief -> 'name'::text)) ELSE NULL::jsonb END, 'ops', CASE WHEN (NOT ranked.trained) THEN COALESCE((ranked.brief -> 'ops'::text), jsonb_build_array((ranked.brief -> 'name'::text))) ELSE NULL::jsonb END, 'variant', (ranked.brief -> 'variant'::text), 'dtype', (ranked.brief -> 'dtype'::text), 'runner', (ranked.brief -> 'runner'::text), 'suspected', NULLIF((ranked.unnamed AND (ranked.name IS NOT NULL)), false))) ORDER BY ranked.rank) AS members FROM (ranked LEFT JOIN LATERAL (SELECT origin_of.place, origin_of.cause, origin_of.commits, origin_of.document FROM ulpgate.origin_of(ranked.id, ranked.run_id) origin_of(place, cause, commits, document) WHERE ranked.earliest OFFSET 0) o ON (true)) GROUP BY ranked.name, ranked.target, ranked.status, ranked.part, ranked.episode) SELECT COALESCE(json_agg(json_build_object('name', grouped.name, 'target', grouped.target, 'status', grouped.status, 'tier', grouped.tier, 'blocks', (grouped.blocks IS TRUE), 'first', (grouped.brief || jsonb_build_object('id', grouped.slug)), 'origin', grouped.origin, 'last_seen', (SELECT r.brief FROM ulpgate.run_briefs r WHERE (r.id = grouped.last_run_id)), 'ended', (SELECT r.brief FROM ulpgate.run_briefs r WHERE ((r.id = ANY (grouped.endings)) AND (causes.run IS NULL)) ORDER BY r."position", r.started LIMIT 1), 'findings', grouped.members) ORDER BY (array_position('{blocks,open,found,in_base,flaky,not_seen,accepted,fixed}'::text[], grouped.status)), (grouped.blocks IS NOT TRUE), grouped."position" DESC, grouped.tier DESC, grouped.name, grouped.slug), '[]'::json) AS "coalesce" FROM grouped);
CREATE FUNCTION ulpgate.cells(project integer) RETURNS TABLE(series ulpgate.series, result ulpgate.results, run text, commit text, stale boolean)
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT cell.s,
     cell.whole,
     cell.slug,
     cell.commit,
     cell.stale
    FROM ( SELECT s.*::ulpgate.series AS s,
             r.whole,
             run.slug,
             run.commit,
             (((run.commit IS NOT NULL) AND (r."position" < max(r."position") FILTER (WHERE (run.commit IS NOT NULL)) OVER (PARTITION BY s.target, s.runner, s.kind))) OR ((r.started < (now() - '3 days'::interval)) AND (r."position" < ( SELECT max(later."position") AS max
                    FROM ulpgate.runs later
                   WHERE ((later.project_id = cells.project) AND (later."position" IS NOT NULL))))) OR (r.started < (now() - '30 days'::interval))) AS stale
            FROM ulpgate.series s,
             LATERAL ( SELECT results.*::ulpgate.results AS whole,
                     results."position",
                     results.started
                    FROM ulpgate.results
                   WHERE ((results.run_id = s.latest_run_id) AND (results.series_id = s.id))
                  OFFSET 0) r,
             LATERAL ( SELECT runs.slug,
                     runs.commit
                    FROM ulpgate.runs
                   WHERE (runs.id = s.latest_run_id)
                  OFFSET 0) run
           WHERE ((s.project_id = cells.project) AND (s.id <> ALL (ARRAY( SELECT retired_series.id
                    FROM ulpgate.retired_series
                   WHERE (retired_series.project_id = cells.project)))))) cell
   WHERE (NOT (cell.stale AND ((cell.whole).state = 'skipped'::ulpgate.state) AND (((cell.whole).notes -> 'accepted'::text) IS NULL)));
END;
CREATE FUNCTION ulpgate.change_document(c ulpgate.change_states) RETURNS json
    LANGUAGE sql STABLE
    RETURN json_build_object('series', (SELECT series_briefs.brief FROM ulpgate.series_briefs WHERE (series_briefs.id = (change_document.c).series_id)), 'run', (SELECT runs.slug FROM ulpgate.runs WHERE (runs.id = (change_document.c).run_id)), 'previous_run', (SELECT runs.slug FROM ulpgate.runs WHERE (runs.id = (change_document.c).previous_run_id)), 'previous_commit', (c).previous_commit, 'commits', ulpgate.commits_between((c).project_id, (c).previous_commit, (c).commit), 'what', (c).what, 'worse', (c).worse, 'confirmed', (c).confirmed, 'before', (c).before, 'after', (c).after, 'accepted', (c).accepted, 'differences', COALESCE((c).differences, '[]'::json), 'processor', (SELECT json_build_object('before', (was.facts -> 'processor'::text), 'after', (now.facts -> 'processor'::text)) AS json_build_object FROM ulpgate.environments was, ulpgate.environments now WHERE (((change_document.c).environment_id <> (change_document.c).previous_environment_id) AND (was.id = (change_document.c).previous_environment_id) AND (now.id = (change_document.c).environment_id) AND ((was.facts -> 'processor'::text) <> (now.facts -> 'processor'::text)))), 'cause', (c).cause, 'culprit', (c).culprit);
CREATE FUNCTION ulpgate.change_feed(project integer, most integer, skipped integer, most_each integer) RETURNS json
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(json_agg((WITH listed AS MATERIALIZED (SELECT c.*::ulpgate.change_states AS whole, c.project_id, c.series_id, c."position", c.started, c.run_id, c.previous_run_id, c.what, c.worse, c.confirmed, c.before, c.after, c.target, c.runner, c.kind, c.name, c.variant, c.dtype, c.latest_run_id, c.commit, c.previous_commit, c.environment_id, c.previous_environment_id, c.accepted, c.differences, c.culprit, c.cause, row_number() OVER (ORDER BY c.worse DESC, (c.what <> 'tier'::text), (c.kind <> 'op'::text), c.name, c.dtype, c.runner, c.variant, c.target, c.kind) AS place FROM ulpgate.change_states c WHERE (c.run_id = g.run_id)), grouped AS (SELECT min(listed.place) AS first, count(*) AS count, (array_agg(listed.series_id ORDER BY listed.place))[1:6] AS series, json_agg(DISTINCT listed.name) FILTER (WHERE (listed.kind = 'op'::text)) AS ops, json_agg(DISTINCT listed.name) FILTER (WHERE (listed.kind <> 'op'::text)) AS models, json_agg(DISTINCT listed.runner) AS runners, json_agg(DISTINCT (listed.before #>> '{}'::text[])) FILTER (WHERE (listed.what = ANY (ARRAY['tier'::text, 'status'::text]))) AS before, bool_and(((SELECT ((((results.notes -> 'accepted'::text) ->> 'tier'::text) = (listed.after #>> '{}'::text[])) AND (results.accepted OR (results.state = 'eager'::ulpgate.state))) FROM ulpgate.results WHERE ((results.run_id = listed.latest_run_id) AND (results.series_id = listed.series_id))) IS TRUE)) AS accepted FROM listed GROUP BY listed.worse, listed.what, listed.culprit, listed.target, listed.cause, (listed.differences)::text, listed.previous_commit, CASE WHEN (listed.what = ANY (ARRAY['tier'::text, 'status'::text])) THEN (listed.after)::text ELSE NULL::text END) SELECT json_build_object('run', (SELECT run_briefs.brief FROM ulpgate.run_briefs WHERE (run_briefs.id = g.run_id)), 'total', (SELECT count(*) AS count FROM listed), 'changes', (SELECT json_agg(ulpgate.change_document(listed.whole) ORDER BY listed.place) AS json_agg FROM listed WHERE (listed.place <= change_feed.most_each)), 'groups', (SELECT json_agg(json_build_object('first', (SELECT ulpgate.change_document(listed.whole) AS change_document FROM listed WHERE (listed.place = kept.first)), 'count', kept.count, 'ops', COALESCE(kept.ops, '[]'::json), 'models', COALESCE(kept.models, '[]'::json), 'runners', kept.runners, 'before', kept.before, 'accepted', kept.accepted, 'series', (SELECT json_agg(series_briefs.brief ORDER BY (array_position(kept.series, series_briefs.id))) AS json_agg FROM ulpgate.series_briefs WHERE (series_briefs.id = ANY (kept.series)))) ORDER BY kept.first) AS json_agg FROM (SELECT grouped.first, grouped.count, grouped.series, grouped.ops, grouped.models, grouped.runners, grouped.before, grouped.accepted FROM grouped ORDER BY grouped.first LIMIT change_feed.most_each) kept)) AS json_build_object) ORDER BY g."position" DESC, g.started DESC, g.run_id DESC), '[]'::json) AS "coalesce" FROM (SELECT DISTINCT changes."position", changes.started, changes.run_id FROM ulpgate.changes WHERE (changes.project_id = change_feed.project) ORDER BY changes."position" DESC, changes.started DESC, changes.run_id DESC OFFSET change_feed.skipped LIMIT change_feed.most) g);
CREATE TABLE ulpgate.reports (
    id integer NOT NULL,
    project_id integer NOT NULL,
    run_id integer NOT NULL,
    digest text NOT NULL,
    shard integer NOT NULL,
    started timestamp with time zone NOT NULL,
    received timestamp with time zone DEFAULT now() NOT NULL,
    heading json NOT NULL,
    body text NOT NULL
);
ALTER TABLE ONLY ulpgate.reports ALTER COLUMN body SET COMPRESSION lz4;
CREATE TABLE ulpgate.verdicts (
    project_id integer NOT NULL,
    run_id integer NOT NULL,
    runner text NOT NULL,
    shard integer NOT NULL,
    shards integer NOT NULL,
    "position" bigint,
    started timestamp with time zone NOT NULL,
    report_id integer NOT NULL,
    verdict ulpgate.verdict NOT NULL
);
CREATE VIEW ulpgate.runner_verdicts AS
 SELECT verdicts.run_id,
    verdicts.runner,
    GREATEST(max(verdicts.verdict),
        CASE
            WHEN (count(*) < max(verdicts.shards)) THEN 'incomplete'::ulpgate.verdict
            ELSE NULL::ulpgate.verdict
        END) AS verdict,
    json_agg(( SELECT (reports.heading -> 'gate'::text)
           FROM ulpgate.reports
          WHERE (reports.id = verdicts.report_id)) ORDER BY verdicts.shard) AS gates
   FROM ulpgate.verdicts
  GROUP BY verdicts.run_id, verdicts.runner;
CREATE FUNCTION ulpgate.main_verdicts(project integer, labels text[]) RETURNS TABLE(runner text, run_id integer, verdict ulpgate.verdict, gates json, silent boolean)
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT label.label,
     last.run_id,
     v.verdict,
     v.gates,
     ((last.started < (now() - '30 days'::interval)) OR ((last.started < (now() - '3 days'::interval)) AND (last."position" < ( SELECT max(later."position") AS max
            FROM ulpgate.runs later
           WHERE ((later.project_id = main_verdicts.project) AND (later."position" IS NOT NULL))))))
    FROM unnest(main_verdicts.labels) label(label),
     LATERAL ( SELECT w.project_id,
             w.run_id,
             w.runner,
             w.shard,
             w.shards,
             w."position",
             w.started,
             w.report_id,
             w.verdict
            FROM ulpgate.verdicts w
           WHERE ((w.project_id = main_verdicts.project) AND (w.runner = label.label) AND (w."position" IS NOT NULL))
           ORDER BY w."position" DESC, w.started DESC, w.run_id DESC
          LIMIT 1) last,
     LATERAL ( SELECT w.run_id,
             w.runner,
             w.verdict,
             w.gates
            FROM ulpgate.runner_verdicts w
           WHERE ((w.run_id = last.run_id) AND (w.runner = label.label))
          OFFSET 0) v;
END;
CREATE FUNCTION ulpgate.main_verdict(project integer, labels text[]) RETURNS ulpgate.verdict
    LANGUAGE sql STABLE
    RETURN GREATEST((SELECT max(GREATEST(main_verdicts.verdict, CASE WHEN main_verdicts.silent THEN 'incomplete'::ulpgate.verdict ELSE NULL::ulpgate.verdict END)) AS max FROM ulpgate.main_verdicts(main_verdict.project, main_verdict.labels) main_verdicts(runner, run_id, verdict, gates, silent)), (SELECT CASE WHEN ((runs.verdict > 'partial'::ulpgate.verdict) AND (runs.runners = '{}'::text[])) THEN runs.verdict ELSE NULL::ulpgate.verdict END AS "case" FROM ulpgate.runs WHERE ((runs.project_id = main_verdict.project) AND (runs."position" IS NOT NULL)) ORDER BY runs."position" DESC, runs.started DESC, runs.id DESC LIMIT 1));
CREATE FUNCTION ulpgate.status_of(ulpgate.state) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN ($1 = ANY (ARRAY['skipped'::ulpgate.state, 'undecided'::ulpgate.state, 'error'::ulpgate.state])) THEN ($1)::text ELSE 'judged'::text END;
CREATE FUNCTION ulpgate.tier_of(ulpgate.state) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN ($1 <> ALL (ARRAY['skipped'::ulpgate.state, 'undecided'::ulpgate.state, 'error'::ulpgate.state])) THEN ($1)::text ELSE NULL::text END;
CREATE TABLE ulpgate.cases (
    project_id integer NOT NULL,
    key text NOT NULL,
    body text NOT NULL
);
ALTER TABLE ulpgate.environments ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.environments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW ulpgate.finding_briefs AS
 SELECT f.id,
    f.project_id,
    f.slug,
    f.series_id,
    f.brief,
    f.started,
    f."position",
    f.tier,
    f.culprit,
    f.trained,
    f.case_key,
    f.ruling,
    f.last_run_id,
    f.first_run_id,
    f.first_position,
    f.ending_run_id,
    f.status,
    (((f.brief)::jsonb - 'explained'::text) || jsonb_build_object('id', f.slug, 'status', f.status, 'culprit', f.culprit, 'series', ( SELECT series.slug
           FROM ulpgate.series
          WHERE (series.id = f.series_id)), 'first_seen', ( SELECT run_briefs.brief
           FROM ulpgate.run_briefs
          WHERE (run_briefs.id = f.first_run_id)), 'last_seen', ( SELECT run_briefs.brief
           FROM ulpgate.run_briefs
          WHERE (run_briefs.id = f.last_run_id)), 'ended', ( SELECT run_briefs.brief
           FROM ulpgate.run_briefs
          WHERE (run_briefs.id = f.ending_run_id)))) AS document
   FROM ulpgate.finding_states f;
ALTER TABLE ulpgate.findings ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.findings_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE ulpgate.migrations (
    version integer NOT NULL,
    applied timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE ulpgate.projects (
    id integer NOT NULL,
    name text NOT NULL
);
ALTER TABLE ulpgate.projects ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.projects_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE ulpgate.reports ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.reports_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW ulpgate.result_rows AS
 SELECT s.target,
    s.runner,
    s.kind,
    s.name,
    s.variant,
    s.dtype,
    run.commit,
    run.subject,
    run.slug AS run,
    (to_json(r.started) #>> '{}'::text[]) AS started,
    ulpgate.status_of(r.state) AS status,
    ulpgate.tier_of(r.state) AS tier,
    r.cases,
    r.score,
    r.worst_score,
    r.drift,
    r.drift_limit,
    r.level,
    r.losses,
    r.log_probabilities,
    r.weights,
    (r.notes ->> 'reason'::text) AS reason,
    ((r.notes -> 'accepted'::text) ->> 'reason'::text) AS accepted_reason,
    r.run_id AS _run,
    r.series_id AS _series,
    r."position" AS _position,
    r.started AS _started,
    r.error AS _error
   FROM ((ulpgate.results r
     JOIN ulpgate.series s ON ((s.id = r.series_id)))
     JOIN ulpgate.runs run ON ((run.id = r.run_id)));
ALTER TABLE ulpgate.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE ulpgate.series ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.series_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE ulpgate.tokens (
    id integer NOT NULL,
    project_id integer NOT NULL,
    hash text NOT NULL,
    writes boolean NOT NULL,
    label text NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    last_post timestamp with time zone,
    revoked timestamp with time zone
);
ALTER TABLE ulpgate.tokens ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE ulpgate.unread_reports (
    id integer NOT NULL
);
COPY ulpgate.cases (project_id, key, body) FROM stdin;
1	b27b30884638352ded1f1a850b6ad39d	{\n  "format": 1,\n  "op": "rms_norm",\n  "dtype": "fp32",\n  "sizes": {"rows": 1, "width": 1},\n  "options": {"eps": 1e-06, "offset": 0.0, "autocast": false},\n  "tensors": {\n    "x": {"values": "constant", "mean": 1},\n    "weight": {"values": "constant", "mean": 1}\n  },\n  "gradients": [],\n  "seed": 617796827,\n  "generator": 1\n}\n
1	161b53cd9db3e2d05ae1cfc01e9ba0f8	{\n  "format": 1,\n  "op": "rms_norm",\n  "dtype": "bf16",\n  "sizes": {"rows": 1, "width": 64},\n  "options": {"eps": 1e-05, "offset": 0.0, "autocast": false},\n  "tensors": {\n    "x": {"values": "file"},\n    "weight": {"values": "file"},\n    "grad_y": {"values": "file"}\n  },\n  "gradients": ["x", "weight"],\n  "seed": 0,\n  "generator": 1,\n  "file": "values.safetensors"\n}\n
1	c621fbf5cbade271eca49fb091fa02ca	{\n  "format": 1,\n  "op": "swiglu",\n  "dtype": "fp32",\n  "sizes": {"rows": 1, "width": 1},\n  "options": {},\n  "tensors": {\n    "gate": {"values": "constant", "mean": 1},\n    "up": {"values": "constant", "mean": 0}\n  },\n  "gradients": [],\n  "seed": 1275871243,\n  "generator": 1\n}\n
1	4c588e4259dbd926caf9ed971730250b	{\n  "format": 1,\n  "op": "geglu",\n  "dtype": "fp32",\n  "sizes": {"rows": 1, "width": 1},\n  "options": {"approximate": "tanh"},\n  "tensors": {\n    "gate": {"values": "constant", "mean": 1},\n    "up": {"values": "constant", "mean": 0}\n  },\n  "gradients": [],\n  "seed": 2076785187,\n  "generator": 1\n}\n
1	422bfed47c0169037f3074cdbba17ec0	{\n  "format": 1,\n  "op": "running_sum",\n  "dtype": "fp32",\n  "sizes": {"x_0": 1, "x_1": 9},\n  "options": {},\n  "tensors": {"x": {"values": "constant", "mean": 1}},\n  "gradients": [],\n  "seed": 641653269,\n  "generator": 1\n}\n
\.
COPY ulpgate.changes (project_id, series_id, "position", started, run_id, previous_run_id, what, worse, confirmed, before, after) FROM stdin;
\.
COPY ulpgate.commits (project_id, place, depth, committed, first_run, "position") FROM stdin;
1	45df8a3a52da11869d89285832554870cc1ab4f6	2	2026-12-31 23:56:56+00	2026-12-31 23:56:57+00	2305843013508661248
\.
COPY ulpgate.environments (id, project_id, digest, facts) FROM stdin;
1	1	fbd7e0238e757ec7aff6f422fecd9d7f	{"blas": "1.0", "device": "AMD EPYC", "oracles": "cpu", "ulpgate": "0.2.0", "vectors": "avx2", "compiler": "GCC: (Debian 12.2.0-14+deb12u1) 12.2.0", "processor": "AMD EPYC", "target_version": "1.0"}
2	1	b7ee05502c0e7204518cd5e986ffdd54	{"device": "AMD EPYC", "oracles": "cpu", "ulpgate": "0.2.0", "vectors": "avx2", "processor": "AMD EPYC", "target_version": null}
3	1	72468d1c633c9b2eb5f34c558d5f04be	{"torch": "2.16.0+cu132", "device": "AMD EPYC", "python": "3.11.2", "oracles": "cpu", "ulpgate": "0.2.0", "vectors": "avx2", "processor": "AMD EPYC", "interpreter": "no", "transformers": "5.27.1", "target_version": null, "torch.float32_matmul_precision": "highest", "torch.backends.cudnn.allow_tf32": "True", "torch.backends.cuda.matmul.allow_tf32": "False", "torch.backends.cudnn.rnn.fp32_precision": "tf32", "torch.backends.cudnn.conv.fp32_precision": "tf32", "torch.backends.mkldnn.rnn.fp32_precision": "none", "torch.backends.cuda.matmul.fp32_precision": "none", "torch.backends.mkldnn.conv.fp32_precision": "none", "torch.backends.mkldnn.matmul.fp32_precision": "none", "torch.backends.cuda.matmul.allow_fp16_accumulation": "False", "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp": "False", "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": "True"}
4	1	52bb5eff1c707bdb90b86cf79435b759	{"torch": "2.16.0+cu132", "device": "cpu", "python": "3.11.2", "triton": "3.9.0", "ulpgate": "0.2.0", "vectors": "avx2", "processor": "AMD EPYC"}
\.
COPY ulpgate.findings (id, project_id, slug) FROM stdin;
1	1	9cfc5bfa976e
2	1	6ac6280390b3
3	1	3034eb27098a
4	1	7ea0f9e1da2e
5	1	23c5f28d5d83
6	1	5f831ab965ff
\.
COPY ulpgate.migrations (version, applied) FROM stdin;
1	2027-01-01 02:56:55.089108+00
2	2027-01-01 02:56:55.089108+00
3	2027-01-01 02:56:55.089108+00
4	2027-01-01 02:56:55.089108+00
5	2027-01-01 02:56:55.089108+00
\.
COPY ulpgate.parents (project_id, child, parent) FROM stdin;
1	45df8a3a52da11869d89285832554870cc1ab4f6	a6c65233f7d4c8a037f0b3fc844c679779f43214
\.
COPY ulpgate.projects (id, name) FROM stdin;
1	samples
\.
COPY ulpgate.rechecks (run_id, series_id, case_key, "position", started, worst, tiers) FROM stdin;
1	1	b27b30884638352ded1f1a850b6ad39d	2305843013508661248	2026-12-31 23:56:57+00	wrong	{"y": "wrong"}
\.
COPY ulpgate.reports (id, project_id, run_id, digest, shard, started, received, heading, body) FROM stdin;
1	1	1	091e66fbbc9f37c6e87bdea3171c64ae	0	2026-12-31 23:56:57+00	2027-01-01 02:56:55.338442+00	{"command":"ci","seconds":19.75,"exit_status":0,"rule":3,"environment":{"target":"kernels","runner":"local","target_version":"1.0","device":"AMD EPYC","oracles":"cpu","blas":"1.0","ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2","compiler":"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"},"environments":[{"target":"kernels","runner":"local","target_version":"1.0","device":"AMD EPYC","oracles":"cpu","blas":"1.0","ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2","compiler":"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"}],"gate":{"summary":"Passed: 3 results judged, 1 known","ledger":true,"statuses":{"local":0},"obstacles":[]},"configured":[{"target":"kernels","runner":"local"}],"setups":[{"target":"kernels","runner":"local","folder":"","config":"ulpgate.yaml","argument":"./kernels.so","build":"cc -O1 -shared -fPIC -I include kernels.c -o kernels.so -lm","device":"cpu","corpus":".ulpgate/corpus/kernels","variables":["LANG"]}],"started":"2026-12-31T23:56:57Z"}	{"format": 1, "command": "ci", "rule": 3, "run": {"id": "6b6798cd832ad542", "started": "2026-12-31T23:56:57Z", "commit": "45df8a3a52da11869d89285832554870cc1ab4f6", "subject": "Accept the results", "commit_time": "2026-12-31T23:56:56Z", "parents": ["a6c65233f7d4c8a037f0b3fc844c679779f43214"], "depth": 2, "ancestors": ["a6c65233f7d4c8a037f0b3fc844c679779f43214"], "branch": "main", "default_branch": "main", "pull_request": null, "dirty": false, "sources": ["6353f51af07048010b2ba5847c8a7d9f"]}, "runners": ["local"], "environments": [{"target": "kernels", "runner": "local", "target_version": "1.0", "device": "AMD EPYC", "oracles": "cpu", "blas": "1.0", "ulpgate": "0.2.0", "processor": "AMD EPYC", "vectors": "avx2", "compiler": "GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"}], "results": [{"target": "kernels", "runner": "local", "kind": "op", "name": "rms_norm", "dtype": "fp32", "status": "judged", "tier": "wrong", "cases": 113, "failed": 64, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": "wrong", "cases": 113, "evidence": 103, "worst_score": null, "mean_score": null, "worst_error": 3758000000000, "sharp": {"fused": 103, "eager": 103}, "elements": 448746, "undecided": 0}, "grad_x": {"tier": "wrong", "cases": 83, "evidence": 82, "worst_score": null, "mean_score": null, "worst_error": 2.076e+19, "sharp": {"fused": 82, "eager": 82}, "elements": 338898, "undecided": 0}, "grad_weight": {"tier": "wrong", "cases": 77, "evidence": 71, "worst_score": null, "mean_score": null, "worst_error": 2279000000000, "sharp": {"fused": 71, "eager": 71}, "elements": 74191, "undecided": 0}}, "offers": {"options": ["eps"], "gradients": ["x", "weight"]}, "trials": {"rms_norm-89ebc849": {"tiers": {"y": "wrong"}, "scores": {"y": 670400000}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 670400000, "size": 999, "total": 999, "shape": [1, 1], "failing": [1, 0, 0, 0, 0]}}, "summary": "x (1, 1) = 1, weight = 1, eps = 1e-06", "elements": 3, "known": "rms_norm-63ab"}, "rms_norm-220b3d11": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 16440000, "grad_x": 3775000000, "grad_weight": 691.2}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 16440000, "size": 8.169, "total": 8.169, "shape": [65537, 2], "failing": [131069, 0, 65536, 0, 1]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 3775000000, "size": 627.2, "total": 627.2, "shape": [65537, 2], "failing": [131074, 0, 65536, 0, 1]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 5.536, "size": 19.85, "total": 19.85, "shape": [1, 2], "failing": [2, 0, 0, 0, 1]}}, "summary": "x (65537, 2) = normal, weight = normal, grad_y = normal, eps = 0.01", "elements": 524300, "known": "rms_norm-63ab"}, "rms_norm-2996fcae": {"tiers": {"y": "wrong", "grad_weight": "wrong"}, "scores": {"y": 27090, "grad_weight": 27090}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 23670, "size": 0.05362, "total": 0.05362, "shape": [4, 13], "failing": [13, 3, 3, 0, 12]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 23670, "size": 0.05362, "total": 0.05362, "shape": [1, 13], "failing": [13, 0, 0, 0, 12]}}, "summary": "x (4, 13) = normal with one_row, weight = normal - 2000, grad_y = normal * 1e-05, eps = 1e-06", "elements": 182, "known": "rms_norm-63ab"}, "rms_norm-30d03201": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 7300000, "grad_x": 411800000, "grad_weight": 508.9}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 7138000, "size": 0.3912, "total": 0.3912, "shape": [16385, 7], "failing": [114693, 0, 16384, 0, 6]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 398700000, "size": 1.079, "total": 1.079, "shape": [16385, 7], "failing": [114695, 0, 16384, 0, 6], "clear": [114690, 0, 16384, 0, 6]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 8.415, "size": 0.9283, "total": 0.5476, "shape": [1, 7], "failing": [4, 0, 0, 1, 6], "clear": [1, 0, 0, 4, 4]}}, "summary": "x (16385, 7) = normal, weight = normal * 300, grad_y = -1, eps = 1e-05", "elements": 458794, "known": "rms_norm-63ab"}, "rms_norm-41a33dbe": {"tiers": {"y": "fused"}, "scores": {"y": 0.03101}}, "rms_norm-519f00e2": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 1347000000, "grad_x": 1934000000000000.0, "grad_weight": 11400000}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 1347000000, "size": 935.4, "total": 935.4, "shape": [528, 3], "failing": [1584, 0, 527, 0, 2]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 1934000000000000.0, "size": 529400000, "total": 529400000, "shape": [528, 3], "failing": [1584, 0, 527, 0, 2]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 1256000, "size": 1094, "total": 1094, "shape": [1, 3], "failing": [3, 0, 0, 0, 2]}}, "summary": "x (528, 3) = normal, weight = spread, grad_y = -30, eps = 1e-06", "elements": 6342, "known": "rms_norm-63ab"}, "rms_norm-5caba8df": {"tiers": {"y": "fused", "grad_x": "fused", "grad_weight": "fused"}, "scores": {"y": 0.01984, "grad_x": 0.02057, "grad_weight": 0.01625}}, "rms_norm-633810e6": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 40150, "grad_x": 32240, "grad_weight": 34050}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 34470, "size": 0.08013, "total": 0.08013, "shape": [3, 14], "failing": [42, 0, 2, 0, 13]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 26600, "size": 0.1013, "total": 0.1013, "shape": [3, 14], "failing": [42, 0, 2, 0, 13]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 29870, "size": 0.08013, "total": 0.08013, "shape": [1, 14], "failing": [14, 0, 0, 0, 13]}}, "summary": "x (3, 14) = whole * 0.001 + 100, weight = uniform - 3, grad_y = uniform * 10, eps = 1e-05", "elements": 196, "known": "rms_norm-63ab"}, "rms_norm-70c78a27": {"tiers": {"y": "fused", "grad_weight": "fused"}, "scores": {"y": 0, "grad_weight": 0}, "blind": ["y", "grad_weight"]}, "rms_norm-849e8de9": {"tiers": {"y": "fused", "grad_x": "fused", "grad_weight": "fused"}, "scores": {"y": 0.02014, "grad_x": 0.01684, "grad_weight": 0.014}}, "rms_norm-8ad8fa90": {"tiers": {"y": "eager"}, "scores": {"y": 1.174}, "summary": "x (1, 101827) = normal, weight = normal, eps = 0.01", "elements": 305481}, "rms_norm-9ae6d921": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 214.7, "grad_x": 203.3, "grad_weight": 196.3}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 28.45, "size": 0.0005704, "total": 0.0005704, "shape": [3, 513], "failing": [1539, 0, 2, 0, 512], "clear": [1026, 0, 2, 0, 512]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 28.24, "size": 0.0006847, "total": 0.0005774, "shape": [3, 513], "failing": [1052, 0, 2, 1, 512], "clear": [743, 0, 2, 1, 512]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 27.89, "size": 0.0006883, "total": 0.0006537, "shape": [1, 513], "failing": [486, 0, 0, 0, 512], "clear": [430, 0, 0, 1, 512]}}, "summary": "x (3, 513) = normal, weight = normal * 1e-05, grad_y = normal * 10, eps = 1e-06", "elements": 7182, "known": "rms_norm-63ab"}, "rms_norm-abc83ceb": {"tiers": {"y": "fused", "grad_x": "fused"}, "scores": {"y": 0, "grad_x": 0.02794}, "blind": ["y"]}, "rms_norm-d4d5ac88": {"tiers": {"y": "fused", "grad_x": "fused", "grad_weight": "fused"}, "scores": {"y": 0.001854, "grad_x": 0.001752, "grad_weight": 0.001854}}, "rms_norm-e16c488b": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 8037000000, "grad_x": 6.907e+17, "grad_weight": 8037000000}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 5473000000, "size": 17620, "total": 17620, "shape": [1, 29], "failing": [15, 0, 0, 0, 28]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 4.656e+17, "size": 390500000000, "total": 390500000000, "shape": [1, 29], "failing": [29, 0, 0, 0, 28]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 5473000000, "size": 17620, "total": 17620, "shape": [1, 29], "failing": [29, 0, 0, 0, 28]}}, "summary": "x (1, 29) = spread * 1e-05 with spike_last 300, weight = 1 with zeros 0.5, grad_y = uniform * 0.001 - 2000, eps = 1e-05", "elements": 174, "known": "rms_norm-63ab"}, "rms_norm-f1e86f97": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 3569000000, "grad_x": 2.499e+16, "grad_weight": 2364000000}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 3569000000, "size": 4670, "total": 4670, "shape": [4, 1], "failing": [4, 0, 3, 0, 0]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 2.499e+16, "size": 2.168e+18, "total": 2.168e+18, "shape": [4, 1], "failing": [4, 0, 3, 0, 0]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 2364000000, "size": 4649, "total": 4649, "shape": [1, 1], "failing": [1, 0, 0, 0, 0]}}, "summary": "x (4, 1) = normal with spike_favourite 4, weight = normal, grad_y = rows * 0.001, eps = 1e-06", "elements": 18, "known": "rms_norm-63ab"}}, "rechecked": [{"case": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "options": {"eps": 1e-06, "offset": 0.0, "autocast": false}, "tensors": {"x": {"values": "constant", "mean": 1}, "weight": {"values": "constant", "mean": 1}}, "gradients": [], "seed": 617796827, "generator": 1}, "tiers": {"y": "wrong"}}], "samples": {"rms_norm-76a5235a": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 425800, "grad_x": 709400, "grad_weight": 81770}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 424400, "size": 0.3017, "total": 0.3017, "shape": [8, 6], "failing": [48, 0, 7, 0, 5]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 706200, "size": 0.6555, "total": 0.6555, "shape": [8, 6], "failing": [48, 0, 7, 0, 5]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 81180, "size": 0.2132, "total": 0.2132, "shape": [1, 6], "failing": [6, 0, 0, 0, 5]}}, "summary": "x (8, 6) = uniform * 1024 - 2000, weight = normal * 40 with spike_favourite 5000, grad_y = whole * 0.25, eps = 0.01", "elements": 204}, "rms_norm-47a4343c": {"tiers": {"y": "wrong", "grad_weight": "wrong"}, "scores": {"y": 84880, "grad_weight": 12330}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 69210, "size": 0.03321, "total": 0.03321, "shape": [20, 17], "failing": [340, 0, 19, 0, 16]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 8031, "size": 0.06036, "total": 0.06036, "shape": [1, 17], "failing": [17, 0, 0, 0, 16]}}, "summary": "x (20, 17) = normal, weight = normal * 10 - 1, grad_y = aligned + 2000, eps = 1e-06", "elements": 1054}, "rms_norm-63547fb2": {"tiers": {"y": "wrong", "grad_x": "wrong"}, "scores": {"y": 3318, "grad_x": 3056}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 1060, "size": 0.006309, "total": 0.006309, "shape": [4, 127], "failing": [508, 0, 3, 0, 126]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 1027, "size": 0.006458, "total": 0.006456, "shape": [4, 127], "failing": [505, 0, 3, 0, 126], "clear": [504, 0, 3, 0, 126]}}, "summary": "x (4, 127) = normal - 1, weight = normal * 1024 with spike_favourite 12, grad_y = normal, eps = 1e-05", "elements": 2159}, "rms_norm-3a11b402": {"tiers": {"y": "wrong", "grad_x": "wrong"}, "scores": {"y": 3795000, "grad_x": 91.16}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 3783000, "size": 4.968, "total": 4.968, "shape": [3, 6], "failing": [18, 0, 2, 0, 5]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 90.9, "size": 0.0001958, "total": 0.0001958, "shape": [3, 6], "failing": [6, 0, 0, 0, 5]}}, "summary": "x (3, 6) = spread * 1024 - 30, weight = rows * 40 with spike_last 100, grad_y = rows with one_row, eps = 1e-06", "elements": 78}, "rms_norm-59b1bf4f": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 439600, "grad_x": 694600, "grad_weight": 274500}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 429800, "size": 0.2935, "total": 0.2935, "shape": [6, 7], "failing": [42, 0, 5, 0, 6]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 682600, "size": 0.2503, "total": 0.2503, "shape": [6, 7], "failing": [42, 0, 5, 0, 6]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 269100, "size": 0.4714, "total": 0.4714, "shape": [1, 7], "failing": [7, 0, 0, 0, 6]}}, "summary": "x (6, 7) = normal, weight = aligned * 0.25 with spike_favourite 17, grad_y = normal with zeros 0.5, eps = 1e-05", "elements": 182}, "rms_norm-9ca88dc4": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 412300, "grad_x": 595800, "grad_weight": 166500}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 411000, "size": 0.3629, "total": 0.3629, "shape": [6, 6], "failing": [36, 0, 5, 0, 5]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 593100, "size": 2.297, "total": 2.297, "shape": [6, 6], "failing": [36, 0, 5, 0, 5]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 165400, "size": 0.3659, "total": 0.3659, "shape": [1, 6], "failing": [6, 0, 0, 0, 5]}}, "summary": "x (6, 6) = normal + 3, weight = normal * 300 with spike_last 12, grad_y = rows * 0.25 + 1, eps = 0.01", "elements": 156}, "rms_norm-4bf05a87": {"tiers": {"y": "wrong", "grad_x": "wrong"}, "scores": {"y": 10700, "grad_x": 8958}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 7286, "size": 0.01604, "total": 0.01604, "shape": [5, 29], "failing": [95, 0, 4, 0, 28]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 5891, "size": 0.0321, "total": 0.0321, "shape": [5, 29], "failing": [145, 0, 4, 0, 28]}}, "summary": "x (5, 29) = aligned * 40 + 100, weight = whole, grad_y = whole * 0.001 with spike_last 8, eps = 0.01", "elements": 609}, "rms_norm-c1aadda8": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 859.1, "grad_x": 798.9, "grad_weight": 859.1}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 814.2, "size": 0.001116, "total": 0.001116, "shape": [20, 41], "failing": [1, 2, 2, 18, 18]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 760, "size": 0.001209, "total": 1.382e-05, "shape": [20, 41], "failing": [41, 2, 2, 0, 40]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 814.2, "size": 0.001116, "total": 0.001116, "shape": [1, 41], "failing": [41, 0, 0, 0, 40]}}, "summary": "x (20, 41) = aligned * 0.02 with one_row, weight = spread * 0.25 + 1 with one_each_row, grad_y = normal, eps = 0.01", "elements": 3362}, "rms_norm-e64edf60": {"tiers": {"y": "wrong", "grad_x": "wrong"}, "scores": {"y": 33550000000, "grad_x": 2.076e+19}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 33550000000, "size": 49990, "total": 49990, "shape": [6, 1], "failing": [6, 0, 5, 0, 0]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 2.076e+19, "size": 3.122e+23, "total": 3.122e+23, "shape": [6, 1], "failing": [6, 0, 5, 0, 0]}}, "summary": "x (6, 1) = rows + 0.37 with spike_first -5000, weight = normal * 1024 with spike_last 300, grad_y = whole * 0.02 + 1024, eps = 0.01", "elements": 25}, "rms_norm-55f72377": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 628.3, "grad_x": 586.5, "grad_weight": 481.2}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 129.4, "size": 0.001092, "total": 0.001092, "shape": [4, 257], "failing": [908, 0, 3, 0, 256]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 127.1, "size": 0.001184, "total": 0.001181, "shape": [4, 257], "failing": [1008, 0, 3, 0, 256], "clear": [919, 0, 3, 0, 256]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 109.3, "size": 0.001274, "total": 0.001258, "shape": [1, 257], "failing": [252, 0, 0, 0, 256], "clear": [236, 0, 0, 0, 256]}}, "summary": "x (4, 257) = normal * 1024 - 0.37, weight = whole, grad_y = normal, eps = 1e-06", "elements": 4626}, "rms_norm-5cd07355": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 605700, "grad_x": 1335000, "grad_weight": 169500}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 605700, "size": 0.2722, "total": 0.2722, "shape": [7, 5], "failing": [21, 0, 6, 1, 4]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 1335000, "size": 1.19, "total": 1.19, "shape": [7, 5], "failing": [35, 0, 6, 0, 4]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 164100, "size": 0.2416, "total": 0.2416, "shape": [1, 5], "failing": [5, 0, 0, 0, 4]}}, "summary": "x (7, 5) = aligned * 0.25, weight = whole * 1024 with zeros 0.1, grad_y = whole + 2000, eps = 1e-06", "elements": 150}, "rms_norm-ade0cef8": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 7818, "grad_x": 7511, "grad_weight": 7818}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 7818, "size": 0.01398, "total": 0.01398, "shape": [1, 5], "failing": [1, 0, 0, 3, 3]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 7511, "size": 0.02326, "total": 0.02326, "shape": [1, 5], "failing": [5, 0, 0, 0, 4]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 7818, "size": 0.01398, "total": 0.01398, "shape": [1, 5], "failing": [5, 0, 0, 0, 4]}}, "summary": "x (1, 5) = normal * 3 - 10, weight = uniform with one_each_row, grad_y = normal, eps = 0.01", "elements": 30}, "rms_norm-abdcbf2c": {"tiers": {"y": "wrong", "grad_weight": "wrong"}, "scores": {"y": 2822, "grad_weight": 1672}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 892.7, "size": 0.003696, "total": 0.003696, "shape": [7, 129], "failing": [903, 0, 6, 0, 128]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 606, "size": 0.004821, "total": 0.004821, "shape": [1, 129], "failing": [129, 0, 0, 0, 128]}}, "summary": "x (7, 129) = normal, weight = aligned * 3, grad_y = normal * 1e-05, eps = 1e-06", "elements": 2967}, "rms_norm-45765b28": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 204.9, "grad_x": 195.7, "grad_weight": 204.9}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 19.36, "size": 0.001041, "total": 0.001041, "shape": [1, 1025], "failing": [756, 0, 0, 0, 1024]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 19.28, "size": 0.001051, "total": 0.00105, "shape": [1, 1025], "failing": [972, 0, 0, 0, 1024], "clear": [686, 0, 0, 2, 1024]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 19.36, "size": 0.001041, "total": 0.001041, "shape": [1, 1025], "failing": [877, 0, 0, 0, 1024]}}, "summary": "x (1, 1025) = whole with spike_first 17, weight = whole + 1, grad_y = normal, eps = 1e-06", "elements": 6150}, "rms_norm-336a8e3b": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 2738, "grad_x": 2466, "grad_weight": 2738}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 777.5, "size": 0.008295, "total": 0.008295, "shape": [1, 154], "failing": [154, 0, 0, 0, 153]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 732.1, "size": 0.009049, "total": 0.009049, "shape": [1, 154], "failing": [154, 0, 0, 0, 153]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 777.5, "size": 0.008295, "total": 0.008295, "shape": [1, 154], "failing": [154, 0, 0, 0, 153]}}, "summary": "x (1, 154) = rows + 3, weight = normal * 0.001 with one_row, grad_y = normal, eps = 1e-06", "elements": 924}, "rms_norm-2a8ad8a6": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 210900, "grad_x": 11000, "grad_weight": 12550}, "damage": {"y": {"kind": "value", "tier": "wrong", "score": 210900, "size": 0.07088, "total": 0.05051, "shape": [7, 5], "failing": [21, 0, 6, 0, 4]}, "grad_x": {"kind": "value", "tier": "wrong", "score": 11000, "size": 0.07243, "total": 0.07243, "shape": [7, 5], "failing": [5, 6, 6, 0, 4]}, "grad_weight": {"kind": "value", "tier": "wrong", "score": 12550, "size": 0.02242, "total": 0.02242, "shape": [1, 5], "failing": [5, 0, 0, 0, 4]}}, "summary": "x (7, 5) = whole + 1, weight = rows * 300 - 0.37 with spike_first 5000, grad_y = normal * 0.25 + 1 with one_row, eps = 0.01", "elements": 150}}, "accepted": {"tier": "wrong", "reason": "The tail is fixed in the next release", "owner": "maintainer"}}, {"target": "kernels", "runner": "local", "kind": "op", "name": "swiglu", "dtype": "fp32", "status": "judged", "tier": "fused", "cases": 116, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": "fused", "cases": 116, "evidence": 98, "worst_score": 0.05226, "mean_score": 0.03137, "worst_error": 0.05226, "sharp": {"fused": 98, "eager": 98}, "elements": 352308, "undecided": 0}, "grad_gate": {"tier": "fused", "cases": 81, "evidence": 70, "worst_score": 0.04713, "mean_score": 0.02263, "worst_error": 0.04713, "sharp": {"fused": 70, "eager": 70}, "elements": 312935, "undecided": 0}, "grad_up": {"tier": "fused", "cases": 93, "evidence": 83, "worst_score": 0.05259, "mean_score": 0.03328, "worst_error": 0.05259, "sharp": {"fused": 83, "eager": 83}, "elements": 301984, "undecided": 0}}, "offers": {"gradients": ["gate", "up"]}, "trials": {"swiglu-119a096e": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.03764, "grad_gate": 0.02109, "grad_up": 0.03257}}, "swiglu-1b115594": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.05093, "grad_gate": 0.04535, "grad_up": 0.05184}}, "swiglu-48cc5788": {"tiers": {"y": "fused", "grad_up": "fused"}, "scores": {"y": 0.03771, "grad_up": 0.02618}}, "swiglu-49da0ec3": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.0347, "grad_gate": 0.02089, "grad_up": 0.04809}}, "swiglu-51eaefdd": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0, "grad_gate": 0, "grad_up": 0}, "blind": ["y", "grad_gate", "grad_up"]}, "swiglu-5447835a": {"tiers": {"y": "fused"}, "scores": {"y": 0.0418}}, "swiglu-878d5132": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.01047, "grad_gate": 1.019e-05, "grad_up": 0.01455}}, "swiglu-8bf00343": {"tiers": {"y": "fused", "grad_up": "fused"}, "scores": {"y": 0.019, "grad_up": 0.02692}}, "swiglu-acbb3661": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.0276, "grad_gate": 0.001239, "grad_up": 0.05209}}, "swiglu-c9d310ff": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.04699, "grad_gate": 0.04709, "grad_up": 0.04891}}, "swiglu-cab2ebfb": {"tiers": {"y": "fused"}, "scores": {"y": 0.05194}}, "swiglu-d685d50f": {"tiers": {"y": "fused", "grad_gate": "fused"}, "scores": {"y": 0, "grad_gate": 0.04713}, "blind": ["y"]}, "swiglu-e6a8ae04": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.05224, "grad_gate": 0.04613, "grad_up": 0.05205}}, "swiglu-f79d4bf0": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0, "grad_gate": 0, "grad_up": 0.0292}, "blind": ["y", "grad_gate"]}}, "accepted": {"tier": "fused"}}, {"target": "kernels", "runner": "local", "kind": "model", "name": "mini_llama3", "variant": "fused_loss", "dtype": "fp32", "status": "skipped", "tier": null, "reason": "linear_cross_entropy cannot be fused: the target has no such op", "cases": 0, "seed": 0, "size": "small", "steps": 32}, {"target": "kernels", "runner": "local", "kind": "model", "name": "mini_llama3", "variant": "logits", "dtype": "fp32", "status": "judged", "tier": "fused", "cases": 24, "seed": 0, "size": "small", "steps": 32, "judging": "in_place", "kernels": {"rms_norm": {"forward": 160, "backward": 160, "judged": 15}, "swiglu": {"forward": 64, "backward": 64, "judged": 6}}, "unfused": {"rope": "the target has no such op", "attention": "the target has no such op", "cross_entropy": "the target has no such op"}, "outputs": {"rms_norm.y": {"tier": "fused", "cases": 15, "evidence": 15, "worst_score": 0.02845, "mean_score": 0.02424, "worst_error": 0.02845, "sharp": {"fused": 15, "eager": 15}, "elements": 122880, "undecided": 0}, "rms_norm.grad_x": {"tier": "fused", "cases": 15, "evidence": 15, "worst_score": 0.02123, "mean_score": 0.02011, "worst_error": 0.02123, "sharp": {"fused": 15, "eager": 15}, "elements": 122880, "undecided": 0}, "rms_norm.grad_weight": {"tier": "fused", "cases": 15, "evidence": 15, "worst_score": 0.006504, "mean_score": 0.004277, "worst_error": 0.006504, "sharp": {"fused": 15, "eager": 15}, "elements": 960, "undecided": 0}, "swiglu.y": {"tier": "fused", "cases": 6, "evidence": 6, "worst_score": 0.05171, "mean_score": 0.05105, "worst_error": 0.05171, "sharp": {"fused": 6, "eager": 6}, "elements": 135168, "undecided": 0}, "swiglu.grad_gate": {"tier": "fused", "cases": 6, "evidence": 6, "worst_score": 0.04587, "mean_score": 0.04507, "worst_error": 0.04587, "sharp": {"fused": 6, "eager": 6}, "elements": 135168, "undecided": 0}, "swiglu.grad_up": {"tier": "fused", "cases": 6, "evidence": 6, "worst_score": 0.05168, "mean_score": 0.05101, "worst_error": 0.05168, "sharp": {"fused": 6, "eager": 6}, "elements": 135168, "undecided": 0}}, "drift": {"value": 0.9993, "limit": 16, "noise": 4, "step": 0, "parameter": "layers.0.post_attention_layernorm.weight", "layers": {"embed_tokens": 0.9216, "layers.0": 0.9993, "layers.1": 0.9714, "norm": 0.7466, "lm_head": 0.8579}, "undecided": 0}, "tolerance": {"losses": {"value": 7.341e-08, "limit": 5.438e-06, "signal": 0.569, "right": [8.223e-08, 8.223e-08, 1.699e-07], "level": 1e-07, "noise": 11.69}, "log_probabilities": {"value": 4.703e-07, "limit": 1.715e-05, "signal": 0.5771, "right": [4.851e-07, 4.851e-07, 5.359e-07], "level": 1e-06, "noise": 6.249}, "weights": {"value": 1.118e-06, "limit": 3.577e-05, "signal": 0.3692, "right": [1.118e-06, 1.118e-06, 1.118e-06], "level": 1e-05, "noise": 5.657}}, "level": 1e-05, "curves": {"loss": [6.444248199462891, 5.906884670257568, 5.249472141265869, 5.428358554840088, 5.636738300323486, 5.016598224639893, 4.399905204772949, 4.682345390319824, 4.767914295196533, 4.085289001464844, 5.3985371589660645, 4.014464378356934, 4.873651504516602, 2.4646317958831787, 4.1063714027404785, 4.02271032333374, 4.646991729736328, 4.42376184463501, 4.03129768371582, 4.457863807678223, 3.986426830291748, 4.414401531219482, 4.533041954040527, 4.363392353057861, 4.2883124351501465, 4.017477035522461, 4.451021671295166, 4.385351181030273, 3.997875928878784, 3.271865129470825, 3.434828519821167, 3.594625949859619], "exact": [6.4442486948702165, 5.906885006883587, 5.249472817340476, 5.428358430676145, 5.63673851130894, 5.016598328178879, 4.399904893066412, 4.682345074541422, 4.767913857140624, 4.085289321105489, 5.398537282235518, 4.014464354409401, 4.873651487276149, 2.464631609831905, 4.106371121094661, 4.0227106435452455, 4.646991340002267, 4.423761847989458, 4.031297707866161, 4.457863876166174, 3.9864269057343478, 4.414401861824692, 4.533042017387196, 4.3633924671707796, 4.288311787832208, 4.017476889783659, 4.451021409657153, 4.385350757420718, 3.9978758950570574, 3.271864904334552, 3.4348285577311604, 3.594625549395498], "band": [5.967e-05, 5.675e-05, 5.317e-05, 5.415e-05, 5.528e-05, 5.191e-05, 4.855e-05, 5.009e-05, 5.055e-05, 4.684e-05, 5.398e-05, 4.646e-05, 5.113e-05, 3.803e-05, 4.696e-05, 4.65e-05, 4.99e-05, 4.868e-05, 4.655e-05, 4.887e-05, 4.631e-05, 4.863e-05, 4.928e-05, 4.835e-05, 4.795e-05, 4.647e-05, 4.883e-05, 4.847e-05, 4.637e-05, 4.242e-05, 4.331e-05, 4.417e-05]}, "accepted": {"tier": "fused"}}], "findings": [{"format": 1, "name": "rms_norm", "kind": "value", "tier": "wrong", "dtype": "fp32", "tensor": "y", "tensors": ["y"], "summary": "x (1, 1) = 1, weight = 1, eps = 1e-06", "case": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "options": {"eps": 1e-06, "offset": 0.0, "autocast": false}, "tensors": {"x": {"values": "constant", "mean": 1}, "weight": {"values": "constant", "mean": 1}}, "gradients": [], "seed": 617796827, "generator": 1}, "id": "rms_norm-63ab", "predicate": {"sizes": {"width": {"not_multiple_of": 4}}}, "fails_when": "width is not a multiple of 4", "carried": true, "target": "kernels", "runner": "local", "known": {"id": "rms_norm-63ab", "reason": "The tail is fixed in the next release", "owner": "maintainer"}, "ruling": "known"}], "jobs": [{"job": "prepare", "target": "kernels", "runner": "local"}, {"job": "model", "target": "kernels", "runner": "local", "name": "mini_llama3", "dtype": "fp32"}, {"job": "replay", "target": "kernels", "runner": "local", "name": "rms_norm"}, {"job": "replay", "target": "kernels", "runner": "local", "name": "swiglu"}, {"job": "fuzz", "target": "kernels", "runner": "local", "name": "rms_norm", "ops": ["rms_norm"]}, {"job": "fuzz", "target": "kernels", "runner": "local", "name": "swiglu", "ops": ["swiglu"]}], "cases": {"rms_norm-89ebc849": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "tensors": {"x": {"values": "constant", "mean": 1}, "weight": {"values": "constant", "mean": 1}}, "gradients": [], "seed": 617796827, "generator": 1}, "rms_norm-220b3d11": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 65537, "width": 2}, "options": {"eps": 0.01}, "seed": 129533055, "generator": 1}, "rms_norm-2996fcae": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 4, "width": 13}, "tensors": {"x": {"values": "normal", "accent": "one_row"}, "weight": {"values": "normal", "mean": -2000}, "grad_y": {"values": "normal", "scale": 1e-05}}, "gradients": ["weight"], "seed": 1761730664, "generator": 1}, "rms_norm-30d03201": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 16385, "width": 7}, "options": {"eps": 1e-05}, "tensors": {"weight": {"values": "normal", "scale": 300}, "grad_y": {"values": "constant", "mean": -1}}, "seed": 151535470, "generator": 1}, "rms_norm-41a33dbe": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 2, "width": 10}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "normal", "scale": 0.02, "accent": "one_each_row"}, "weight": {"values": "normal", "scale": 10}}, "gradients": [], "seed": 979821475, "generator": 1}, "rms_norm-519f00e2": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 528, "width": 3}, "tensors": {"weight": {"values": "spread"}, "grad_y": {"values": "constant", "mean": -30}}, "seed": 3189890116, "generator": 1}, "rms_norm-5caba8df": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 5}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "normal", "scale": 0.001, "accent": "spike_first", "amount": -5000}, "weight": {"values": "whole"}, "grad_y": {"values": "normal", "scale": 10}}, "seed": 587084665, "generator": 1}, "rms_norm-633810e6": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 3, "width": 14}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "whole", "scale": 0.001, "mean": 100}, "weight": {"values": "uniform", "mean": -3}, "grad_y": {"values": "uniform", "scale": 10}}, "seed": 1655738326, "generator": 1}, "rms_norm-70c78a27": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 2, "width": 16}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "normal", "scale": 0.001, "accent": "zeros", "amount": 1}, "grad_y": {"values": "normal", "scale": 1024}}, "gradients": ["weight"], "seed": 3118479749, "generator": 1}, "rms_norm-849e8de9": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 6, "width": 128}, "seed": 1, "generator": 1}, "rms_norm-8ad8fa90": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 101827}, "options": {"eps": 0.01}, "gradients": [], "seed": 930483816, "generator": 1}, "rms_norm-9ae6d921": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 3, "width": 513}, "tensors": {"weight": {"values": "normal", "scale": 1e-05}, "grad_y": {"values": "normal", "scale": 10}}, "seed": 4242777927, "generator": 1}, "rms_norm-abc83ceb": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 15}, "tensors": {"x": {"values": "constant", "mean": 0}, "weight": {"values": "uniform", "scale": 3, "mean": -100}, "grad_y": {"values": "rows", "scale": 40}}, "gradients": ["x"], "seed": 4025568021, "generator": 1}, "rms_norm-d4d5ac88": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 65536}, "seed": 2993032208, "generator": 1}, "rms_norm-e16c488b": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 29}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "spread", "scale": 1e-05, "accent": "spike_last", "amount": 300}, "weight": {"values": "constant", "mean": 1, "accent": "zeros", "amount": 0.5}, "grad_y": {"values": "uniform", "scale": 0.001, "mean": -2000}}, "seed": 200344217, "generator": 1}, "rms_norm-f1e86f97": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 4, "width": 1}, "tensors": {"x": {"values": "normal", "accent": "spike_favourite", "amount": 4}, "grad_y": {"values": "rows", "scale": 0.001}}, "seed": 617796827, "generator": 1}, "rms_norm-76a5235a": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 8, "width": 6}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "uniform", "scale": 1024, "mean": -2000}, "weight": {"values": "normal", "scale": 40, "accent": "spike_favourite", "amount": 5000}, "grad_y": {"values": "whole", "scale": 0.25}}, "seed": 4207403718, "generator": 1}, "rms_norm-47a4343c": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 20, "width": 17}, "tensors": {"weight": {"values": "normal", "scale": 10, "mean": -1}, "grad_y": {"values": "aligned", "mean": 2000}}, "gradients": ["weight"], "seed": 163949560, "generator": 1}, "rms_norm-63547fb2": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 4, "width": 127}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "normal", "mean": -1}, "weight": {"values": "normal", "scale": 1024, "accent": "spike_favourite", "amount": 12}}, "gradients": ["x"], "seed": 262772485, "generator": 1}, "rms_norm-3a11b402": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 3, "width": 6}, "tensors": {"x": {"values": "spread", "scale": 1024, "mean": -30}, "weight": {"values": "rows", "scale": 40, "accent": "spike_last", "amount": 100}, "grad_y": {"values": "rows", "accent": "one_row"}}, "gradients": ["x"], "seed": 578707478, "generator": 1}, "rms_norm-59b1bf4f": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 6, "width": 7}, "options": {"eps": 1e-05}, "tensors": {"weight": {"values": "aligned", "scale": 0.25, "accent": "spike_favourite", "amount": 17}, "grad_y": {"values": "normal", "accent": "zeros", "amount": 0.5}}, "seed": 2281564055, "generator": 1}, "rms_norm-9ca88dc4": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 6, "width": 6}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "normal", "mean": 3}, "weight": {"values": "normal", "scale": 300, "accent": "spike_last", "amount": 12}, "grad_y": {"values": "rows", "scale": 0.25, "mean": 1}}, "seed": 3678158407, "generator": 1}, "rms_norm-4bf05a87": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 5, "width": 29}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "aligned", "scale": 40, "mean": 100}, "weight": {"values": "whole"}, "grad_y": {"values": "whole", "scale": 0.001, "accent": "spike_last", "amount": 8}}, "gradients": ["x"], "seed": 3597528424, "generator": 1}, "rms_norm-c1aadda8": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 20, "width": 41}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "aligned", "scale": 0.02, "accent": "one_row"}, "weight": {"values": "spread", "scale": 0.25, "mean": 1, "accent": "one_each_row"}}, "seed": 836077481, "generator": 1}, "rms_norm-e64edf60": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 6, "width": 1}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "rows", "mean": 0.37, "accent": "spike_first", "amount": -5000}, "weight": {"values": "normal", "scale": 1024, "accent": "spike_last", "amount": 300}, "grad_y": {"values": "whole", "scale": 0.02, "mean": 1024}}, "gradients": ["x"], "seed": 769527391, "generator": 1}, "rms_norm-55f72377": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 4, "width": 257}, "tensors": {"x": {"values": "normal", "scale": 1024, "mean": -0.37}, "weight": {"values": "whole"}}, "seed": 262772485, "generator": 1}, "rms_norm-5cd07355": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 7, "width": 5}, "tensors": {"x": {"values": "aligned", "scale": 0.25}, "weight": {"values": "whole", "scale": 1024, "accent": "zeros", "amount": 0.1}, "grad_y": {"values": "whole", "mean": 2000}}, "seed": 1923216397, "generator": 1}, "rms_norm-ade0cef8": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 5}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "normal", "scale": 3, "mean": -10}, "weight": {"values": "uniform", "accent": "one_each_row"}}, "seed": 3432252363, "generator": 1}, "rms_norm-abdcbf2c": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 7, "width": 129}, "tensors": {"weight": {"values": "aligned", "scale": 3}, "grad_y": {"values": "normal", "scale": 1e-05}}, "gradients": ["weight"], "seed": 2713366979, "generator": 1}, "rms_norm-45765b28": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 1025}, "tensors": {"x": {"values": "whole", "accent": "spike_first", "amount": 17}, "weight": {"values": "whole", "mean": 1}}, "seed": 3639498264, "generator": 1}, "rms_norm-336a8e3b": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 154}, "tensors": {"x": {"values": "rows", "mean": 3}, "weight": {"values": "normal", "scale": 0.001, "accent": "one_row"}}, "seed": 555665072, "generator": 1}, "rms_norm-2a8ad8a6": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 7, "width": 5}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "whole", "mean": 1}, "weight": {"values": "rows", "scale": 300, "mean": -0.37, "accent": "spike_first", "amount": 5000}, "grad_y": {"values": "normal", "scale": 0.25, "mean": 1, "accent": "one_row"}}, "seed": 4000567899, "generator": 1}, "swiglu-119a096e": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 8}, "tensors": {"gate": {"values": "normal", "scale": 3, "accent": "spike_last", "amount": 17}, "up": {"values": "uniform", "scale": 3}, "grad_y": {"values": "rows", "scale": 0.001}}, "seed": 4196756880, "generator": 1}, "swiglu-1b115594": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 16648, "width": 4}, "tensors": {"up": {"values": "normal", "scale": 1024}, "grad_y": {"values": "normal", "scale": 10}}, "seed": 221886054, "generator": 1}, "swiglu-48cc5788": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 5, "width": 14}, "tensors": {"up": {"values": "rows", "accent": "spike_last", "amount": 8}, "grad_y": {"values": "aligned", "scale": 1024, "accent": "one_each_row"}}, "gradients": ["up"], "seed": 1634205946, "generator": 1}, "swiglu-49da0ec3": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 7, "width": 127}, "tensors": {"up": {"values": "normal", "scale": 0.001, "accent": "one_each_row"}, "grad_y": {"values": "spread", "scale": 1e-05, "mean": 1}}, "seed": 1642291614, "generator": 1}, "swiglu-51eaefdd": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 760, "width": 8}, "tensors": {"gate": {"values": "normal", "mean": -2000, "accent": "spike_favourite", "amount": 12}, "grad_y": {"values": "normal", "mean": 1}}, "seed": 3800122121, "generator": 1}, "swiglu-5447835a": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 12}, "tensors": {"gate": {"values": "spread", "accent": "one_row"}}, "gradients": [], "seed": 308445840, "generator": 1}, "swiglu-878d5132": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "tensors": {"gate": {"values": "normal", "accent": "spike_first", "amount": 5000}, "up": {"values": "rows", "scale": 10, "mean": -1024}, "grad_y": {"values": "normal", "scale": 40}}, "seed": 1275871243, "generator": 1}, "swiglu-8bf00343": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 2}, "gradients": ["up"], "seed": 2328917061, "generator": 1}, "swiglu-acbb3661": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 65537}, "tensors": {"gate": {"values": "whole", "scale": 0.02}, "up": {"values": "aligned", "scale": 10, "accent": "one_each_row"}, "grad_y": {"values": "uniform", "scale": 0.02, "accent": "spike_first", "amount": 100}}, "seed": 1591334067, "generator": 1}, "swiglu-c9d310ff": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 1705}, "tensors": {"gate": {"values": "whole", "accent": "zeros", "amount": 0.3}, "up": {"values": "normal", "scale": 1024}}, "seed": 364118441, "generator": 1}, "swiglu-cab2ebfb": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 16385}, "tensors": {"gate": {"values": "normal", "scale": 1e-05}}, "gradients": [], "seed": 1687182088, "generator": 1}, "swiglu-d685d50f": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 3, "width": 512}, "tensors": {"gate": {"values": "spread", "scale": 40, "mean": -2000, "accent": "one_each_row"}, "up": {"values": "whole", "mean": 1}, "grad_y": {"values": "aligned", "scale": 0.02}}, "gradients": ["gate"], "seed": 4210151831, "generator": 1}, "swiglu-e6a8ae04": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 65537, "width": 2}, "tensors": {"gate": {"values": "spread", "mean": 0.37}}, "seed": 1518754837, "generator": 1}, "swiglu-f79d4bf0": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 9}, "tensors": {"up": {"values": "normal", "scale": 0.001, "accent": "zeros", "amount": 1}}, "seed": 3310507632, "generator": 1}}, "configured": [{"target": "kernels", "runner": "local"}], "seed": 1, "judged_by": "cpu", "effort": {"fuzz_runs": 60, "fuzzed": 60}, "code": [{"target": "kernels", "runner": "local", "own": {"kernels.so": "25182f08f7e5fcc53b3d0f3a2b97c062"}, "libraries": {"/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2": "b59cad7f7088ed2c8fd4e9ff9dbe42f3", "/usr/lib/x86_64-linux-gnu/libbrotlicommon.so.1.0.9": "e889de98a177863c03bbbbecfca0976a", "/usr/lib/x86_64-linux-gnu/libbrotlidec.so.1.0.9": "aa6fef09f74a8fb2698431bcbb0a20bb", "/usr/lib/x86_64-linux-gnu/libc.so.6": "5f26bb159068029732dc7e37b7c1e0db", "/usr/lib/x86_64-linux-gnu/libcom_err.so.2.1": "28425f3d593ac4d70fb9ea57665b09ca", "/usr/lib/x86_64-linux-gnu/libcrypto.so.3": "1a834cca493fb1d9ef1796b2d10f937e", "/usr/lib/x86_64-linux-gnu/libcurl.so.4.8.0": "4b38fd23ec982497cf9f9c54772fd252", "/usr/lib/x86_64-linux-gnu/libffi.so.8.1.2": "7742769af7467c5981cb7d77a3cab48a", "/usr/lib/x86_64-linux-gnu/libgcc_s.so.1": "632790636ec2186b53c10dee2bee5c15", "/usr/lib/x86_64-linux-gnu/libgfortran.so.5.0.0": "88a377396d576c2ff9519cff3836aaf9", "/usr/lib/x86_64-linux-gnu/libgmp.so.10.4.1": "8dfb27c297ec0de5ba2a992cb7e0c000", "/usr/lib/x86_64-linux-gnu/libgnutls.so.30.34.3": "f3a9cfcb2f5a19793db5fb6a1594a646", "/usr/lib/x86_64-linux-gnu/libgssapi_krb5.so.2.2": "f7186879df85259a125bdd8f36ae636c", "/usr/lib/x86_64-linux-gnu/libhogweed.so.6.6": "3b62eaf14d211bcb10a1d431103cd484", "/usr/lib/x86_64-linux-gnu/libidn2.so.0.3.8": "828ffc5600e642261426f8a651339fb1", "/usr/lib/x86_64-linux-gnu/libjansson.so.4.14.0": "ea71d764990df152b1b67d87bbe8eb7a", "/usr/lib/x86_64-linux-gnu/libk5crypto.so.3.1": "b460a4172fe990a2dbf2c39a972e13b2", "/usr/lib/x86_64-linux-gnu/libkeyutils.so.1.10": "6ce96d8b38bb27c33a3f3916ed8c9c26", "/usr/lib/x86_64-linux-gnu/libkrb5.so.3.3": "bdc3fff79f4f7f45c4ee33c52f0eb8fb", "/usr/lib/x86_64-linux-gnu/libkrb5support.so.0.1": "1006ff13a6a12fd3d4f6f66adf50d89f", "/usr/lib/x86_64-linux-gnu/liblber-2.5.so.0.1.8": "9f557b8022c34dc9806cde70d05bff60", "/usr/lib/x86_64-linux-gnu/libldap-2.5.so.0.1.8": "06709a2e79f8d0f5a00c592ed1d8c8a3", "/usr/lib/x86_64-linux-gnu/libm.so.6": "9456acffa4f414a3edca74dca50bee7a", "/usr/lib/x86_64-linux-gnu/libmicrohttpd.so.12.60.0": "ac5ce32a3502d14377af6a4b8c185a5e", "/usr/lib/x86_64-linux-gnu/libmvec.so.1": "845775fdea45e033cfae88cd37b029e1", "/usr/lib/x86_64-linux-gnu/libnettle.so.8.6": "041a1a822131692cac7a69bd68c15dfe", "/usr/lib/x86_64-linux-gnu/libnghttp2.so.14.24.1": "a55d06ede03bca61da72d8d99aa0e75a", "/usr/lib/x86_64-linux-gnu/libp11-kit.so.0.3.0": "1a14b3a49969dc82c553fd91eefd6313", "/usr/lib/x86_64-linux-gnu/libpcre2-8.so.0.11.2": "98b824dd5f6e72957dca2d63a5250cf4", "/usr/lib/x86_64-linux-gnu/libpq.so.5.15": "410d4c80f9f253daa9d92b7e22253096", "/usr/lib/x86_64-linux-gnu/libpsl.so.5.3.4": "42fd97b8f5217aa9c57fdcf58b5edd42", "/usr/lib/x86_64-linux-gnu/libquadmath.so.0.0.0": "8549e51598169e90d2d215f4ff07dfe0", "/usr/lib/x86_64-linux-gnu/libresolv.so.2": "9c1a67e179f87da0d012f9e6cb51a4ef", "/usr/lib/x86_64-linux-gnu/librtmp.so.1": "0b133a6ccaf52515778a6d344ac12825", "/usr/lib/x86_64-linux-gnu/libsasl2.so.2.0.25": "c224377c98e90eb848a6ac2f0b978e5b", "/usr/lib/x86_64-linux-gnu/libsodium.so.23.3.0": "0822a1ccf1823c9ad04a00e9f9314aa3", "/usr/lib/x86_64-linux-gnu/libssh2.so.1.0.1": "38ca118af9b6f91961a63c831daa4c0c", "/usr/lib/x86_64-linux-gnu/libssl.so.3": "4edb4f4b5a4c69c6eed266154181d566", "/usr/lib/x86_64-linux-gnu/libtasn1.so.6.6.3": "30072f49e6243f7dec8a9bf2f3e541e4", "/usr/lib/x86_64-linux-gnu/libunistring.so.2.2.0": "e7b77b0236a06b5aa4d7f46874d67aab", "/usr/lib/x86_64-linux-gnu/libyaml-0.so.2.0.9": "4386d3d122ce79bea940322cbae9ea13", "/usr/lib/x86_64-linux-gnu/libz.so.1.2.13": "60c984415792db24d0439c5712abecee", "/usr/lib/x86_64-linux-gnu/libzstd.so.1.5.4": "2078c18a77410c136c39e12e8206fdab", "/usr/lib/x86_64-linux-gnu/openblas-pthread/libopenblasp-r0.3.21.so": "f7313294301b88f45ceffeee8bb799a8", "/opt/ulpgate/build/lib/libulpgate.so": "b1a738e99e40385398c69116e3d3ac8a"}, "packages": {}}], "retired": [], "gate": {"summary": "Passed: 3 results judged, 1 known", "ledger": true, "statuses": {"local": 0}, "obstacles": []}, "setups": [{"target": "kernels", "runner": "local", "folder": "", "config": "ulpgate.yaml", "argument": "./kernels.so", "build": "cc -O1 -shared -fPIC -I include kernels.c -o kernels.so -lm", "device": "cpu", "corpus": ".ulpgate/corpus/kernels", "variables": ["LANG"]}], "environment": {"target": "kernels", "runner": "local", "target_version": "1.0", "device": "AMD EPYC", "oracles": "cpu", "blas": "1.0", "ulpgate": "0.2.0", "processor": "AMD EPYC", "vectors": "avx2", "compiler": "GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"}, "seconds": 19.75, "exit_status": 0}
2	1	2	38bd9839cccbe918c24e873c7d5105e9	0	2027-01-01 02:56:55+00	2027-01-01 02:56:55.378962+00	{"command":"converge","seconds":10.08,"exit_status":1,"interrupted":false,"rule":3,"environment":{"ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2","target":"planted","target_version":null,"device":"AMD EPYC","oracles":"cpu"},"started":"2027-01-01T02:56:55Z"}	{"format":1,"command":"converge","rule":3,"results":[{"kind":"model","name":"mini_llama3","variant":"logits","dtype":"bf16","status":"judged","tier":"wrong","cases":34,"seed":0,"size":"small","steps":32,"judging":"in_place","kernels":{"rms_norm":{"forward":96,"backward":96,"judged":10},"rope":{"forward":64,"backward":64,"judged":6},"fused_add_rms_norm":{"forward":64,"backward":64,"judged":6},"swiglu":{"forward":64,"backward":64,"judged":6},"cross_entropy":{"forward":32,"backward":32,"judged":3}},"unfused":{"attention":"the target has no such op"},"outputs":{"cross_entropy.loss":{"tier":"fused","cases":3,"evidence":3,"worst_score":0.0095890000000000003,"mean_score":0.0089040000000000005,"worst_error":0.0095890000000000003,"sharp":{"fused":3,"eager":3},"elements":3,"undecided":0},"cross_entropy.grad_logits":{"tier":"fused","cases":3,"evidence":3,"worst_score":0.9929,"mean_score":0.99150000000000005,"worst_error":0.9929,"sharp":{"fused":3,"eager":3},"elements":115200,"undecided":0},"fused_add_rms_norm.y":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99450000000000005,"mean_score":0.98650000000000004,"worst_error":0.99450000000000005,"sharp":{"fused":6,"eager":6},"elements":49152,"undecided":0},"fused_add_rms_norm.sum":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.996,"mean_score":0.996,"worst_error":0.996,"sharp":{"fused":6,"eager":6},"elements":49152,"undecided":0},"fused_add_rms_norm.grad_x":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99460000000000004,"mean_score":0.98870000000000002,"worst_error":0.99460000000000004,"sharp":{"fused":6,"eager":6},"elements":49152,"undecided":0},"fused_add_rms_norm.grad_residual":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99460000000000004,"mean_score":0.98870000000000002,"worst_error":0.99460000000000004,"sharp":{"fused":6,"eager":6},"elements":49152,"undecided":0},"fused_add_rms_norm.grad_weight":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.92959999999999998,"mean_score":0.84930000000000005,"worst_error":0.92959999999999998,"sharp":{"fused":6,"eager":6},"elements":384,"undecided":0},"rms_norm.y":{"tier":"fused","cases":10,"evidence":10,"worst_score":0.99509999999999998,"mean_score":0.97540000000000004,"worst_error":0.99509999999999998,"sharp":{"fused":10,"eager":10},"elements":73792,"undecided":0},"rms_norm.grad_x":{"tier":"fused","cases":10,"evidence":10,"worst_score":0.995,"mean_score":0.97850000000000004,"worst_error":0.995,"sharp":{"fused":10,"eager":10},"elements":73792,"undecided":0},"rms_norm.grad_weight":{"tier":"wrong","cases":10,"evidence":1,"worst_score":null,"mean_score":null,"worst_error":128.40000000000001,"sharp":{"fused":1,"eager":1},"elements":640,"undecided":0},"rope.q_out":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99590000000000001,"mean_score":0.99080000000000001,"worst_error":0.99590000000000001,"sharp":{"fused":6,"eager":6},"elements":49152,"undecided":0},"rope.k_out":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.98829999999999996,"mean_score":0.97950000000000004,"worst_error":0.98829999999999996,"sharp":{"fused":6,"eager":6},"elements":24576,"undecided":0},"rope.grad_q":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99519999999999997,"mean_score":0.98839999999999995,"worst_error":0.99519999999999997,"sharp":{"fused":6,"eager":6},"elements":49152,"undecided":0},"rope.grad_k":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99539999999999995,"mean_score":0.98409999999999997,"worst_error":0.99539999999999995,"sharp":{"fused":6,"eager":6},"elements":24576,"undecided":0},"swiglu.y":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99529999999999996,"mean_score":0.99180000000000001,"worst_error":0.99529999999999996,"sharp":{"fused":6,"eager":6},"elements":135168,"undecided":0},"swiglu.grad_gate":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99209999999999998,"mean_score":0.98929999999999996,"worst_error":0.99209999999999998,"sharp":{"fused":6,"eager":6},"elements":135168,"undecided":0},"swiglu.grad_up":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.995,"mean_score":0.99109999999999998,"worst_error":0.995,"sharp":{"fused":6,"eager":6},"elements":135168,"undecided":0}},"drift":{"value":68.260000000000005,"limit":2.5,"noise":2,"step":0,"parameter":"norm.weight","layers":{"embed_tokens":0.73309999999999997,"layers.0":37.369999999999997,"layers.1":51.850000000000001,"norm":68.260000000000005,"lm_head":0.7198},"undecided":0},"tolerance":{"losses":{"value":0.00045530000000000001,"limit":0.025999999999999999,"signal":0.56899999999999995,"right":[0.0032499999999999999,0.00040539999999999999,0.0032499999999999999],"level":0.001,"noise":22.670000000000002},"log_probabilities":{"value":0.0049849999999999998,"limit":0.051470000000000002,"signal":0.57709999999999995,"right":[0.0064339999999999996,0.0048799999999999998,0.0061760000000000001],"level":0.01,"noise":3.7290000000000001},"weights":{"value":0.0045929999999999999,"limit":0.040079999999999998,"signal":0.36919999999999997,"right":[0.0047559999999999998,0.0039529999999999999,0.0050099999999999997],"level":0.01,"noise":3.585}},"level":0.01,"curves":{"loss":[6.4456658363342285,5.9069023132324219,5.2509541511535645,5.4288201332092285,5.6389613151550293,5.0153002738952637,4.4036068916320801,4.6865386962890625,4.7695918083190918,4.085261344909668,5.399040699005127,4.0171303749084473,4.8736758232116699,2.4665327072143555,4.1077327728271484,4.0243854522705078,4.6460027694702148,4.4245939254760742,4.0315570831298828,4.4597311019897461,3.9869716167449951,4.4145307540893555,4.5314722061157227,4.3626580238342285,4.2877960205078125,4.0180530548095703,4.4502148628234863,4.3843388557434082,3.9982128143310547,3.2723648548126221,3.4351100921630859,3.5929927825927734],"exact":[6.4442486948702165,5.906885006883587,5.2494728173404761,5.4283584306761448,5.6367385113089403,5.0165983281788789,4.3999048930664122,4.6823450745414217,4.7679138571406243,4.0852893211054893,5.3985372822355178,4.0144643544094007,4.8736514872761489,2.4646316098319052,4.1063711210946607,4.0227106435452455,4.6469913400022671,4.423761847989458,4.0312977078661607,4.457863876166174,3.9864269057343478,4.4144018618246923,4.5330420173871957,4.3633924671707796,4.2883117878322077,4.0174768897836586,4.4510214096571534,4.385350757420718,3.9978758950570574,3.271864904334552,3.4348285577311604,3.5946255493954982],"band":[0.2853,0.27129999999999999,0.25419999999999998,0.25890000000000002,0.26429999999999998,0.2482,0.2321,0.23949999999999999,0.2417,0.224,0.2581,0.22209999999999999,0.24440000000000001,0.18179999999999999,0.22450000000000001,0.2223,0.23860000000000001,0.23280000000000001,0.2225,0.2336,0.22140000000000001,0.23250000000000001,0.2356,0.23119999999999999,0.22919999999999999,0.22220000000000001,0.23350000000000001,0.23180000000000001,0.22170000000000001,0.20280000000000001,0.20699999999999999,0.2112]},"failure":{"check":"call","step":0,"layer":"norm","op":"rms_norm","message":"grad_weight is wrong","finding":"rms_norm-9cef9a"}}],"findings":[{"format":1,"name":"rms_norm","kind":"value","tier":"wrong","dtype":"bf16","tensor":"grad_weight","tensors":["grad_weight"],"summary":"x (1, 64), weight, grad_y, eps = 1e-05","case":{"format":1,"op":"rms_norm","dtype":"bf16","sizes":{"rows":1,"width":64},"options":{"eps":1.0000000000000001e-5,"offset":0.0,"autocast":false},"tensors":{"x":{"values":"file"},"weight":{"values":"file"},"grad_y":{"values":"file"}},"gradients":["x","weight"],"seed":0,"generator":1,"file":"values.safetensors"},"evidence":{"tensor":"grad_weight","dtype":"bf16","elements":64,"failing":64,"axes":[{"name":"width","size":64,"first":0,"last":63}],"worst":[{"index":[34],"got":-6.29425048828125e-5,"exact":-0.00012635849118942293,"allowed":5.5199999999999997e-6,"score":11.49,"eager":-0.00012683868408203125},{"index":[37],"got":0.000247955322265625,"exact":0.00049776531149929907,"allowed":2.175e-5,"score":11.49,"eager":0.00049591064453125},{"index":[40],"got":0.00049591064453125,"exact":0.00099490093886007926,"allowed":4.3460000000000001e-5,"score":11.48,"eager":0.0009918212890625},{"index":[28],"got":-0.0002880096435546875,"exact":-0.00057769021965275134,"allowed":2.5239999999999999e-5,"score":11.48,"eager":-0.000576019287109375},{"index":[41],"got":7.1048736572265625e-5,"exact":0.00014248852505916506,"allowed":6.2249999999999997e-6,"score":11.48,"eager":0.00014209747314453125}],"map":[[11.460000000000001,11.449999999999999,11.449999999999999,11.43,11.449999999999999,11.460000000000001,11.43,11.460000000000001,11.43,11.470000000000001,11.44,11.460000000000001,11.44,11.470000000000001,11.470000000000001,11.43,11.42,11.43,11.44,11.42,11.41,11.42,11.44,11.470000000000001,11.470000000000001,11.460000000000001,11.43,11.470000000000001,11.48,11.44,11.460000000000001,11.449999999999999,11.470000000000001,11.42,11.49,11.460000000000001,11.44,11.49,11.42,11.449999999999999,11.48,11.48,11.42,11.449999999999999,11.449999999999999,11.43,11.449999999999999,11.41,11.43,11.470000000000001,11.460000000000001,11.42,11.460000000000001,11.44,11.44,11.42,11.43,11.449999999999999,11.41,11.470000000000001,11.449999999999999,11.42,11.470000000000001,11.43]]},"model":"mini_llama3","variant":"logits","step":0,"layer":"norm","check":"call","id":"rms_norm-9cef9a","folder":".ulpgate/findings/rms_norm-9cef9a","reproduce":"cd .ulpgate/findings/rms_norm-9cef9a && cc repro.c -o repro -lm && ./repro","target":"/home/user/planted.so","environment":{"ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2","target":"planted","target_version":null,"device":"AMD EPYC","oracles":"cpu"}}],"environment":{"ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2","target":"planted","target_version":null,"device":"AMD EPYC","oracles":"cpu"},"judged_by":"cpu","seed":0,"interrupted":false,"seconds":10.08,"exit_status":1,"run":{"branch":"(unknown)","started":"2027-01-01T02:56:55Z"}}
3	1	1	524c56d46ecab707c0f84a4d9435edd2	0	2026-12-31 23:56:57+00	2027-01-01 02:56:55.389679+00	{"command":"fuzz","seconds":10.5,"exit_status":1,"interrupted":false,"rule":3,"environment":{"target":"mine","target_version":null,"device":"AMD EPYC","oracles":"cpu","python":"3.11.2","torch":"2.16.0+cu132","transformers":"5.27.1","interpreter":"no","torch.float32_matmul_precision":"highest","torch.backends.cuda.matmul.allow_tf32":"False","torch.backends.cudnn.allow_tf32":"True","torch.backends.cuda.matmul.fp32_precision":"none","torch.backends.mkldnn.matmul.fp32_precision":"none","torch.backends.cudnn.conv.fp32_precision":"tf32","torch.backends.cudnn.rnn.fp32_precision":"tf32","torch.backends.mkldnn.conv.fp32_precision":"none","torch.backends.mkldnn.rnn.fp32_precision":"none","torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction":"True","torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction":"True","torch.backends.cuda.matmul.allow_fp16_accumulation":"False","torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp":"False","ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2"},"started":"2026-12-31T23:56:57Z"}	{"format": 1, "command": "fuzz", "rule": 3, "results": [{"kind": "op", "name": "geglu", "dtype": "fp32", "status": "judged", "tier": "wrong", "cases": 26, "failed": 26, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": null, "cases": 0, "evidence": 0, "worst_score": null, "mean_score": null}, "grad_gate": {"tier": null, "cases": 0, "evidence": 0, "worst_score": null, "mean_score": null}, "grad_up": {"tier": null, "cases": 0, "evidence": 0, "worst_score": null, "mean_score": null}}}, {"kind": "op", "name": "geglu", "dtype": "bf16", "status": "skipped", "tier": null, "reason": "the target does not offer this dtype", "cases": 0, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {}}, {"kind": "op", "name": "geglu", "dtype": "fp16", "status": "skipped", "tier": null, "reason": "the target does not offer this dtype", "cases": 0, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {}}, {"kind": "op", "name": "swiglu", "dtype": "fp32", "status": "judged", "tier": "wrong", "cases": 26, "failed": 26, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": null, "cases": 0, "evidence": 0, "worst_score": null, "mean_score": null}, "grad_gate": {"tier": null, "cases": 0, "evidence": 0, "worst_score": null, "mean_score": null}, "grad_up": {"tier": null, "cases": 0, "evidence": 0, "worst_score": null, "mean_score": null}}}, {"kind": "op", "name": "swiglu", "dtype": "bf16", "status": "skipped", "tier": null, "reason": "the target does not offer this dtype", "cases": 0, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {}}, {"kind": "op", "name": "swiglu", "dtype": "fp16", "status": "skipped", "tier": null, "reason": "the target does not offer this dtype", "cases": 0, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {}}, {"kind": "op", "name": "running_sum", "dtype": "fp32", "status": "judged", "tier": "wrong", "cases": 8, "failed": 4, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": "wrong", "cases": 8, "evidence": 8, "worst_score": null, "mean_score": null, "worst_error": 7296000, "sharp": {"fused": 8, "eager": 8}, "elements": 257784, "undecided": 0}}}, {"kind": "op", "name": "running_sum", "dtype": "bf16", "status": "skipped", "tier": null, "reason": "only the examples' dtypes are tried, and those that dtypes= adds", "cases": 0, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {}}, {"kind": "op", "name": "running_sum", "dtype": "fp16", "status": "skipped", "tier": null, "reason": "only the examples' dtypes are tried, and those that dtypes= adds", "cases": 0, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {}}], "findings": [{"format": 1, "name": "swiglu", "kind": "exception", "tier": "wrong", "dtype": "fp32", "tensor": null, "tensors": [], "message": "ImportError: no module named fast_gates\\n  /home/user/mine.py:14 in gated: raise ImportError(\\"no module named fast_gates\\")", "summary": "gate (1, 1) = 1, up = 0", "case": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "options": {}, "tensors": {"gate": {"values": "constant", "mean": 1}, "up": {"values": "constant", "mean": 0}}, "gradients": [], "seed": 1275871243, "generator": 1}, "changes": [{"change": "width 2", "passes": false}, {"change": "width 4", "passes": false}, {"change": "width 8", "passes": false}, {"change": "width 32", "passes": false}, {"change": "width 128", "passes": false}, {"change": "width 512", "passes": false}, {"change": "rows 2", "passes": false}, {"change": "rows 4", "passes": false}, {"change": "rows 8", "passes": false}, {"change": "rows 32", "passes": false}, {"change": "every gradient", "passes": false}], "flaky": false, "environment": {"target": "mine", "target_version": null, "device": "AMD EPYC", "oracles": "cpu", "python": "3.11.2", "torch": "2.16.0+cu132", "transformers": "5.27.1", "interpreter": "no", "torch.float32_matmul_precision": "highest", "torch.backends.cuda.matmul.allow_tf32": "False", "torch.backends.cudnn.allow_tf32": "True", "torch.backends.cuda.matmul.fp32_precision": "none", "torch.backends.mkldnn.matmul.fp32_precision": "none", "torch.backends.cudnn.conv.fp32_precision": "tf32", "torch.backends.cudnn.rnn.fp32_precision": "tf32", "torch.backends.mkldnn.conv.fp32_precision": "none", "torch.backends.mkldnn.rnn.fp32_precision": "none", "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_accumulation": "False", "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp": "False"}, "fails_when": "always", "predicate": {}, "shrunk": true, "id": "swiglu-7f1f", "folder": ".ulpgate/findings/swiglu-7f1f", "target": "/home/user/mine.py", "reproduce": "/opt/python/bin/python .ulpgate/findings/swiglu-7f1f/repro.py", "tested": {"inside": 36, "failed_inside": 36, "outside": 0, "passed_outside": 0}, "cases": 52, "also": [{"format": 1, "name": "geglu", "kind": "exception", "tier": "wrong", "dtype": "fp32", "tensor": null, "tensors": [], "message": "ImportError: no module named fast_gates\\n  /home/user/mine.py:14 in gated: raise ImportError(\\"no module named fast_gates\\")", "summary": "gate (1, 1) = 1, up = 0, approximate = tanh", "case": {"format": 1, "op": "geglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "options": {"approximate": "tanh"}, "tensors": {"gate": {"values": "constant", "mean": 1}, "up": {"values": "constant", "mean": 0}}, "gradients": [], "seed": 2076785187, "generator": 1}, "changes": [{"change": "width 2", "passes": false}, {"change": "width 4", "passes": false}, {"change": "width 8", "passes": false}, {"change": "width 32", "passes": false}, {"change": "width 128", "passes": false}, {"change": "width 512", "passes": false}, {"change": "rows 2", "passes": false}, {"change": "rows 4", "passes": false}, {"change": "rows 8", "passes": false}, {"change": "rows 32", "passes": false}, {"change": "every gradient", "passes": false}], "flaky": false, "environment": {"target": "mine", "target_version": null, "device": "AMD EPYC", "oracles": "cpu", "python": "3.11.2", "torch": "2.16.0+cu132", "transformers": "5.27.1", "interpreter": "no", "torch.float32_matmul_precision": "highest", "torch.backends.cuda.matmul.allow_tf32": "False", "torch.backends.cudnn.allow_tf32": "True", "torch.backends.cuda.matmul.fp32_precision": "none", "torch.backends.mkldnn.matmul.fp32_precision": "none", "torch.backends.cudnn.conv.fp32_precision": "tf32", "torch.backends.cudnn.rnn.fp32_precision": "tf32", "torch.backends.mkldnn.conv.fp32_precision": "none", "torch.backends.mkldnn.rnn.fp32_precision": "none", "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_accumulation": "False", "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp": "False"}, "fails_when": "always", "predicate": {}, "shrunk": true, "id": "geglu-e636", "folder": ".ulpgate/findings/geglu-e636", "target": "/home/user/mine.py", "reproduce": "/opt/python/bin/python .ulpgate/findings/geglu-e636/repro.py", "tested": {"inside": 36, "failed_inside": 36, "outside": 0, "passed_outside": 0}, "cases": 26}], "ops": ["swiglu", "geglu"]}, {"format": 1, "name": "running_sum", "kind": "value", "tier": "wrong", "dtype": "fp32", "tensor": "y", "tensors": ["y"], "summary": "x (1, 9) = 1", "case": {"format": 1, "op": "running_sum", "dtype": "fp32", "sizes": {"x_0": 1, "x_1": 9}, "options": {}, "tensors": {"x": {"values": "constant", "mean": 1}}, "gradients": [], "seed": 641653269, "generator": 1, "definition": {"format": 2, "name": "running_sum", "options": {}, "outline": {"dims": [{"name": "x_0", "kind": "batch", "usual": 2}, {"name": "x_1", "kind": "feature", "usual": 8}], "inputs": [{"name": "x", "shape": ["x_0", "x_1"], "gradient": false, "optional": false, "storage": "activation", "scale": 0.25, "mean": 1.0, "domain": "positive"}], "outputs": [{"name": "y", "rank": 2, "storage": "activation", "gradient": true}], "examples": [{"dtype": "fp32", "sizes": {"x_1": 8, "x_0": 2}, "choices": {}}], "costs": [{"powers": {}, "nanoseconds": 2300000.0, "bytes": 0.0}, {"powers": {"x_1": 1, "x_0": 1}, "nanoseconds": 48.0, "bytes": 32.0}], "repeatable": {"dim": "x_0", "outputs": [{"powers": {"x_1": 1, "x_0": 1}, "elements": 1.0}]}}, "reference": "28850135b3877a21", "inferred": "shapes={\\"x\\": \\"x_0 x_1\\"},\\ndomains={\\"x\\": \\"positive\\"},\\ndims={\\"x_0\\": \\"batch\\", \\"x_1\\": \\"feature\\"},"}}, "evidence": {"tensor": "y", "dtype": "fp32", "elements": 9, "failing": 9, "axes": [{"name": "axis 0", "size": 1, "first": 0, "last": 0}, {"name": "axis 1", "size": 9, "first": 0, "last": 8}], "worst": [{"index": [0, 7], "got": 16, "exact": 8, "allowed": 1.218e-05, "score": 656900, "eager": 8}, {"index": [0, 8], "got": 18, "exact": 9, "allowed": 1.37e-05, "score": 656900, "eager": 9}, {"index": [0, 4], "got": 10, "exact": 5, "allowed": 7.708e-06, "score": 648700, "eager": 5}, {"index": [0, 6], "got": 14, "exact": 7, "allowed": 1.236e-05, "score": 566400, "eager": 7}, {"index": [0, 5], "got": 12, "exact": 6, "allowed": 1.08e-05, "score": 555700, "eager": 6}], "map": [[133900, 265600, 395300, 523000, 648700, 555700, 566400, 656900, 656900]]}, "changes": [{"change": "x_1 8", "passes": true}, {"change": "x_1 16", "passes": false}, {"change": "x_1 64", "passes": false}, {"change": "x_1 256", "passes": false}, {"change": "x_1 1024", "passes": false}, {"change": "x_0 2", "passes": false}, {"change": "x_0 4", "passes": false}, {"change": "x_0 8", "passes": false}, {"change": "x_0 32", "passes": false}], "flaky": false, "environment": {"target": "mine", "target_version": null, "device": "AMD EPYC", "oracles": "cpu", "python": "3.11.2", "torch": "2.16.0+cu132", "transformers": "5.27.1", "interpreter": "no", "torch.float32_matmul_precision": "highest", "torch.backends.cuda.matmul.allow_tf32": "False", "torch.backends.cudnn.allow_tf32": "True", "torch.backends.cuda.matmul.fp32_precision": "none", "torch.backends.mkldnn.matmul.fp32_precision": "none", "torch.backends.cudnn.conv.fp32_precision": "tf32", "torch.backends.cudnn.rnn.fp32_precision": "tf32", "torch.backends.mkldnn.conv.fp32_precision": "none", "torch.backends.mkldnn.rnn.fp32_precision": "none", "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_accumulation": "False", "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp": "False"}, "fails_when": "x_1 is at least 9", "predicate": {"sizes": {"x_1": {"least": 9}}}, "shrunk": true, "on_example": false, "id": "running_sum-d62e", "folder": ".ulpgate/findings/running_sum-d62e", "target": "/home/user/mine.py", "reproduce": "/opt/python/bin/python .ulpgate/findings/running_sum-d62e/repro.py", "tested": {"inside": 10, "failed_inside": 10, "outside": 10, "passed_outside": 10}, "cases": 4}], "environment": {"target": "mine", "target_version": null, "device": "AMD EPYC", "oracles": "cpu", "python": "3.11.2", "torch": "2.16.0+cu132", "transformers": "5.27.1", "interpreter": "no", "torch.float32_matmul_precision": "highest", "torch.backends.cuda.matmul.allow_tf32": "False", "torch.backends.cudnn.allow_tf32": "True", "torch.backends.cuda.matmul.fp32_precision": "none", "torch.backends.mkldnn.matmul.fp32_precision": "none", "torch.backends.cudnn.conv.fp32_precision": "tf32", "torch.backends.cudnn.rnn.fp32_precision": "tf32", "torch.backends.mkldnn.conv.fp32_precision": "none", "torch.backends.mkldnn.rnn.fp32_precision": "none", "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction": "True", "torch.backends.cuda.matmul.allow_fp16_accumulation": "False", "torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp": "False", "ulpgate": "0.2.0", "processor": "AMD EPYC", "vectors": "avx2"}, "seed": 1, "interrupted": false, "seconds": 10.5, "stalls": 0, "corpus": {"folder": ".ulpgate/corpus/mine", "seeds": 27, "loaded": 0, "kept": 59, "features": 282, "edges": 0}, "workers": 1, "exit_status": 1, "run": {"id": "6b6798cd832ad542", "started": "2026-12-31T23:56:57Z", "commit": "45df8a3a52da11869d89285832554870cc1ab4f6", "subject": "Accept the results", "commit_time": "2026-12-31T23:56:56Z", "parents": ["a6c65233f7d4c8a037f0b3fc844c679779f43214"], "depth": 2, "ancestors": ["a6c65233f7d4c8a037f0b3fc844c679779f43214"], "branch": "main", "default_branch": "main", "pull_request": null, "dirty": false, "sources": ["6353f51af07048010b2ba5847c8a7d9f"]}}
4	1	1	eb5ed5f62d6c0574ecda917a56d50074	0	2026-12-31 23:56:57+00	2027-01-01 02:56:55.40842+00	{"command":"verify","seconds":26.75,"exit_status":1,"interrupted":false,"rule":3,"environment":{"ulpgate":"0.2.0","processor":"AMD EPYC","vectors":"avx2","python":"3.11.2","torch":"2.16.0+cu132","triton":"3.9.0","device":"cpu"},"problem":"problem","problem_path":"problem.py","seed":"1","started":"2026-12-31T23:56:57Z"}	{"format": 1, "command": "verify", "rule": 3, "results": [{"kind": "solution", "name": "solution", "path": "solution.py", "dtype": "fp32", "status": "judged", "passed": false, "tier": "wrong", "tier_on_example": "fused", "tier_on_values": "wrong", "tier_on_sizes": null, "reference_tier": "fused", "cases": 4, "failed": 1, "declined": 0, "undecided": 0, "pieces": 1, "kernels": [], "outputs": {"output": {"evidence": 4, "evidence_on_example": 3, "zero_on_example": 0}}, "seconds": 0.692}], "findings": [{"name": "solution", "path": "solution.py", "kind": "value", "tier": "wrong", "on_example": false, "on": "values", "case": {"example": 0, "draw": 4, "values": "large", "trained": false, "sizes": {}}, "arguments": "x (8, 64) fp32", "message": "output[0, 5]    got nan   exact 1   allowed \\u00b10.00013\\nover budget     95 of 512 elements"}], "environment": {"ulpgate": "0.2.0", "processor": "AMD EPYC", "vectors": "avx2", "python": "3.11.2", "torch": "2.16.0+cu132", "triton": "3.9.0", "device": "cpu"}, "problem": "problem", "seed": 1, "interrupted": false, "seconds": 26.75, "problem_path": "problem.py", "exit_status": 1, "run": {"id": "6b6798cd832ad542", "started": "2026-12-31T23:56:57Z", "commit": "45df8a3a52da11869d89285832554870cc1ab4f6", "subject": "Accept the results", "commit_time": "2026-12-31T23:56:56Z", "parents": ["a6c65233f7d4c8a037f0b3fc844c679779f43214"], "depth": 2, "ancestors": ["a6c65233f7d4c8a037f0b3fc844c679779f43214"], "branch": "main", "default_branch": "main", "pull_request": null, "dirty": false, "sources": ["6353f51af07048010b2ba5847c8a7d9f"]}}
\.
COPY ulpgate.results ("position", started, run_id, series_id, cases, report_id, ordinal, environment_id, state, basis, covers, score, worst_score, drift, drift_limit, level, losses, log_probabilities, weights, noise, notes, error, pinned, inputs, kernels, blocks, accepted, own) FROM stdin;
2305843013508661248	2026-12-31 23:56:57+00	1	1	113	1	1	1	wrong	665596491	t	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"accepted":{"tier":"wrong","reason":"The tail is fixed in the next release","owner":"maintainer"}}	2.076e+19	wrong	\N	\N	f	t	\N
2305843013508661248	2026-12-31 23:56:57+00	1	2	116	1	2	1	fused	1788201904	t	0.0286942	0.05259	\N	\N	\N	\N	\N	\N	\N	{"accepted":{"tier":"fused"}}	0.05259	fused	\N	\N	f	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	3	0	1	3	1	skipped	946661431	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"linear_cross_entropy cannot be fused: the target has no such op"}	\N	skipped	0 small	\N	f	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	4	24	1	4	1	fused	539787841	t	0.0250094	0.05171	0.9993	16	1e-05	7.341e-08	4.703e-07	1.118e-06	5.657	{"accepted":{"tier":"fused"}}	0.05171	fused	0 small	{rms_norm,swiglu}	f	\N	\N
\N	2027-01-01 02:56:55+00	2	5	34	2	1	2	wrong	946661431	t	\N	\N	68.26	2.5	0.01	0.0004553	0.004985	0.004593	3.729	\N	128.4	wrong	0 small	{cross_entropy,fused_add_rms_norm,rms_norm,rope,swiglu}	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	6	26	3	1	3	wrong	665596491	t	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	7	0	3	2	3	skipped	665596491	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"the target does not offer this dtype"}	\N	\N	\N	\N	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	8	0	3	3	3	skipped	665596491	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"the target does not offer this dtype"}	\N	\N	\N	\N	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	9	26	3	4	3	wrong	665596491	t	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	10	0	3	5	3	skipped	665596491	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"the target does not offer this dtype"}	\N	\N	\N	\N	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	11	0	3	6	3	skipped	665596491	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"the target does not offer this dtype"}	\N	\N	\N	\N	\N	\N	\N
2305843013508661248	2026-12-31 23:56:57+00	1	12	8	3	7	3	wrong	665596491	t	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	7.296e+06	\N	\N	\N	\N	\N	t
2305843013508661248	2026-12-31 23:56:57+00	1	13	0	3	8	3	skipped	665596491	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"only the examples' dtypes are tried, and those that dtypes= adds"}	\N	\N	\N	\N	\N	\N	t
2305843013508661248	2026-12-31 23:56:57+00	1	14	0	3	9	3	skipped	665596491	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"only the examples' dtypes are tried, and those that dtypes= adds"}	\N	\N	\N	\N	\N	\N	t
2305843013508661248	2026-12-31 23:56:57+00	1	15	4	4	1	4	wrong	665596491	t	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	wrong	1	\N	\N	\N	\N
\.
COPY ulpgate.runs (id, project_id, slug, commit, "position", started, committed, subject, branch, pull_request, dirty, repository, url, runners, counts, verdict, awaited, blocked_by) FROM stdin;
2	1	e2c1dde5106a	\N	\N	2027-01-01 02:56:55+00	\N	\N	(unknown)	\N	f	\N	\N	{local}	{ "wrong" : 1 }	\N	{}	{}
1	1	288996196472	45df8a3a52da11869d89285832554870cc1ab4f6	2305843013508661248	2026-12-31 23:56:57+00	2026-12-31 23:56:56+00	Accept the results	main	\N	f	\N	\N	{local}	{ "skipped" : 7, "fused" : 2, "wrong" : 5 }	passed	{}	{}
\.
COPY ulpgate.series (id, project_id, slug, target, runner, kind, name, variant, dtype, latest_run_id, trend_runs, trend_states, trend_figures, retired_run_id, retired_notes) FROM stdin;
1	1	159f38ce4529	kernels	local	op	rms_norm		fp32	1	{1}	["wrong"]	[null]	\N	\N
2	1	b3260a217320	kernels	local	op	swiglu		fp32	1	{1}	["fused"]	[0.0286942]	\N	\N
3	1	60b617d2a730	kernels	local	model	mini_llama3	fused_loss	fp32	1	{1}	["skipped"]	[null]	\N	\N
4	1	8568314035a1	kernels	local	model	mini_llama3	logits	fp32	1	{1}	["fused"]	[0.9993]	\N	\N
5	1	265515b858e9	planted	local	model	mini_llama3	logits	bf16	\N	\N	\N	\N	\N	\N
6	1	41e4b93e1852	mine	local	op	geglu		fp32	1	{1}	["wrong"]	[null]	\N	\N
7	1	55f6cb5a7a6c	mine	local	op	geglu		bf16	1	{1}	["skipped"]	[null]	\N	\N
8	1	e775bf89afd8	mine	local	op	geglu		fp16	1	{1}	["skipped"]	[null]	\N	\N
9	1	57df2ec74522	mine	local	op	swiglu		fp32	1	{1}	["wrong"]	[null]	\N	\N
10	1	c10c42cffd89	mine	local	op	swiglu		bf16	1	{1}	["skipped"]	[null]	\N	\N
11	1	472f88ad8232	mine	local	op	swiglu		fp16	1	{1}	["skipped"]	[null]	\N	\N
12	1	36e7f6847be4	mine	local	op	running_sum		fp32	1	{1}	["wrong"]	[null]	\N	\N
13	1	f2c88fa3f581	mine	local	op	running_sum		bf16	1	{1}	["skipped"]	[null]	\N	\N
14	1	eac35fcb54fa	mine	local	op	running_sum		fp16	1	{1}	["skipped"]	[null]	\N	\N
15	1	d7986df1cce5	problem	local	solution	solution		fp32	1	{1}	["wrong"]	[null]	\N	\N
\.
COPY ulpgate.sightings (finding_id, run_id, "position", started, series_id, report_id, ordinal, tier, brief, culprit, trained, case_key, in_base, base_commit, ruling, also) FROM stdin;
1	1	2305843013508661248	2026-12-31 23:56:57+00	1	1	1	wrong	{"name":"rms_norm","kind":"value","tier":"wrong","dtype":"fp32","tensor":"y","summary":"x (1, 1) = 1, weight = 1, eps = 1e-06","fails_when":"width is not a multiple of 4","known":{"id":"rms_norm-63ab","reason":"The tail is fixed in the next release","owner":"maintainer"},"target":"kernels","runner":"local","label":"rms_norm-63ab"}	rms_norm	f	b27b30884638352ded1f1a850b6ad39d	\N	\N	known	\N
2	2	\N	2027-01-01 02:56:55+00	5	2	1	wrong	{"name":"rms_norm","kind":"value","tier":"wrong","dtype":"bf16","tensor":"grad_weight","model":"mini_llama3","variant":"logits","summary":"x (1, 64), weight, grad_y, eps = 1e-05","step":0,"layer":"norm","check":"call","explained":true,"target":"planted","runner":"local","label":"rms_norm-9cef9a"}	rms_norm	t	161b53cd9db3e2d05ae1cfc01e9ba0f8	\N	\N	\N	\N
3	1	2305843013508661248	2026-12-31 23:56:57+00	9	3	1	wrong	{"name":"swiglu","kind":"exception","tier":"wrong","dtype":"fp32","tensor":null,"summary":"gate (1, 1) = 1, up = 0","fails_when":"always","flaky":false,"target":"mine","runner":"local","label":"swiglu-7f1f"}	swiglu	f	c621fbf5cbade271eca49fb091fa02ca	\N	\N	\N	\N
4	1	2305843013508661248	2026-12-31 23:56:57+00	6	3	1	wrong	{"name":"geglu","kind":"exception","tier":"wrong","dtype":"fp32","tensor":null,"summary":"gate (1, 1) = 1, up = 0, approximate = tanh","fails_when":"always","flaky":false,"target":"mine","runner":"local","label":"geglu-e636"}	swiglu	f	4c588e4259dbd926caf9ed971730250b	\N	\N	\N	1
5	1	2305843013508661248	2026-12-31 23:56:57+00	12	3	2	wrong	{"name":"running_sum","kind":"value","tier":"wrong","dtype":"fp32","tensor":"y","summary":"x (1, 9) = 1","fails_when":"x_1 is at least 9","flaky":false,"explained":true,"target":"mine","runner":"local","label":"running_sum-d62e"}	running_sum	f	422bfed47c0169037f3074cdbba17ec0	\N	\N	\N	\N
6	1	2305843013508661248	2026-12-31 23:56:57+00	15	4	1	wrong	{"name":"solution","kind":"value","tier":"wrong","on":"values","arguments":"x (8, 64) fp32","target":"problem","runner":"local"}	solution	t	\N	\N	\N	\N	\N
\.
COPY ulpgate.tokens (id, project_id, hash, writes, label, created, last_post, revoked) FROM stdin;
1	1	a2cbf9ed85600de8a4eeb291ab606686	t		2027-01-01 02:56:55.308161+00	2027-01-01 02:56:55.40842+00	\N
\.
COPY ulpgate.unread_reports (id) FROM stdin;
\.
COPY ulpgate.verdicts (project_id, run_id, runner, shard, shards, "position", started, report_id, verdict) FROM stdin;
1	1	local	0	1	2305843013508661248	2026-12-31 23:56:57+00	1	passed
\.
SELECT pg_catalog.setval('ulpgate.environments_id_seq', 4, true);
SELECT pg_catalog.setval('ulpgate.findings_id_seq', 6, true);
SELECT pg_catalog.setval('ulpgate.projects_id_seq', 1, true);
SELECT pg_catalog.setval('ulpgate.reports_id_seq', 4, true);
SELECT pg_catalog.setval('ulpgate.runs_id_seq', 4, true);
SELECT pg_catalog.setval('ulpgate.series_id_seq', 15, true);
SELECT pg_catalog.setval('ulpgate.tokens_id_seq', 1, true);
ALTER TABLE ONLY ulpgate.cases
    ADD CONSTRAINT cases_pkey PRIMARY KEY (project_id, key);
ALTER TABLE ONLY ulpgate.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (run_id, series_id);
ALTER TABLE ONLY ulpgate.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (project_id, place);
ALTER TABLE ONLY ulpgate.environments
    ADD CONSTRAINT environments_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.environments
    ADD CONSTRAINT environments_project_id_digest_key UNIQUE (project_id, digest);
ALTER TABLE ONLY ulpgate.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.findings
    ADD CONSTRAINT findings_project_id_slug_key UNIQUE (project_id, slug);
ALTER TABLE ONLY ulpgate.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY ulpgate.parents
    ADD CONSTRAINT parents_pkey PRIMARY KEY (project_id, child, parent);
ALTER TABLE ONLY ulpgate.projects
    ADD CONSTRAINT projects_name_key UNIQUE (name);
ALTER TABLE ONLY ulpgate.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.rechecks
    ADD CONSTRAINT rechecks_pkey PRIMARY KEY (run_id, series_id, case_key);
ALTER TABLE ONLY ulpgate.reports
    ADD CONSTRAINT reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.reports
    ADD CONSTRAINT reports_project_id_digest_key UNIQUE (project_id, digest);
ALTER TABLE ONLY ulpgate.results
    ADD CONSTRAINT results_pkey PRIMARY KEY (run_id, series_id);
ALTER TABLE ONLY ulpgate.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.runs
    ADD CONSTRAINT runs_project_id_slug_key UNIQUE (project_id, slug);
ALTER TABLE ONLY ulpgate.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.series
    ADD CONSTRAINT series_project_id_slug_key UNIQUE (project_id, slug);
ALTER TABLE ONLY ulpgate.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (run_id, finding_id);
ALTER TABLE ONLY ulpgate.tokens
    ADD CONSTRAINT tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY ulpgate.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.unread_reports
    ADD CONSTRAINT unread_reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY ulpgate.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (run_id, runner, shard);
CREATE INDEX changes_project_id_position_started_run_id_idx ON ulpgate.changes USING btree (project_id, "position", started, run_id);
CREATE INDEX changes_series_id_position_started_run_id_idx ON ulpgate.changes USING btree (series_id, "position", started, run_id);
CREATE INDEX rechecks_series_id_case_key_position_started_run_id_idx ON ulpgate.rechecks USING btree (series_id, case_key, "position", started, run_id);
CREATE INDEX rechecks_series_id_case_key_position_started_run_id_idx1 ON ulpgate.rechecks USING btree (series_id, case_key, "position", started, run_id) WHERE (worst >= 'lossy'::ulpgate.state);
CREATE INDEX reports_run_id_idx ON ulpgate.reports USING btree (run_id);
CREATE INDEX results_series_id_position_started_run_id_idx ON ulpgate.results USING btree (series_id, "position", started, run_id) WHERE ("position" IS NOT NULL);
CREATE INDEX runs_project_id_place_idx ON ulpgate.runs USING btree (project_id, place);
CREATE INDEX runs_project_id_position_started_id_idx ON ulpgate.runs USING btree (project_id, "position", started, id) WHERE ("position" IS NOT NULL);
CREATE INDEX runs_project_id_pull_request_started_idx ON ulpgate.runs USING btree (project_id, pull_request, started) WHERE (pull_request IS NOT NULL);
CREATE INDEX runs_project_id_started_id_idx ON ulpgate.runs USING btree (project_id, started, id) WHERE ("position" IS NULL);
CREATE INDEX series_project_id_idx ON ulpgate.series USING btree (project_id) WHERE (retired_run_id IS NOT NULL);
CREATE INDEX sightings_finding_id_position_started_run_id_idx ON ulpgate.sightings USING btree (finding_id, "position", started, run_id);
CREATE INDEX sightings_finding_id_position_started_run_id_idx1 ON ulpgate.sightings USING btree (finding_id, "position", started, run_id) WHERE (NOT in_base);
CREATE INDEX sightings_run_id_culprit_idx ON ulpgate.sightings USING btree (run_id, culprit) WHERE (NOT trained);
CREATE INDEX sightings_run_id_series_id_idx ON ulpgate.sightings USING btree (run_id, series_id);
CREATE INDEX verdicts_project_id_runner_position_started_run_id_idx ON ulpgate.verdicts USING btree (project_id, runner, "position", started, run_id) WHERE ("position" IS NOT NULL);
ALTER TABLE ONLY ulpgate.cases
    ADD CONSTRAINT cases_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.commits
    ADD CONSTRAINT commits_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.environments
    ADD CONSTRAINT environments_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.findings
    ADD CONSTRAINT findings_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.parents
    ADD CONSTRAINT parents_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.rechecks
    ADD CONSTRAINT rechecks_run_id_fkey FOREIGN KEY (run_id) REFERENCES ulpgate.runs(id);
ALTER TABLE ONLY ulpgate.rechecks
    ADD CONSTRAINT rechecks_series_id_fkey FOREIGN KEY (series_id) REFERENCES ulpgate.series(id);
ALTER TABLE ONLY ulpgate.reports
    ADD CONSTRAINT reports_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.reports
    ADD CONSTRAINT reports_run_id_fkey FOREIGN KEY (run_id) REFERENCES ulpgate.runs(id);
ALTER TABLE ONLY ulpgate.runs
    ADD CONSTRAINT runs_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.series
    ADD CONSTRAINT series_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.sightings
    ADD CONSTRAINT sightings_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES ulpgate.findings(id);
ALTER TABLE ONLY ulpgate.sightings
    ADD CONSTRAINT sightings_report_id_fkey FOREIGN KEY (report_id) REFERENCES ulpgate.reports(id);
ALTER TABLE ONLY ulpgate.sightings
    ADD CONSTRAINT sightings_run_id_fkey FOREIGN KEY (run_id) REFERENCES ulpgate.runs(id);
ALTER TABLE ONLY ulpgate.sightings
    ADD CONSTRAINT sightings_series_id_fkey FOREIGN KEY (series_id) REFERENCES ulpgate.series(id);
ALTER TABLE ONLY ulpgate.tokens
    ADD CONSTRAINT tokens_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.unread_reports
    ADD CONSTRAINT unread_reports_id_fkey FOREIGN KEY (id) REFERENCES ulpgate.reports(id) ON DELETE CASCADE;
ALTER TABLE ONLY ulpgate.verdicts
    ADD CONSTRAINT verdicts_report_id_fkey FOREIGN KEY (report_id) REFERENCES ulpgate.reports(id);
ALTER TABLE ONLY ulpgate.verdicts
    ADD CONSTRAINT verdicts_run_id_fkey FOREIGN KEY (run_id) REFERENCES ulpgate.runs(id);
