// The history of one model or op.
"use strict";

const loosest = (point) => Math.max(...TOLERANCES.map(([key]) => point[key] ?? 0));

// What the charts share: commits across, marks for dependencies, and a click that opens the run.
function historyPlot(name, title, points, seriesId, describe) {
  const at = (items) => points[items[0].dataIndex];
  const marks = points.map(
    ({ differences: all }) =>
      all &&
      `${all[0].key} ${text(all[0].after)}`.slice(0, 32) +
        (all.length > 1 ? ` +${all.length - 1}` : ""),
  );
  return plot(name, `${title} over commits; the table of results has the figures`, () => {
    const [datasets, y, tooltip] = describe();
    const config = chart(
      points.map((p) => shortCommit(p.commit)),
      datasets,
      y,
      {
        x: { offset: true },
        legend: name !== "tier",
        layout: { padding: { top: name === "tier" ? 22 : 4, right: 8 } },
        tooltip: {
          title: (items) =>
            items.length ? `${items[0].label} ${(at(items).subject ?? "").slice(0, 60)}` : "",
          footer: (items) =>
            items.length ? list(at(items).differences).map(describeDifference) : "",
          ...tooltip,
        },
        onHover: (event, hit, { canvas }) => canvas.classList.toggle("pointing", hit.length > 0),
        onClick: (event, hit) =>
          hit.length && location.assign(`${pageLink("run", points[hit[0].index].run)}#${seriesId}`),
      },
    );
    return { ...config, plugins: [marksPlugin(marks, name === "tier")] };
  });
}

function describeTiers(points) {
  const rungs = [...(points.some((p) => !p.tier) ? ["not judged"] : []), ...TIERS];
  const paints = points.map((p) => colour(p.tier ?? "skipped"));
  const dataset = line(
    "Tier",
    points.map((p) => Math.max(0, rungs.indexOf(p.tier))),
    "skipped",
    {
      borderWidth: 1,
      stepped: "middle",
      pointStyle: points.map((p) => SHAPES[p.tier] ?? "circle"),
      pointRadius: points.length > 60 ? 2.5 : 4.5,
      pointHoverRadius: 6,
      pointBorderWidth: points.map((p) => (p.tier === "wrong" ? 2.5 : 1)),
      pointBorderColor: paints,
      pointBackgroundColor: points.map((p, i) => (p.tier ? paints[i] : "transparent")),
    },
  );
  const y = {
    min: -0.4,
    max: rungs.length - 0.6,
    afterBuildTicks: (axis) => (axis.ticks = rungs.map((_, value) => ({ value }))),
    ticks: { autoSkip: false, callback: (value) => rungs[value] },
  };
  return [[dataset], y, { label: (item) => stateOf(points[item.dataIndex]) }];
}

// A ring round each point at which a figure shifted.
function shiftRings(points, what, valueOf) {
  const data = points.map((p) => (p.change?.what === what ? valueOf(p) : null));
  const style = {
    showLine: false,
    pointRadius: 8,
    pointHoverRadius: 9,
    backgroundColor: "transparent",
  };
  return data.some((value) => value != null) ? [line("Shift", data, "text", style)] : [];
}

// A wrong result whose figure is not finite, as after a NaN or a crash, is drawn above all others.
function offScale(points, values) {
  const top = 10 * Math.max(1, ...values.flat().filter(Boolean));
  const data = points.map((p, i) => (p.tier === "wrong" && values[0][i] == null ? top : null));
  const style = { showLine: false, pointStyle: "crossRot", pointRadius: 5, pointBorderWidth: 2 };
  return data.some(Boolean) ? [line(OFF_SCALE, data, "wrong", style)] : [];
}

const OFF_SCALE = "Wrong, with no finite figure";
const figureLabel = ({ dataset, raw }) =>
  dataset.label === OFF_SCALE ? OFF_SCALE : `${dataset.label}: ${figure(raw, 4)}`;

function historyPlots(points, seriesId) {
  const column = (key) => points.map((p) => plotted(p[key], true));
  const has = (key) => points.some((p) => p[key] > 0);
  const section = (name, title, hint, describe) =>
    card(title, historyPlot(name, title, points, seriesId, describe), h("span.muted", hint));
  const tolerance = () => {
    const lines = TOLERANCES.map(([key, label, paint, pointStyle]) =>
      line(label, column(key), paint, { pointStyle }),
    );
    lines.push({ ...guide("Level", column("level"), "text"), stepped: "middle" });
    return [
      [...lines, ...shiftRings(points, "tolerance", loosest)],
      ladder(
        lines.flatMap((l) => l.data),
        level,
      ),
    ];
  };
  const rising = (label, key, limit, shift) => {
    const lines = [line(label, column(key), "first"), limit];
    lines.push(
      ...offScale(
        points,
        lines.map((l) => l.data),
      ),
    );
    return [
      [...lines, ...shiftRings(points, shift, (p) => plotted(p[key], true))],
      scaleFor(lines.flatMap((l) => l.data)),
      { label: figureLabel },
    ];
  };
  const drift = () =>
    rising("Drift ratio", "drift", guide("Limit", column("drift_limit"), "wrong"), "drift");
  const error = () =>
    rising(
      "Worst error",
      "error",
      guide(
        "The fused budget",
        points.map(() => 1),
        "muted",
      ),
      "score",
    );
  return [
    section("tier", "Tier", "A dashed line is a changed dependency. A point opens its run.", () =>
      describeTiers(points),
    ),
    h(
      "div.plots",
      has("level") && section("tolerance", "Tolerance", "how far it is from float64", tolerance),
      has("drift") &&
        section("drift", "Drift ratio", "gradients' error over that of right runs", drift),
      (has("error") || (!has("drift") && points.some((p) => p.tier === "wrong"))) &&
        section("error", "Error", "the worst, over the fused budget in every tier", error),
    ),
  ];
}

// Changes, new dependencies and the ledger's reasons, newest first.
function historyEvents(points, describeRun, repository) {
  const rows = points.flatMap((point, i) => {
    const { change, differences, notes } = point;
    const accepted = notes?.accepted?.reason && describeAccepted(notes.accepted);
    const earlier = points[i - 1]?.notes?.accepted;
    const compare = (previous) =>
      previous && h("a", { href: compareLink(previous, point.run) }, "Compare");
    return [
      accepted &&
        accepted !== (earlier && describeAccepted(earlier)) && [
          describeRun(point),
          "Ledger",
          h("span.words", accepted),
          "",
        ],
      change && [
        describeRun(point),
        h("span.what", changeArrow(change), describeChange(change)),
        h("span.why", describeCause(change, { ...point, repository })),
        compare(change.previous_run),
      ],
      !change &&
        differences && [
          describeRun(point),
          "New dependencies, no change",
          differenceList(differences),
          compare(points[i - 1]?.run),
        ],
    ].filter(Boolean);
  });
  return rows.length
    ? table(["Commit", "What", "Why", ""], rows.reverse())
    : note("Nothing changed in these runs.");
}

function historyTable(points, describeRun) {
  const figures = [
    ["level", level],
    ["drift", figure],
    ["error", figure],
    ["cases", count],
  ].filter(([key]) => points.some((p) => p[key] != null));
  return table(
    ["Commit", "Tier", ...figures.map(([key]) => `#${key[0].toUpperCase()}${key.slice(1)}`), ""],
    points
      .map((p) => [
        describeRun(p),
        pill(stateOf(p)),
        ...figures.map(([key, show]) => show(p[key])),
        p.notes?.reason && h("span.muted", text(p.notes.reason)),
      ])
      .reverse(),
  );
}

views.series = ({ series, points, related, findings, stale, retired, more, repository }) => {
  const latest = Number(query.get("offset")) ? null : points.at(-1);
  const describeRun = (p) =>
    runLine(
      { ...p, id: p.run, main: true, repository },
      p.commit && p.commit === points[points.indexOf(p) - 1]?.commit,
    );
  const sibling = (s) => [s.variant, s.dtype].filter(Boolean).join(" ");
  const chips = groupBy(related, placeOf).map((place) =>
    h(
      "span",
      h("span.muted", placeOf(place[0])),
      place
        .sort((a, b) => text(a.variant).localeCompare(text(b.variant)) || byDtype(a, b))
        .map((s) =>
          h(
            "a.chip",
            { href: pageLink("series", s.id), "aria-current": s.id === series.id && "page" },
            sibling(s),
          ),
        ),
    ),
  );
  return [
    heading(
      [nameOf(series), " ", h("span.muted", series.dtype)],
      [
        latest &&
          (stale || retired
            ? pill("stale", `${retired ? "retired" : "stale"}, was ${stateOf(latest)}`)
            : pill(stateOf(latest))),
        joined([
          latest?.level > 0 && `level ${level(latest.level)}`,
          latest?.accepted && "accepted",
          latest?.blocks && "blocks the gate",
          points.some((p) => p.own) ? "your own op" : kindOfSeries(series, false),
          placeOf(series),
          text(latest?.notes?.reason),
        ]).join(""),
      ],
      button(fileLink(`series/${series.id}.csv`), "CSV"),
      button(fileLink(`series/${series.id}.svg`), "Badge"),
    ),
    retired && h("p.warning", withReason("The ledger has retired it", retired)),
    related.length > 1 && h("nav.chips", chips),
    points.length
      ? historyPlots(points, series.id)
      : note("It has no results here on the main branch."),
    pager(() => more),
    points.length > 0 && card("What changed", historyEvents(points, describeRun, repository)),
    findings.length > 0 && card("Findings", findingTable(findings)),
    points.length > 0 &&
      folded(
        plural(points.length, "result"),
        historyTable(points, describeRun),
        points.length <= 20,
      ),
  ];
};
