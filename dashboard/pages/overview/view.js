// The gate's verdict on the main branch, what needs attention, and each series' latest result.
"use strict";

// A bar for each recent result: taller for a worse tier, and within a tier for a higher figure.
function sparkline(states, figures) {
  const paths = {};
  states.forEach((state, i) => {
    const first = figures[states.indexOf(state)];
    const shift = first > 0 && figures[i] > 0 ? 2 * Math.log2(figures[i] / first) : 0;
    const usual = { fused: 5, eager: 8, lossy: 11, wrong: 14 }[state];
    const height = !usual
      ? 1
      : state === "wrong"
        ? usual
        : usual + Math.max(-3, Math.min(3, shift));
    const x = 4 * i;
    paths[state] = `${paths[state] ?? ""}M${x} 14v${-height.toFixed(1)}h3V14z`;
  });
  const bars = Object.entries(paths).map(([state, d]) => svg(`path.${state}`, { d }));
  return svg("svg.spark", { width: 4 * states.length, height: 14, "aria-hidden": "true" }, bars);
}

// A failure stands until something shows that it has gone.
const isFailing = (cell) => ["wrong", "lossy", "error"].includes(stateOf(cell)) && !cell.accepted;
const shownState = (cell) => (cell.stale && !isFailing(cell) ? "stale" : stateOf(cell));

function overviewCell(cell) {
  const state = stateOf(cell);
  const title = [
    cell.stale && `Stale: last ${state}`,
    `Measured at ${shortCommit(cell.commit)}, ${text(cell.started).slice(0, 10)}`,
    text(cell.notes?.reason),
    cell.notes?.accepted?.reason && describeAccepted(cell.notes.accepted),
  ];
  const failing = isFailing(cell);
  const shown = shownState(cell);
  const remarks = [
    !cell.stale && level(cell.level),
    cell.stale && (failing ? "stale" : `was ${state}`),
    cell.accepted && "accepted",
    cell.blocks && !failing && "blocks",
    cell.unproven && "not rechecked",
  ];
  const calm = cell.stale || cell.accepted || cell.unproven;
  return h(
    `a.cell.${shown}${cell.accepted ? ".accepted" : ""}`,
    { href: pageLink("series", cell.id), title: title.filter(Boolean).join("\n") },
    pill(shown),
    h("span.level", joined(remarks, ", ")),
    cell.trend_states.some((s) => s !== "skipped") &&
      h(
        "span.trend",
        sparkline(cell.trend_states, cell.trend_figures),
        !calm && cell.trend && arrow(cell.trend === "worse"),
      ),
  );
}

function filteredMatrices(cells) {
  const draw = ({ filter, attention }) => {
    const kept = cells.filter(
      (c) =>
        (attention == null || c.urgent) &&
        hasWords(filter, nameOf(c), placeOf(c), c.dtype, c.device),
    );
    return kept.length ? matrices(kept, overviewCell, cells) : note("Nothing matches.");
  };
  const boxes = [["attention", "Only what needs attention"]];
  return filtered({ name: "filter", hint: "Filter: name, runner, dtype", boxes }, draw);
}

// The state whose colour the banner takes, and its title. The gate passes a fault that the base has
// too, and has no say in reports of `fuzz` or `converge`.
function headline({ verdict, causes }, cells) {
  const failing =
    causes.length > 0 || cells.some((c) => ["lossy", "wrong"].includes(c.tier) && !c.accepted);
  if (verdict === "blocked") return ["wrong", "Main is blocked"];
  if (verdict === "incomplete") return ["error", "Main is not fully checked"];
  if (verdict && failing)
    return ["lossy", "Main passes the gate, with faults that nobody has accepted"];
  if (verdict) return ["fused", "Main passes the gate"];
  if (failing) return ["wrong", "Main has faults"];
  return cells.some((c) => c.urgent)
    ? ["error", "Main is not fully checked"]
    : ["undecided", "No fault is open"];
}

function mainBanner(page, cells) {
  const { verdict, verdicts, causes, finding_counts: counts } = page;
  const silent = verdicts.filter((v) => v.silent).map((v) => v.runner);
  const listed = (status, words) =>
    counts[status] > 0 &&
    h(
      "a",
      { href: `${pageLink("findings")}#status=${status}` },
      `${plural(counts[status], "finding")} ${words}`,
    );
  const named = (words, some) =>
    some.length > 0 && h("span", words, h("b", someOf(unique(some.map(causeName)))));
  const words = joined([
    named(
      "At fault: ",
      causes.filter((cause) => cause.blocks),
    ),
    named(
      "Open: ",
      causes.filter((cause) => !cause.blocks),
    ),
    silent.length > 0 && `No recent report from ${someOf(silent)}`,
    !verdict && "The gate has no verdict: no report of ulpgate ci has been posted",
    listed("not_seen", "not seen since, and not shown to be fixed"),
    listed("accepted", "accepted"),
  ]);
  const measured = ({ run, behind, silent: quiet }) =>
    h(
      "span.run-line",
      runLink(run),
      when(run.started),
      behind > 0 && h("span.muted", `${plural(behind, "commit")} behind`),
      quiet && tag("silent"),
    );
  return banner(
    ...headline(page, cells),
    words.length > 0 && words,
    causes.length > 0 && causeList(causes, 5),
    obstacleTable(verdicts),
    verdicts.length > 0 && verdictTable(verdicts, measured),
  );
}

function legend() {
  const order = [...TIERS, "error", "undecided", "skipped", "stale"];
  return h(
    "div.legend",
    order.map((state) => h("span", pill(state), MEANINGS[state])),
    h(
      "span",
      h("span.level", arrow(true), " ", arrow(false)),
      "worse or better in the last 12 results, which the bars show",
    ),
    h(
      "span",
      h("span.level", "1e-3"),
      "a model's level: the power of ten of its measured tolerance",
    ),
  );
}

function retiredTable(retired) {
  const wordsOf = ({ series: s }) => `${nameOf(s)} ${placeOf(s)} ${dtypeRank(s)}`;
  const rows = retired
    .sort((a, b) => wordsOf(a).localeCompare(wordsOf(b)))
    .map(({ series, notes }) => [
      seriesLink(series),
      h("span.muted", placeOf(series)),
      h("span.words", text(notes.reason)),
      h("span.muted", text(notes.owner)),
    ]);
  return folded(`${count(rows.length)} retired`, table(["Name", "Where", "Why", "Owner"], rows));
}

views.overview = (page) => {
  const { latest, reports, retired, changes } = page;
  const unproven = new Set(page.not_rechecked);
  const series = page.series.map((c) => ({
    ...c,
    unproven: unproven.has(c.id) && ["fused", "eager"].includes(c.tier),
    urgent: needsAttention(c, stateOf(c)),
    onlyStale: !needsAttention({ ...c, stale: false }, stateOf(c)),
  }));
  if (!latest) {
    return [
      heading(settings.project),
      card("Nothing from the main branch yet", [
        note(
          "Runs of other branches and of pull requests are under ",
          h("a", { href: pageLink("runs") }, "Runs"),
          ".",
        ),
        postingHelp(),
      ]),
    ];
  }
  const counts = Object.fromEntries(
    groupBy(
      series.map((c) => (c.accepted && !c.stale ? "accepted" : shownState(c))),
      String,
    ).map((all) => [all[0], all.length]),
  );
  return [
    heading(
      settings.project,
      runLine(latest),
      button(fileLink("overview.csv"), "CSV"),
      button(fileLink("badge.svg"), "Badge"),
      button(fileLink("changes.atom"), "Feed"),
    ),
    mainBanner(page, series),
    entries(latest.counts).length === 0 &&
      h("p.warning", "The latest run has no results. Those below are of earlier runs."),
    runWarnings(reports),
    card(
      "Latest changes",
      changeFeed(changes),
      changes.length > 0 && h("a", { href: pageLink("changes") }, "All changes"),
    ),
    h("p.summary", tally(counts)),
    filteredMatrices(series),
    retired.length > 0 && retiredTable(retired),
    legend(),
  ];
};
