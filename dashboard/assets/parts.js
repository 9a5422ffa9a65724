// The small parts that pages are made of.
"use strict";

function when(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [size, unit] =
    seconds < 5400 ? [60, "minute"] : seconds < 129600 ? [3600, "hour"] : [86400, "day"];
  let words = `${plural(Math.round(seconds / size), unit)} ago`;
  if (!(seconds > -60 && seconds < 30 * 86400)) words = text(time).slice(0, 10);
  else if (seconds < 60) words = "just now";
  return h("time", { datetime: time, title: time }, words);
}

// The shape and the word say all that the colour does.
function pill(state, words = state) {
  const known = STATES.includes(state) ? state : "skipped";
  return h(`span.pill.${known}`, { title: MEANINGS[known] }, h("i"), text(words));
}

function tally(counts) {
  const present = [...STATES, "accepted"].filter((state) => counts[state]);
  if (!present.length) return h("span.muted", "no results");
  return h(
    "span.tally",
    present.map((state) =>
      state === "accepted"
        ? h("span.muted", `${count(counts[state])} accepted`)
        : pill(state, `${count(counts[state])} ${state}`),
    ),
  );
}

const tag = (words, kind = "plain") => h(`span.tag.${kind}`, text(words));
const note = (...children) => h("p.note", {}, children);
const button = (href, words, download) => h("a.button", { href, download }, words);

const arrow = (worse) =>
  h(
    `span.arrow.${worse ? "worse" : "better"}`,
    { role: "img", title: worse ? "worse" : "better" },
    worse ? "↗" : "↘",
  );

function repositoryAddress(repository) {
  const named = /^[\w.-]+\/[\w.-]+$/.test(repository ?? "") && `https://github.com/${repository}`;
  return (webAddress(repository) || named || "").replace(/(\.git)?\/*$/, "");
}

function commitLink(commit, repository) {
  const base = repositoryAddress(repository);
  if (!commit || !base) return h("code", { title: commit }, shortCommit(commit));
  const href = `${base}/commit/${encodeURIComponent(commit)}`;
  return h("a", { href, title: commit }, h("code", shortCommit(commit)));
}

const offMain = (run) =>
  h(
    "a",
    { href: pageLink("run", run.id) },
    run.pull_request != null ? `Pull request ${run.pull_request}` : run.branch,
  );

const seriesLink = (series) =>
  h(
    "a",
    { href: pageLink("series", series.id) },
    nameOf(series),
    " ",
    h("span.muted", series.dtype),
  );

function runLine(run, again = false) {
  return h(
    "span.run-line",
    commitLink(run.commit, run.repository),
    h("a.subject", { href: pageLink("run", run.id) }, run.subject ?? `Run ${run.id}`),
    run.pull_request != null && tag(`pull request ${run.pull_request}`),
    !run.main && run.branch && tag(run.branch),
    run.dirty && tag("uncommitted changes"),
    again && tag("run again"),
    when(run.started),
  );
}

function heading(title, subtitle, ...actions) {
  document.title = `${[title].flat()[0]} · ${settings.project ?? "ulpgate"}`;
  return h(
    "div.heading",
    h("div", h("h1", {}, title), subtitle && h("p.subtitle", {}, subtitle)),
    h("div.actions", actions),
  );
}

function card(title, body, aside) {
  return h("section.card", h("div.card-head", h("h2", {}, title), aside), body);
}

// A card that starts closed.
const folded = (title, body, open = false) =>
  h("details.card", { open: open && "" }, h("summary.card-head", h("h2", {}, title)), body);

// A column whose title starts with # holds figures, and an empty one is left out. On a phone, rows
// wrap and have no heading, so figures, and cells whose title ends with a colon, are labelled.
function table(titles, rows) {
  const shown = [...titles.keys()].filter((i) => rows.some((row) => row[i] || row[i] === 0));
  const kind = (i) => (titles[i].startsWith("#") ? ".number" : "");
  const words = titles.map((title) => title.replace(/^#|:$/g, ""));
  const label = (i) => words[i] !== titles[i] && words[i];
  const cells = (row) => shown.map((i) => h(`td${kind(i)}`, { "data-label": label(i) }, row[i]));
  const draw = (some) => {
    const head = shown.map((i) => h(`th${kind(i)}`, words[i]));
    const body = some.map((row) => h("tr", cells(row)));
    return h("div.scroll", h("table.list", h("thead", h("tr", head)), h("tbody", body)));
  };
  return paged(rows, draw);
}

function facts(pairs) {
  const given = pairs.filter(([, value]) => value && value.length !== 0);
  return h(
    "dl",
    given.map(([term, value]) => [h("dt", term), h("dd", {}, value)]),
  );
}

function pager(more) {
  const limit = Number(query.get("limit") ?? settings.pages[settings.view].limit);
  const offset = Number(query.get("offset") ?? 0);
  const to = (start, words) => button(`?limit=${limit}&offset=${Math.max(0, start)}`, words);
  if (settings.static) return null;
  return h(
    "nav.pager",
    offset > 0 && to(offset - limit, "Newer"),
    more(limit) && to(offset + limit, "Older"),
  );
}

function postingHelp() {
  const server = new URL(settings.root, location.href).href.replace(/\/$/, "");
  return h(
    "pre",
    [
      `export ULPGATE_TOKEN=$(ulpgate token create --project ${settings.project ?? "NAME"})`,
      "ulpgate fuzz --target cpu --time 10 --json report.json",
      `ulpgate post report.json --server ${server}`,
    ].join("\n"),
  );
}
