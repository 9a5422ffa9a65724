// Each series' latest result, under the latest changes.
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

function overviewCell(cell) {
  const state = stateOf(cell);
  const title = [
    cell.stale && `Stale: last ${state}`,
    `Measured at ${shortCommit(cell.commit)}, ${text(cell.started).slice(0, 10)}`,
    text(cell.notes?.reason),
    cell.notes?.accepted?.reason && describeAccepted(cell.notes.accepted),
  ];
  const shown = cell.stale ? "stale" : state;
  const accepted = state === "lossy" && cell.notes?.accepted?.tier === "lossy";
  return h(
    `a.cell.${shown}`,
    { href: pageLink("series", cell.id), title: title.filter(Boolean).join("\n") },
    pill(shown),
    cell.stale && h("span.level", `was ${state}`),
    !cell.stale && h("span.level", joined([level(cell.level), accepted && "accepted"], " ")),
    cell.trend_states.some((s) => s !== "skipped") &&
      h(
        "span.trend",
        sparkline(cell.trend_states, cell.trend_figures),
        !cell.stale && cell.trend && arrow(cell.trend === "worse"),
      ),
  );
}

// The choice is kept in the address, so that it can be linked to.
function filteredMatrices(cells) {
  const chosen = new URLSearchParams(location.hash.slice(1));
  const shown = h("div");
  const search = h("input", {
    type: "search",
    placeholder: "Filter: name, runner, dtype",
    "aria-label": "Filter",
  });
  const trouble = h("input", { type: "checkbox" });
  search.value = chosen.get("filter") ?? "";
  trouble.checked = chosen.has("attention");
  const draw = () => {
    const words = search.value.toLowerCase().split(" ");
    const kept = cells.filter((c) => {
      const all = `${nameOf(c)} ${placeOf(c)} ${c.dtype} ${c.device ?? ""}`.toLowerCase();
      const fine =
        !c.stale && c.trend !== "worse" && ["fused", "eager", "skipped"].includes(stateOf(c));
      return words.every((word) => all.includes(word)) && !(trouble.checked && fine);
    });
    shown.replaceChildren(
      ...(kept.length ? matrices(kept, overviewCell) : [note("Nothing matches.")]),
    );
  };
  const input = () => {
    const kept = [
      search.value && `filter=${encodeURIComponent(search.value)}`,
      trouble.checked && "attention",
    ];
    history.replaceState(null, "", `#${kept.filter(Boolean).join("&")}`);
    draw();
  };
  draw();
  return [
    h("div.filters", { input }, search, h("label", trouble, "Only what needs attention")),
    shown,
  ];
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

views.overview = ({ latest, reports, series, retired, changes, open_findings: open }) => {
  if (!series.length && !retired.length) {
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
      series.map((c) => (c.stale ? "stale" : stateOf(c))),
      String,
    ).map((all) => [all[0], all.length]),
  );
  return [
    heading(
      settings.project,
      runLine(latest),
      button(fileLink("overview.csv"), "CSV"),
      button(fileLink("badge.svg"), "Badge"),
    ),
    entries(latest.counts).length === 0 &&
      h("p.warning", "The latest run has no results. Those below are of earlier runs."),
    runWarnings(reports),
    h(
      "p.summary",
      tally(counts),
      open > 0 && h("a", { href: pageLink("findings") }, plural(open, "open finding")),
    ),
    card(
      "Latest changes",
      changeFeed(changes),
      changes.length > 0 && h("a", { href: pageLink("changes") }, "All changes"),
    ),
    filteredMatrices(series),
    retired.length > 0 && retiredTable(retired),
    legend(),
  ];
};
