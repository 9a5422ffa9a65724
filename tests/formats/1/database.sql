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
CREATE TYPE ulpgate.state AS ENUM (
    'skipped',
    'undecided',
    'fused',
    'eager',
    'error',
    'lossy',
    'wrong'
);
SET default_tablespace = '';
SET default_table_access_method = heap;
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
    notes json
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
    counts json DEFAULT '{}'::json NOT NULL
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
CREATE FUNCTION ulpgate.differences(before_id integer, after_id integer, same_commit boolean) RETURNS json
    LANGUAGE sql STABLE
    RETURN (SELECT json_agg(json_build_object('key', key, 'before', b.value, 'after', a.value) ORDER BY key) AS json_agg FROM (jsonb_each((SELECT environments.dependencies FROM ulpgate.environments WHERE (environments.id = differences.before_id))) b(key, value) FULL JOIN jsonb_each((SELECT environments.dependencies FROM ulpgate.environments WHERE (environments.id = differences.after_id))) a(key, value) USING (key)) WHERE ((a.value IS DISTINCT FROM b.value) AND (differences.same_commit OR ((key <> 'target_version'::text) AND ((a.value <> b.value) OR (SELECT bool_and((environments.facts ? 'device'::text)) AS bool_and FROM ulpgate.environments WHERE (environments.id = ANY (ARRAY[differences.before_id, differences.after_id]))))))));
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
CREATE FUNCTION ulpgate.change_document(c ulpgate.changes) RETURNS json
    LANGUAGE sql STABLE
    RETURN (SELECT json_build_object('series', s.brief, 'run', run.slug, 'previous_run', previous.slug, 'previous_commit', previous.commit, 'what', (change_document.c).what, 'worse', (change_document.c).worse, 'confirmed', (change_document.c).confirmed, 'before', (change_document.c).before, 'after', (change_document.c).after, 'accepted', (a.notes -> 'accepted'::text), 'differences', COALESCE(d.list, '[]'::json), 'processor', (SELECT json_build_object('before', (was.facts -> 'processor'::text), 'after', (now.facts -> 'processor'::text)) AS json_build_object FROM ulpgate.environments was, ulpgate.environments now WHERE ((a.environment_id <> b.environment_id) AND (was.id = b.environment_id) AND (now.id = a.environment_id) AND ((was.facts -> 'processor'::text) <> (now.facts -> 'processor'::text)))), 'cause', CASE WHEN ((d.list IS NULL) AND same.code) THEN 'rerun'::text WHEN (d.list IS NULL) THEN 'code'::text WHEN same.code THEN 'dependency'::text ELSE 'both'::text END) AS json_build_object FROM ulpgate.series_briefs s, ulpgate.runs run, ulpgate.runs previous, ulpgate.results a, ulpgate.results b, LATERAL (SELECT ((run.place = previous.place) AND (NOT run.dirty) AND (NOT previous.dirty)) AS "?column?") same(code), LATERAL (SELECT CASE WHEN (a.environment_id <> b.environment_id) THEN ulpgate.differences(b.environment_id, a.environment_id, same.code) ELSE NULL::json END AS "case" OFFSET 0) d(list) WHERE ((s.id = (change_document.c).series_id) AND (run.id = (change_document.c).run_id) AND (previous.id = (change_document.c).previous_run_id) AND ((a.run_id = (change_document.c).run_id) AND (a.series_id = (change_document.c).series_id)) AND ((b.run_id = (change_document.c).previous_run_id) AND (b.series_id = (change_document.c).series_id))));
CREATE VIEW ulpgate.run_briefs AS
 SELECT r.id,
    r.project_id,
    r.slug,
    r.commit,
    r.place,
    r."position",
    r.started,
    r.committed,
    r.subject,
    r.branch,
    r.pull_request,
    r.dirty,
    r.repository,
    r.url,
    r.runners,
    r.counts,
    json_build_object('id', r.slug, 'commit', r.commit, 'subject', r.subject, 'commit_time', r.committed, 'started', r.started, 'branch', r.branch, 'pull_request', r.pull_request, 'main', (r."position" IS NOT NULL), 'dirty', r.dirty, 'repository', r.repository, 'url', r.url, 'runners', r.runners, 'counts', r.counts) AS brief
   FROM ulpgate.runs r;
CREATE FUNCTION ulpgate.change_feed(project integer, most integer, skipped integer, most_each integer) RETURNS json
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(json_agg(json_build_object('run', (SELECT run_briefs.brief FROM ulpgate.run_briefs WHERE (run_briefs.id = g.run_id)), 'total', (SELECT count(*) AS count FROM ulpgate.changes WHERE (changes.run_id = g.run_id)), 'changes', (SELECT json_agg(ulpgate.change_document(listed.c)) AS json_agg FROM (SELECT c.*::ulpgate.changes AS c FROM ulpgate.changes c WHERE (c.run_id = g.run_id) ORDER BY c.worse DESC, (c.what <> 'tier'::text), (SELECT ROW(series.kind, series.name, series.dtype, series.runner, series.slug) AS "row" FROM ulpgate.series WHERE (series.id = c.series_id)) LIMIT change_feed.most_each) listed)) ORDER BY g."position" DESC, g.started DESC, g.run_id DESC), '[]'::json) AS "coalesce" FROM (SELECT DISTINCT changes."position", changes.started, changes.run_id FROM ulpgate.changes WHERE (changes.project_id = change_feed.project) ORDER BY changes."position" DESC, changes.started DESC, changes.run_id DESC OFFSET change_feed.skipped LIMIT change_feed.most) g);
CREATE FUNCTION ulpgate.status_of(ulpgate.state) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN ($1 = ANY (ARRAY['skipped'::ulpgate.state, 'undecided'::ulpgate.state, 'error'::ulpgate.state])) THEN ($1)::text ELSE 'judged'::text END;
CREATE FUNCTION ulpgate.tier_of(ulpgate.state) RETURNS text
    LANGUAGE sql STABLE
    RETURN CASE WHEN ($1 <> ALL (ARRAY['skipped'::ulpgate.state, 'undecided'::ulpgate.state, 'error'::ulpgate.state])) THEN ($1)::text ELSE NULL::text END;
CREATE TABLE ulpgate.commits (
    project_id integer NOT NULL,
    place text NOT NULL,
    depth bigint,
    committed timestamp with time zone,
    first_run timestamp with time zone NOT NULL,
    "position" bigint
);
ALTER TABLE ulpgate.environments ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME ulpgate.environments_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE ulpgate.findings (
    id integer NOT NULL,
    project_id integer NOT NULL,
    slug text NOT NULL
);
CREATE TABLE ulpgate.sightings (
    finding_id integer NOT NULL,
    run_id integer NOT NULL,
    "position" bigint,
    started timestamp with time zone NOT NULL,
    series_id integer,
    report_id integer NOT NULL,
    ordinal integer NOT NULL,
    tier ulpgate.state NOT NULL,
    brief json NOT NULL
);
CREATE VIEW ulpgate.finding_states AS
 SELECT f.id,
    f.project_id,
    f.slug,
    last.series_id,
    last.brief,
    last.started,
    COALESCE(first.run_id, last.run_id) AS first_run_id,
    last.run_id AS last_run_id,
    ending.run_id AS ending_run_id,
        CASE
            WHEN (last."position" IS NULL) THEN 'off_main'::text
            WHEN ((ending.run_id IS NULL) AND ( SELECT true
               FROM ulpgate.retired_series
              WHERE (retired_series.id = last.series_id))) THEN 'retired'::text
            WHEN ((ending.run_id IS NULL) AND (last.tier = 'lossy'::ulpgate.state) AND ((last.brief ->> 'known'::text) IS NOT NULL)) THEN 'accepted'::text
            WHEN (ending.run_id IS NULL) THEN 'open'::text
            WHEN ending.accepted THEN 'accepted'::text
            ELSE 'fixed'::text
        END AS status
   FROM (((ulpgate.findings f
     CROSS JOIN LATERAL (( SELECT sightings.finding_id,
            sightings.run_id,
            sightings."position",
            sightings.started,
            sightings.series_id,
            sightings.report_id,
            sightings.ordinal,
            sightings.tier,
            sightings.brief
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
            sightings.brief
           FROM ulpgate.sightings
          WHERE ((sightings.finding_id = f.id) AND (sightings."position" IS NULL))
          ORDER BY sightings."position" DESC, sightings.started DESC, sightings.run_id DESC
         LIMIT 1)
  ORDER BY 3
 LIMIT 1) last)
     LEFT JOIN LATERAL ( SELECT sightings.run_id
           FROM ulpgate.sightings
          WHERE (sightings.finding_id = f.id)
          ORDER BY sightings."position", sightings.started, sightings.run_id
         LIMIT 1) first ON (true))
     LEFT JOIN LATERAL ( SELECT r.run_id,
            ledger.accepted
           FROM ulpgate.results r,
            LATERAL ( SELECT ((r.state = 'lossy'::ulpgate.state) AND (last.tier = 'lossy'::ulpgate.state) AND (((r.notes -> 'accepted'::text) ->> 'tier'::text) = 'lossy'::text)) AS "?column?") ledger(accepted)
          WHERE ((r.series_id = last.series_id) AND (r."position" IS NOT NULL) AND r.covers AND (ROW(r."position", r.started, r.run_id) > ROW(last."position", last.started, last.run_id)) AND ((r."position" > last."position") OR ( SELECT (ulpgate.differences(results.environment_id, r.environment_id, true) IS NOT NULL)
                   FROM ulpgate.results
                  WHERE ((results.run_id = last.run_id) AND (results.series_id = last.series_id)))) AND ((r.state < last.tier) OR ledger.accepted OR ( SELECT bool_and((EXISTS ( SELECT
                           FROM ulpgate.sightings
                          WHERE ((sightings.run_id = last.run_id) AND (sightings.finding_id = other.finding_id))))) AS bool_and
                   FROM ulpgate.sightings other
                  WHERE ((other.run_id = r.run_id) AND (other.series_id = r.series_id)))))
          ORDER BY r."position", r.started, r.run_id
         LIMIT 1) ending ON (true));
CREATE VIEW ulpgate.finding_briefs AS
 SELECT f.id,
    f.project_id,
    f.slug,
    f.series_id,
    f.brief,
    f.started,
    f.first_run_id,
    f.last_run_id,
    f.ending_run_id,
    f.status,
    (((f.brief)::jsonb - 'explained'::text) || jsonb_build_object('id', f.slug, 'status', f.status, 'series', ( SELECT series.slug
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
CREATE TABLE ulpgate.parents (
    project_id integer NOT NULL,
    child text NOT NULL,
    parent text NOT NULL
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
    r.started AS _started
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
COPY ulpgate.changes (project_id, series_id, "position", started, run_id, previous_run_id, what, worse, confirmed, before, after) FROM stdin;
\.
COPY ulpgate.commits (project_id, place, depth, committed, first_run, "position") FROM stdin;
1	0edee400649256a410adad901455ee9c1b1586e8	2	2026-12-25 18:27:00+00	2026-12-25 18:27:00+00	2305843013508661248
1	run 5c198d18787d	\N	\N	2026-12-25 18:27:01+00	2305843017803628544
\.
COPY ulpgate.environments (id, project_id, digest, facts) FROM stdin;
1	1	3543aa1c93622045ab3824cd1babfd8e	{"blas": "1.0", "device": "Intel(R) Xeon(R) Processor @ 2.60GHz", "oracles": "cpu", "ulpgate": "0.1.0", "vectors": "avx512", "compiler": "GCC: (Debian 12.2.0-14+deb12u1) 12.2.0", "processor": "Intel(R) Xeon(R) Processor @ 2.60GHz", "target_version": "1.0"}
2	1	48f40cc43874ff4d0ad0ecc2f27d0368	{"device": "Intel(R) Xeon(R) Processor @ 2.60GHz", "oracles": "cpu", "ulpgate": "0.1.0", "vectors": "avx512", "processor": "Intel(R) Xeon(R) Processor @ 2.60GHz", "target_version": null}
\.
COPY ulpgate.findings (id, project_id, slug) FROM stdin;
1	1	9cfc5bfa976e
2	1	6ac6280390b3
\.
COPY ulpgate.migrations (version, applied) FROM stdin;
1	2026-12-25 18:27:01.93336+00
\.
COPY ulpgate.parents (project_id, child, parent) FROM stdin;
1	0edee400649256a410adad901455ee9c1b1586e8	c896da5586b9892995ac3d3bc64415d9e569290e
\.
COPY ulpgate.projects (id, name) FROM stdin;
1	samples
\.
COPY ulpgate.reports (id, project_id, run_id, digest, shard, started, received, heading, body) FROM stdin;
1	1	1	ec0a2206a8ccef75f4a2bde04fdf4f52	0	2026-12-25 18:27:00+00	2026-12-25 18:27:01.985765+00	{"command":"ci","seconds":1.006,"exit_status":0,"rule":1,"environment":{"target":"kernels","runner":"local","target_version":"1.0","device":"Intel(R) Xeon(R) Processor @ 2.60GHz","oracles":"cpu","blas":"1.0","ulpgate":"0.1.0","processor":"Intel(R) Xeon(R) Processor @ 2.60GHz","vectors":"avx512","compiler":"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"},"environments":[{"target":"kernels","runner":"local","target_version":"1.0","device":"Intel(R) Xeon(R) Processor @ 2.60GHz","oracles":"cpu","blas":"1.0","ulpgate":"0.1.0","processor":"Intel(R) Xeon(R) Processor @ 2.60GHz","vectors":"avx512","compiler":"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"}],"started":"2026-12-25T18:27:00Z"}	{"format": 1, "command": "ci", "rule": 1, "run": {"id": "96fb676b31cef191", "started": "2026-12-25T18:27:00Z", "commit": "0edee400649256a410adad901455ee9c1b1586e8", "subject": "Accept the results", "commit_time": "2026-12-25T18:27:00Z", "parents": ["c896da5586b9892995ac3d3bc64415d9e569290e"], "depth": 2, "ancestors": ["c896da5586b9892995ac3d3bc64415d9e569290e"], "branch": "main", "default_branch": "main", "pull_request": null, "dirty": false}, "runners": ["local"], "environments": [{"target": "kernels", "runner": "local", "target_version": "1.0", "device": "Intel(R) Xeon(R) Processor @ 2.60GHz", "oracles": "cpu", "blas": "1.0", "ulpgate": "0.1.0", "processor": "Intel(R) Xeon(R) Processor @ 2.60GHz", "vectors": "avx512", "compiler": "GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"}], "results": [{"target": "kernels", "runner": "local", "kind": "op", "name": "rms_norm", "dtype": "fp32", "status": "judged", "tier": "wrong", "cases": 112, "failed": 62, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": "wrong", "cases": 112, "evidence": 98, "worst_score": null, "mean_score": null}, "grad_x": {"tier": "wrong", "cases": 80, "evidence": 76, "worst_score": null, "mean_score": null}, "grad_weight": {"tier": "wrong", "cases": 78, "evidence": 73, "worst_score": null, "mean_score": null}}, "trials": {"rms_norm-89ebc849": {"tiers": {"y": "wrong"}, "scores": {"y": 670400000}, "summary": "x (1, 1) = 1, weight = 1, eps = 1e-06", "known": "rms_norm-63ab"}, "rms_norm-220b3d11": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 16440000, "grad_x": 3775000000, "grad_weight": 691.2}, "summary": "x (65537, 2) = normal, weight = normal, grad_y = normal, eps = 0.01", "known": "rms_norm-63ab"}, "rms_norm-2996fcae": {"tiers": {"y": "wrong", "grad_weight": "wrong"}, "scores": {"y": 27090, "grad_weight": 27090}, "summary": "x (4, 13) = normal with one_row, weight = normal - 2000, grad_y = normal * 1e-05, eps = 1e-06", "known": "rms_norm-63ab"}, "rms_norm-30d03201": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 7300000, "grad_x": 411800000, "grad_weight": 508.9}, "summary": "x (16385, 7) = normal, weight = normal * 300, grad_y = -1, eps = 1e-05", "known": "rms_norm-63ab"}, "rms_norm-41a33dbe": {"tiers": {"y": "fused"}, "scores": {"y": 0.03101}}, "rms_norm-519f00e2": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 1347000000, "grad_x": 1934000000000000.0, "grad_weight": 11400000}, "summary": "x (528, 3) = normal, weight = spread, grad_y = -30, eps = 1e-06", "known": "rms_norm-63ab"}, "rms_norm-5caba8df": {"tiers": {"y": "fused", "grad_x": "fused", "grad_weight": "fused"}, "scores": {"y": 0.01984, "grad_x": 0.02057, "grad_weight": 0.01625}}, "rms_norm-633810e6": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 40150, "grad_x": 32240, "grad_weight": 34050}, "summary": "x (3, 14) = whole * 0.001 + 100, weight = uniform - 3, grad_y = uniform * 10, eps = 1e-05", "known": "rms_norm-63ab"}, "rms_norm-70c78a27": {"tiers": {"y": "fused", "grad_weight": "fused"}, "scores": {"y": 0, "grad_weight": 0}, "blind": ["y", "grad_weight"]}, "rms_norm-849e8de9": {"tiers": {"y": "fused", "grad_x": "fused", "grad_weight": "fused"}, "scores": {"y": 0.02014, "grad_x": 0.01684, "grad_weight": 0.014}}, "rms_norm-8ad8fa90": {"tiers": {"y": "eager"}, "scores": {"y": 1.174}, "summary": "x (1, 101827) = normal, weight = normal, eps = 0.01"}, "rms_norm-9ae6d921": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 214.7, "grad_x": 203.3, "grad_weight": 196.3}, "summary": "x (3, 513) = normal, weight = normal * 1e-05, grad_y = normal * 10, eps = 1e-06", "known": "rms_norm-63ab"}, "rms_norm-abc83ceb": {"tiers": {"y": "fused", "grad_x": "fused"}, "scores": {"y": 0, "grad_x": 0.02794}, "blind": ["y"]}, "rms_norm-d4d5ac88": {"tiers": {"y": "fused", "grad_x": "fused", "grad_weight": "fused"}, "scores": {"y": 0.001854, "grad_x": 0.001752, "grad_weight": 0.001854}}, "rms_norm-e16c488b": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 8037000000, "grad_x": 6.907e+17, "grad_weight": 8037000000}, "summary": "x (1, 29) = spread * 1e-05 with spike_last 300, weight = 1 with zeros 0.5, grad_y = uniform * 0.001 - 2000, eps = 1e-05", "known": "rms_norm-63ab"}, "rms_norm-f1e86f97": {"tiers": {"y": "wrong", "grad_x": "wrong", "grad_weight": "wrong"}, "scores": {"y": 3569000000, "grad_x": 2.499e+16, "grad_weight": 2364000000}, "summary": "x (4, 1) = normal with spike_favourite 4, weight = normal, grad_y = rows * 0.001, eps = 1e-06", "known": "rms_norm-63ab"}}, "accepted": {"tier": "wrong", "reason": "The tail is fixed in the next release", "owner": "maintainer"}}, {"target": "kernels", "runner": "local", "kind": "op", "name": "swiglu", "dtype": "fp32", "status": "judged", "tier": "fused", "cases": 117, "failed": 0, "declined": 0, "avoided": 0, "unstable": 0, "outputs": {"y": {"tier": "fused", "cases": 117, "evidence": 98, "worst_score": 0.05231, "mean_score": 0.03169}, "grad_gate": {"tier": "fused", "cases": 87, "evidence": 72, "worst_score": 0.04713, "mean_score": 0.02191}, "grad_up": {"tier": "fused", "cases": 89, "evidence": 77, "worst_score": 0.05209, "mean_score": 0.0316}}, "trials": {"swiglu-119a096e": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.03764, "grad_gate": 0.02109, "grad_up": 0.03257}}, "swiglu-1b115594": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.05093, "grad_gate": 0.04535, "grad_up": 0.05184}}, "swiglu-48cc5788": {"tiers": {"y": "fused", "grad_up": "fused"}, "scores": {"y": 0.03771, "grad_up": 0.02618}}, "swiglu-49da0ec3": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.0347, "grad_gate": 0.02089, "grad_up": 0.04809}}, "swiglu-51eaefdd": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0, "grad_gate": 0, "grad_up": 0}, "blind": ["y", "grad_gate", "grad_up"]}, "swiglu-5447835a": {"tiers": {"y": "fused"}, "scores": {"y": 0.0418}}, "swiglu-878d5132": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.01047, "grad_gate": 1.019e-05, "grad_up": 0.01455}}, "swiglu-8bf00343": {"tiers": {"y": "fused", "grad_up": "fused"}, "scores": {"y": 0.019, "grad_up": 0.02692}}, "swiglu-acbb3661": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.0276, "grad_gate": 0.001239, "grad_up": 0.05209}}, "swiglu-c9d310ff": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.04699, "grad_gate": 0.04709, "grad_up": 0.04891}}, "swiglu-cab2ebfb": {"tiers": {"y": "fused"}, "scores": {"y": 0.05194}}, "swiglu-d685d50f": {"tiers": {"y": "fused", "grad_gate": "fused"}, "scores": {"y": 0, "grad_gate": 0.04713}, "blind": ["y"]}, "swiglu-e6a8ae04": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0.05224, "grad_gate": 0.04613, "grad_up": 0.05205}}, "swiglu-f79d4bf0": {"tiers": {"y": "fused", "grad_gate": "fused", "grad_up": "fused"}, "scores": {"y": 0, "grad_gate": 0, "grad_up": 0.0292}, "blind": ["y", "grad_gate"]}}, "accepted": {"tier": "fused"}}, {"target": "kernels", "runner": "local", "kind": "model", "name": "mini_llama3", "variant": "fused_loss", "dtype": "fp32", "status": "skipped", "tier": null, "reason": "linear_cross_entropy cannot be fused: the target has no such op", "cases": 0, "seed": 0, "size": "small", "steps": 32}, {"target": "kernels", "runner": "local", "kind": "model", "name": "mini_llama3", "variant": "logits", "dtype": "fp32", "status": "judged", "tier": "fused", "cases": 24, "seed": 0, "size": "small", "steps": 32, "judging": "in_place", "kernels": {"rms_norm": {"forward": 160, "backward": 160, "judged": 15}, "swiglu": {"forward": 64, "backward": 64, "judged": 6}}, "unfused": {"rope": "the target has no such op", "attention": "the target has no such op", "cross_entropy": "the target has no such op"}, "outputs": {"rms_norm.y": {"tier": "fused", "cases": 15, "evidence": 15, "worst_score": 0.02921, "mean_score": 0.02432}, "rms_norm.grad_x": {"tier": "fused", "cases": 15, "evidence": 15, "worst_score": 0.02078, "mean_score": 0.01974}, "rms_norm.grad_weight": {"tier": "fused", "cases": 15, "evidence": 15, "worst_score": 0.00485, "mean_score": 0.003365}, "swiglu.y": {"tier": "fused", "cases": 6, "evidence": 6, "worst_score": 0.05192, "mean_score": 0.05101}, "swiglu.grad_gate": {"tier": "fused", "cases": 6, "evidence": 6, "worst_score": 0.04659, "mean_score": 0.04505}, "swiglu.grad_up": {"tier": "fused", "cases": 6, "evidence": 6, "worst_score": 0.05179, "mean_score": 0.05094}}, "drift": {"value": 0.9663, "limit": 16, "noise": 4, "step": 0, "parameter": "layers.0.self_attn.q_proj.weight", "layers": {"embed_tokens": 0.916, "layers.0": 0.9663, "layers.1": 0.9368, "norm": 0.6902, "lm_head": 0.865}}, "tolerance": {"losses": {"value": 5.175e-08, "level": 1e-07, "limit": 6.024e-06, "noise": 16.61, "right": [6.411e-08, 6.411e-08, 1.883e-07]}, "log_probabilities": {"value": 7.677e-07, "level": 1e-06, "limit": 3.964e-05, "noise": 10.58, "right": [6.625e-07, 6.625e-07, 1.239e-06]}, "weights": {"value": 4.693e-06, "level": 1e-05, "limit": 0.0001554, "noise": 6.796, "right": [4.857e-06, 4.857e-06, 4.042e-06]}}, "level": 1e-05, "curves": {"loss": [6.444248199462891, 5.3475141525268555, 4.19596529006958, 4.500023365020752, 4.8347086906433105, 3.894726514816284, 3.175086736679077, 3.607100486755371, 4.230652332305908, 3.071773052215576, 5.24224328994751, 3.569849729537964, 4.180257320404053, 2.055605411529541, 3.3365862369537354, 3.232982635498047, 3.8929669857025146, 3.6996657848358154, 3.4196338653564453, 3.771740198135376, 2.96657133102417, 3.476506471633911, 3.4246222972869873, 3.572939872741699, 3.622091054916382, 3.285511016845703, 3.0160112380981445, 3.4203360080718994, 3.479447841644287, 2.6302194595336914, 2.868391752243042, 2.456735849380493], "exact": [6.4442486948702165, 5.347514025845631, 4.195965154378772, 4.50002351409618, 4.834708675276206, 3.8947263858573122, 3.1750866371717827, 3.6071001610351177, 4.23065256611532, 3.0717730605316, 5.242242822723535, 3.5698494838155383, 4.1802570153825, 2.055605428910819, 3.336585959300324, 3.2329828403928618, 3.8929666538401086, 3.699666020178423, 3.41963412611369, 3.771740022027343, 2.966571396555094, 3.476506409556668, 3.424622413139705, 3.572939849213457, 3.6220909097681946, 3.2855108140669604, 3.0160109605613563, 3.4203359909935056, 3.479447849082577, 2.6302194564271852, 2.8683915541324776, 2.4567358516817985], "band": [6.163e-05, 5.502e-05, 4.808e-05, 4.992e-05, 5.193e-05, 4.627e-05, 4.193e-05, 4.454e-05, 4.829e-05, 4.131e-05, 5.439e-05, 4.431e-05, 4.799e-05, 3.519e-05, 4.291e-05, 4.228e-05, 4.626e-05, 4.509e-05, 4.341e-05, 4.553e-05, 4.068e-05, 4.375e-05, 4.344e-05, 4.433e-05, 4.463e-05, 4.26e-05, 4.098e-05, 4.341e-05, 4.377e-05, 3.865e-05, 4.009e-05, 3.761e-05]}, "accepted": {"tier": "fused"}}], "findings": [{"format": 1, "name": "rms_norm", "kind": "value", "tier": "wrong", "dtype": "fp32", "tensor": "y", "tensors": ["y"], "summary": "x (1, 1) = 1, weight = 1, eps = 1e-06", "case": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "options": {"eps": 1e-06, "offset": 0.0, "autocast": false}, "tensors": {"x": {"values": "constant", "mean": 1}, "weight": {"values": "constant", "mean": 1}}, "gradients": [], "seed": 617796827, "generator": 1}, "id": "rms_norm-63ab", "predicate": {"sizes": {"width": {"not_multiple_of": 4}}}, "fails_when": "width is not a multiple of 4", "carried": true, "target": "kernels", "runner": "local", "known": {"id": "rms_norm-63ab", "reason": "The tail is fixed in the next release", "owner": "maintainer"}}], "jobs": [{"job": "prepare", "target": "kernels", "runner": "local"}, {"job": "model", "target": "kernels", "runner": "local", "name": "mini_llama3", "dtype": "fp32"}, {"job": "replay", "target": "kernels", "runner": "local", "name": "rms_norm"}, {"job": "replay", "target": "kernels", "runner": "local", "name": "swiglu"}, {"job": "fuzz", "target": "kernels", "runner": "local", "name": "rms_norm", "ops": ["rms_norm"]}, {"job": "fuzz", "target": "kernels", "runner": "local", "name": "swiglu", "ops": ["swiglu"]}], "cases": {"rms_norm-89ebc849": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "tensors": {"x": {"values": "constant", "mean": 1}, "weight": {"values": "constant", "mean": 1}}, "gradients": [], "seed": 617796827, "generator": 1}, "rms_norm-220b3d11": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 65537, "width": 2}, "options": {"eps": 0.01}, "seed": 129533055, "generator": 1}, "rms_norm-2996fcae": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 4, "width": 13}, "tensors": {"x": {"values": "normal", "accent": "one_row"}, "weight": {"values": "normal", "mean": -2000}, "grad_y": {"values": "normal", "scale": 1e-05}}, "gradients": ["weight"], "seed": 1761730664, "generator": 1}, "rms_norm-30d03201": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 16385, "width": 7}, "options": {"eps": 1e-05}, "tensors": {"weight": {"values": "normal", "scale": 300}, "grad_y": {"values": "constant", "mean": -1}}, "seed": 151535470, "generator": 1}, "rms_norm-41a33dbe": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 2, "width": 10}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "normal", "scale": 0.02, "accent": "one_each_row"}, "weight": {"values": "normal", "scale": 10}}, "gradients": [], "seed": 979821475, "generator": 1}, "rms_norm-519f00e2": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 528, "width": 3}, "tensors": {"weight": {"values": "spread"}, "grad_y": {"values": "constant", "mean": -30}}, "seed": 3189890116, "generator": 1}, "rms_norm-5caba8df": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 5}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "normal", "scale": 0.001, "accent": "spike_first", "amount": -5000}, "weight": {"values": "whole"}, "grad_y": {"values": "normal", "scale": 10}}, "seed": 587084665, "generator": 1}, "rms_norm-633810e6": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 3, "width": 14}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "whole", "scale": 0.001, "mean": 100}, "weight": {"values": "uniform", "mean": -3}, "grad_y": {"values": "uniform", "scale": 10}}, "seed": 1655738326, "generator": 1}, "rms_norm-70c78a27": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 2, "width": 16}, "options": {"eps": 0.01}, "tensors": {"x": {"values": "normal", "scale": 0.001, "accent": "zeros", "amount": 1}, "grad_y": {"values": "normal", "scale": 1024}}, "gradients": ["weight"], "seed": 3118479749, "generator": 1}, "rms_norm-849e8de9": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 6, "width": 128}, "seed": 1, "generator": 1}, "rms_norm-8ad8fa90": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 101827}, "options": {"eps": 0.01}, "gradients": [], "seed": 930483816, "generator": 1}, "rms_norm-9ae6d921": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 3, "width": 513}, "tensors": {"weight": {"values": "normal", "scale": 1e-05}, "grad_y": {"values": "normal", "scale": 10}}, "seed": 4242777927, "generator": 1}, "rms_norm-abc83ceb": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 15}, "tensors": {"x": {"values": "constant", "mean": 0}, "weight": {"values": "uniform", "scale": 3, "mean": -100}, "grad_y": {"values": "rows", "scale": 40}}, "gradients": ["x"], "seed": 4025568021, "generator": 1}, "rms_norm-d4d5ac88": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 65536}, "seed": 2993032208, "generator": 1}, "rms_norm-e16c488b": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 1, "width": 29}, "options": {"eps": 1e-05}, "tensors": {"x": {"values": "spread", "scale": 1e-05, "accent": "spike_last", "amount": 300}, "weight": {"values": "constant", "mean": 1, "accent": "zeros", "amount": 0.5}, "grad_y": {"values": "uniform", "scale": 0.001, "mean": -2000}}, "seed": 200344217, "generator": 1}, "rms_norm-f1e86f97": {"format": 1, "op": "rms_norm", "dtype": "fp32", "sizes": {"rows": 4, "width": 1}, "tensors": {"x": {"values": "normal", "accent": "spike_favourite", "amount": 4}, "grad_y": {"values": "rows", "scale": 0.001}}, "seed": 617796827, "generator": 1}, "swiglu-119a096e": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 8}, "tensors": {"gate": {"values": "normal", "scale": 3, "accent": "spike_last", "amount": 17}, "up": {"values": "uniform", "scale": 3}, "grad_y": {"values": "rows", "scale": 0.001}}, "seed": 4196756880, "generator": 1}, "swiglu-1b115594": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 16648, "width": 4}, "tensors": {"up": {"values": "normal", "scale": 1024}, "grad_y": {"values": "normal", "scale": 10}}, "seed": 221886054, "generator": 1}, "swiglu-48cc5788": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 5, "width": 14}, "tensors": {"up": {"values": "rows", "accent": "spike_last", "amount": 8}, "grad_y": {"values": "aligned", "scale": 1024, "accent": "one_each_row"}}, "gradients": ["up"], "seed": 1634205946, "generator": 1}, "swiglu-49da0ec3": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 7, "width": 127}, "tensors": {"up": {"values": "normal", "scale": 0.001, "accent": "one_each_row"}, "grad_y": {"values": "spread", "scale": 1e-05, "mean": 1}}, "seed": 1642291614, "generator": 1}, "swiglu-51eaefdd": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 760, "width": 8}, "tensors": {"gate": {"values": "normal", "mean": -2000, "accent": "spike_favourite", "amount": 12}, "grad_y": {"values": "normal", "mean": 1}}, "seed": 3800122121, "generator": 1}, "swiglu-5447835a": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 12}, "tensors": {"gate": {"values": "spread", "accent": "one_row"}}, "gradients": [], "seed": 308445840, "generator": 1}, "swiglu-878d5132": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 1}, "tensors": {"gate": {"values": "normal", "accent": "spike_first", "amount": 5000}, "up": {"values": "rows", "scale": 10, "mean": -1024}, "grad_y": {"values": "normal", "scale": 40}}, "seed": 1275871243, "generator": 1}, "swiglu-8bf00343": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 2}, "gradients": ["up"], "seed": 2328917061, "generator": 1}, "swiglu-acbb3661": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 65537}, "tensors": {"gate": {"values": "whole", "scale": 0.02}, "up": {"values": "aligned", "scale": 10, "accent": "one_each_row"}, "grad_y": {"values": "uniform", "scale": 0.02, "accent": "spike_first", "amount": 100}}, "seed": 1591334067, "generator": 1}, "swiglu-c9d310ff": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 2, "width": 1705}, "tensors": {"gate": {"values": "whole", "accent": "zeros", "amount": 0.3}, "up": {"values": "normal", "scale": 1024}}, "seed": 364118441, "generator": 1}, "swiglu-cab2ebfb": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 16385}, "tensors": {"gate": {"values": "normal", "scale": 1e-05}}, "gradients": [], "seed": 1687182088, "generator": 1}, "swiglu-d685d50f": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 3, "width": 512}, "tensors": {"gate": {"values": "spread", "scale": 40, "mean": -2000, "accent": "one_each_row"}, "up": {"values": "whole", "mean": 1}, "grad_y": {"values": "aligned", "scale": 0.02}}, "gradients": ["gate"], "seed": 4210151831, "generator": 1}, "swiglu-e6a8ae04": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 65537, "width": 2}, "tensors": {"gate": {"values": "spread", "mean": 0.37}}, "seed": 1518754837, "generator": 1}, "swiglu-f79d4bf0": {"format": 1, "op": "swiglu", "dtype": "fp32", "sizes": {"rows": 1, "width": 9}, "tensors": {"up": {"values": "normal", "scale": 0.001, "accent": "zeros", "amount": 1}}, "seed": 3310507632, "generator": 1}}, "configured": [{"target": "kernels", "runner": "local"}], "seed": 1, "retired": [], "environment": {"target": "kernels", "runner": "local", "target_version": "1.0", "device": "Intel(R) Xeon(R) Processor @ 2.60GHz", "oracles": "cpu", "blas": "1.0", "ulpgate": "0.1.0", "processor": "Intel(R) Xeon(R) Processor @ 2.60GHz", "vectors": "avx512", "compiler": "GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"}, "seconds": 1.006, "exit_status": 0}
2	1	2	c77e071b455921dc5835bab7c1532c93	0	2026-12-25 18:27:01+00	2026-12-25 18:27:01.997616+00	{"command":"converge","seconds":0.5924,"exit_status":1,"interrupted":false,"rule":1,"environment":{"ulpgate":"0.1.0","processor":"Intel(R) Xeon(R) Processor @ 2.60GHz","vectors":"avx512","target":"planted","target_version":null,"device":"Intel(R) Xeon(R) Processor @ 2.60GHz","oracles":"cpu"},"started":"2026-12-25T18:27:01Z"}	{"format":1,"command":"converge","rule":1,"results":[{"kind":"model","name":"mini_llama3","variant":"logits","dtype":"bf16","status":"judged","tier":"wrong","cases":34,"seed":0,"size":"small","steps":32,"judging":"in_place","kernels":{"rms_norm":{"forward":96,"backward":96,"judged":10},"rope":{"forward":64,"backward":64,"judged":6},"fused_add_rms_norm":{"forward":64,"backward":64,"judged":6},"swiglu":{"forward":64,"backward":64,"judged":6},"cross_entropy":{"forward":32,"backward":32,"judged":3}},"unfused":{"attention":"the target has no such op"},"outputs":{"cross_entropy.loss":{"tier":"fused","cases":3,"evidence":3,"worst_score":0.010670000000000001,"mean_score":0.0080789999999999994},"cross_entropy.grad_logits":{"tier":"fused","cases":3,"evidence":3,"worst_score":0.99239999999999995,"mean_score":0.99119999999999997},"fused_add_rms_norm.y":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99509999999999998,"mean_score":0.9859},"fused_add_rms_norm.sum":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.996,"mean_score":0.996},"fused_add_rms_norm.grad_x":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99380000000000002,"mean_score":0.98660000000000003},"fused_add_rms_norm.grad_residual":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99380000000000002,"mean_score":0.98660000000000003},"fused_add_rms_norm.grad_weight":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.95379999999999998,"mean_score":0.87129999999999996},"rms_norm.y":{"tier":"fused","cases":10,"evidence":10,"worst_score":0.99529999999999996,"mean_score":0.97599999999999998},"rms_norm.grad_x":{"tier":"fused","cases":10,"evidence":10,"worst_score":0.99450000000000005,"mean_score":0.97760000000000002},"rms_norm.grad_weight":{"tier":"wrong","cases":10,"evidence":1,"worst_score":null,"mean_score":null},"rope.q_out":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99509999999999998,"mean_score":0.9879},"rope.k_out":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.98809999999999998,"mean_score":0.98099999999999998},"rope.grad_q":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.995,"mean_score":0.98570000000000002},"rope.grad_k":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.9909,"mean_score":0.97360000000000002},"swiglu.y":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99439999999999995,"mean_score":0.99280000000000002},"swiglu.grad_gate":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.99539999999999995,"mean_score":0.99009999999999998},"swiglu.grad_up":{"tier":"fused","cases":6,"evidence":6,"worst_score":0.995,"mean_score":0.99019999999999997}},"drift":{"value":63.369999999999997,"limit":2.5,"noise":2,"step":0,"parameter":"norm.weight","layers":{"embed_tokens":0.68000000000000005,"layers.0":38.609999999999999,"layers.1":44.560000000000002,"norm":63.369999999999997,"lm_head":0.75260000000000005}},"tolerance":{"losses":{"value":0.00050719999999999997,"level":0.001,"limit":0.024080000000000001,"noise":10.699999999999999,"right":[0.003009,0.00079520000000000003,0.003009]},"log_probabilities":{"value":0.01627,"level":0.10000000000000001,"limit":0.14710000000000001,"noise":5.0030000000000001,"right":[0.01839,0.01039,0.01355]},"weights":{"value":0.055669999999999997,"level":0.10000000000000001,"limit":0.7339,"noise":4.2569999999999997,"right":[0.086919999999999997,0.06096,0.091740000000000002]}},"level":0.10000000000000001,"curves":{"loss":[6.4456658363342285,5.3479499816894531,4.1973695755004883,4.4978456497192383,4.8307881355285645,3.8948831558227539,3.1777424812316895,3.6099767684936523,4.2292695045471191,3.0701513290405273,5.2423534393310547,3.5684936046600342,4.1787891387939453,2.0551860332489014,3.3351082801818848,3.2346975803375244,3.89304518699646,3.7020518779754639,3.4205942153930664,3.7755727767944336,2.9655485153198242,3.4793367385864258,3.4233636856079102,3.5729210376739502,3.6225228309631348,3.2867991924285889,3.0155634880065918,3.4211087226867676,3.4779641628265381,2.6304054260253906,2.8676977157592773,2.4557046890258789],"exact":[6.4442486948702165,5.3475140258456308,4.1959651543787722,4.5000235140961804,4.8347086752762056,3.8947263858573122,3.1750866371717827,3.6071001610351177,4.23065256611532,3.0717730605316,5.2422428227235347,3.5698494838155383,4.1802570153824998,2.0556054289108192,3.336585959300324,3.2329828403928618,3.8929666538401086,3.6996660201784231,3.41963412611369,3.7717400220273429,2.9665713965550942,3.4765064095566678,3.4246224131397049,3.5729398492134572,3.6220909097681946,3.2855108140669604,3.0160109605613563,3.4203359909935056,3.4794478490825771,2.6302194564271852,2.8683915541324776,2.4567358516817985],"band":[0.24629999999999999,0.21990000000000001,0.19220000000000001,0.19950000000000001,0.20749999999999999,0.18490000000000001,0.1676,0.17799999999999999,0.193,0.1651,0.21740000000000001,0.17710000000000001,0.1918,0.1406,0.17150000000000001,0.16900000000000001,0.18490000000000001,0.1802,0.17349999999999999,0.18190000000000001,0.16259999999999999,0.17480000000000001,0.1736,0.1772,0.17829999999999999,0.17019999999999999,0.1638,0.17349999999999999,0.1749,0.1545,0.16020000000000001,0.15029999999999999]},"failure":{"check":"call","step":0,"layer":"norm","op":"rms_norm","message":"grad_weight is wrong","finding":"rms_norm-a34f68"}}],"findings":[{"format":1,"name":"rms_norm","kind":"value","tier":"wrong","dtype":"bf16","tensor":"grad_weight","tensors":["grad_weight"],"summary":"x (1, 64), weight, grad_y, eps = 1e-05","case":{"format":1,"op":"rms_norm","dtype":"bf16","sizes":{"rows":1,"width":64},"options":{"eps":1.0000000000000001e-5,"offset":0.0,"autocast":false},"tensors":{"x":{"values":"file"},"weight":{"values":"file"},"grad_y":{"values":"file"}},"gradients":["x","weight"],"seed":0,"generator":1,"file":"values.safetensors"},"evidence":{"tensor":"grad_weight","dtype":"bf16","elements":64,"failing":64,"axes":[{"name":"width","size":64,"first":0,"last":63}],"worst":[{"index":[34],"got":-6.29425048828125e-5,"exact":-0.00012635849118942293,"allowed":5.5199999999999997e-6,"score":11.49,"eager":-0.00012683868408203125},{"index":[37],"got":0.000247955322265625,"exact":0.00049776531149929907,"allowed":2.175e-5,"score":11.49,"eager":0.00049591064453125},{"index":[40],"got":0.00049591064453125,"exact":0.00099490093886007926,"allowed":4.3460000000000001e-5,"score":11.48,"eager":0.0009918212890625},{"index":[28],"got":-0.0002880096435546875,"exact":-0.00057769021965275134,"allowed":2.5239999999999999e-5,"score":11.48,"eager":-0.000576019287109375},{"index":[41],"got":7.1048736572265625e-5,"exact":0.00014248852505916506,"allowed":6.2249999999999997e-6,"score":11.48,"eager":0.00014209747314453125}],"map":[[11.460000000000001,11.449999999999999,11.449999999999999,11.43,11.449999999999999,11.460000000000001,11.43,11.460000000000001,11.43,11.470000000000001,11.44,11.460000000000001,11.44,11.470000000000001,11.470000000000001,11.43,11.42,11.43,11.44,11.42,11.41,11.42,11.44,11.470000000000001,11.470000000000001,11.460000000000001,11.43,11.470000000000001,11.48,11.44,11.460000000000001,11.449999999999999,11.470000000000001,11.42,11.49,11.460000000000001,11.44,11.49,11.42,11.449999999999999,11.48,11.48,11.42,11.449999999999999,11.449999999999999,11.43,11.449999999999999,11.41,11.43,11.470000000000001,11.460000000000001,11.42,11.460000000000001,11.44,11.44,11.42,11.43,11.449999999999999,11.41,11.470000000000001,11.449999999999999,11.42,11.470000000000001,11.43]]},"model":"mini_llama3","variant":"logits","step":0,"layer":"norm","check":"call","id":"rms_norm-a34f68","folder":".ulpgate/findings/rms_norm-a34f68","reproduce":"cd .ulpgate/findings/rms_norm-a34f68 && cc repro.c -o repro -lm && ./repro","target":"/home/user/planted.so","environment":{"ulpgate":"0.1.0","processor":"Intel(R) Xeon(R) Processor @ 2.60GHz","vectors":"avx512","target":"planted","target_version":null,"device":"Intel(R) Xeon(R) Processor @ 2.60GHz","oracles":"cpu"}}],"environment":{"ulpgate":"0.1.0","processor":"Intel(R) Xeon(R) Processor @ 2.60GHz","vectors":"avx512","target":"planted","target_version":null,"device":"Intel(R) Xeon(R) Processor @ 2.60GHz","oracles":"cpu"},"seed":0,"interrupted":false,"seconds":0.59240000000000004,"exit_status":1,"run":{"started":"2026-12-25T18:27:01Z"}}
\.
COPY ulpgate.results ("position", started, run_id, series_id, cases, report_id, ordinal, environment_id, state, basis, covers, score, worst_score, drift, drift_limit, level, losses, log_probabilities, weights, noise, notes) FROM stdin;
2305843013508661248	2026-12-25 18:27:00+00	1	1	112	1	1	1	wrong	1358436838	t	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"accepted":{"tier":"wrong","reason":"The tail is fixed in the next release","owner":"maintainer"}}
2305843013508661248	2026-12-25 18:27:00+00	1	2	117	1	2	1	fused	1034823583	t	0.0279952	0.05231	\N	\N	\N	\N	\N	\N	\N	{"accepted":{"tier":"fused"}}
2305843013508661248	2026-12-25 18:27:00+00	1	3	0	1	3	1	skipped	484219376	f	\N	\N	\N	\N	\N	\N	\N	\N	\N	{"reason":"linear_cross_entropy cannot be fused: the target has no such op"}
2305843013508661248	2026-12-25 18:27:00+00	1	4	24	1	4	1	fused	1747336141	t	0.023958	0.05192	0.9663	16	1e-05	5.175e-08	7.677e-07	4.693e-06	6.796	{"accepted":{"tier":"fused"}}
2305843017803628544	2026-12-25 18:27:01+00	2	5	34	2	1	2	wrong	484219376	t	\N	\N	63.37	2.5	0.1	0.0005072	0.01627	0.05567	4.257	\N
\.
COPY ulpgate.runs (id, project_id, slug, commit, "position", started, committed, subject, branch, pull_request, dirty, repository, url, runners, counts) FROM stdin;
1	1	57948dc7d642	0edee400649256a410adad901455ee9c1b1586e8	2305843013508661248	2026-12-25 18:27:00+00	2026-12-25 18:27:00+00	Accept the results	main	\N	f	\N	\N	{local}	{ "skipped" : 1, "fused" : 2, "wrong" : 1 }
2	1	5c198d18787d	\N	2305843017803628544	2026-12-25 18:27:01+00	\N	\N	\N	\N	f	\N	\N	{local}	{ "wrong" : 1 }
\.
COPY ulpgate.series (id, project_id, slug, target, runner, kind, name, variant, dtype, latest_run_id, trend_runs, trend_states, trend_figures, retired_run_id, retired_notes) FROM stdin;
1	1	159f38ce4529	kernels	local	op	rms_norm		fp32	1	{1}	["wrong"]	[null]	\N	\N
2	1	b3260a217320	kernels	local	op	swiglu		fp32	1	{1}	["fused"]	[0.0279952]	\N	\N
3	1	60b617d2a730	kernels	local	model	mini_llama3	fused_loss	fp32	1	{1}	["skipped"]	[null]	\N	\N
4	1	8568314035a1	kernels	local	model	mini_llama3	logits	fp32	1	{1}	["fused"]	[0.9663]	\N	\N
5	1	265515b858e9	planted	local	model	mini_llama3	logits	bf16	2	{2}	["wrong"]	[63.37]	\N	\N
\.
COPY ulpgate.sightings (finding_id, run_id, "position", started, series_id, report_id, ordinal, tier, brief) FROM stdin;
1	1	2305843013508661248	2026-12-25 18:27:00+00	1	1	1	wrong	{"name":"rms_norm","kind":"value","tier":"wrong","dtype":"fp32","tensor":"y","summary":"x (1, 1) = 1, weight = 1, eps = 1e-06","fails_when":"width is not a multiple of 4","known":{"id":"rms_norm-63ab","reason":"The tail is fixed in the next release","owner":"maintainer"},"target":"kernels","runner":"local","label":"rms_norm-63ab"}
2	2	2305843017803628544	2026-12-25 18:27:01+00	5	2	1	wrong	{"name":"rms_norm","kind":"value","tier":"wrong","dtype":"bf16","tensor":"grad_weight","model":"mini_llama3","variant":"logits","summary":"x (1, 64), weight, grad_y, eps = 1e-05","step":0,"layer":"norm","check":"call","explained":true,"target":"planted","runner":"local","label":"rms_norm-a34f68"}
\.
COPY ulpgate.tokens (id, project_id, hash, writes, label, created, last_post, revoked) FROM stdin;
1	1	917b12c2610629eed2dca51c6fc2a61a	t		2026-12-25 18:27:01.979546+00	2026-12-25 18:27:01.997616+00	\N
\.
SELECT pg_catalog.setval('ulpgate.environments_id_seq', 2, true);
SELECT pg_catalog.setval('ulpgate.findings_id_seq', 2, true);
SELECT pg_catalog.setval('ulpgate.projects_id_seq', 1, true);
SELECT pg_catalog.setval('ulpgate.reports_id_seq', 2, true);
SELECT pg_catalog.setval('ulpgate.runs_id_seq', 2, true);
SELECT pg_catalog.setval('ulpgate.series_id_seq', 5, true);
SELECT pg_catalog.setval('ulpgate.tokens_id_seq', 1, true);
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
CREATE INDEX changes_project_id_position_started_run_id_idx ON ulpgate.changes USING btree (project_id, "position", started, run_id);
CREATE INDEX changes_series_id_position_started_run_id_idx ON ulpgate.changes USING btree (series_id, "position", started, run_id);
CREATE INDEX reports_run_id_idx ON ulpgate.reports USING btree (run_id);
CREATE INDEX results_series_id_position_started_run_id_idx ON ulpgate.results USING btree (series_id, "position", started, run_id) WHERE ("position" IS NOT NULL);
CREATE INDEX runs_project_id_place_idx ON ulpgate.runs USING btree (project_id, place);
CREATE INDEX runs_project_id_position_started_id_idx ON ulpgate.runs USING btree (project_id, "position", started, id) WHERE ("position" IS NOT NULL);
CREATE INDEX runs_project_id_started_id_idx ON ulpgate.runs USING btree (project_id, started, id) WHERE ("position" IS NULL);
CREATE INDEX series_project_id_idx ON ulpgate.series USING btree (project_id) WHERE (retired_run_id IS NOT NULL);
CREATE INDEX sightings_finding_id_position_started_run_id_idx ON ulpgate.sightings USING btree (finding_id, "position", started, run_id);
ALTER TABLE ONLY ulpgate.commits
    ADD CONSTRAINT commits_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.environments
    ADD CONSTRAINT environments_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.findings
    ADD CONSTRAINT findings_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
ALTER TABLE ONLY ulpgate.parents
    ADD CONSTRAINT parents_project_id_fkey FOREIGN KEY (project_id) REFERENCES ulpgate.projects(id);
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
