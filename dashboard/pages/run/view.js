// One run.
"use strict";

const factsOf = (environment) =>
  entries(environment).filter(([key]) => key !== "target" && key !== "runner");

function lossPlots(curves) {
  const [loss, exact, band] = ["loss", "exact", "band"].map((key) =>
    list(curves[key]).map((v) => plotted(v)),
  );
  const steps = loss.map((_, step) => step);
  const options = {
    x: { title: { display: true, text: "step", padding: 0 } },
    tooltip: { title: (items) => `Step ${items[0]?.label}` },
  };
  const around = (centre) => {
    const edge = (sign) => steps.map((i) => (band[i] == null ? null : centre(i) + sign * band[i]));
    const style = { borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, pointStyle: "rect" };
    return [
      line("Noise band", edge(1), "band", { ...style, fill: "+1" }),
      line("", edge(-1), "band", style),
    ];
  };
  const error = steps.map((i) => (loss[i] == null || exact[i] == null ? null : loss[i] - exact[i]));
  const ticks = { maxTicksLimit: 7, callback: (value) => figure(value) };
  return [
    h(
      "figure",
      h("figcaption", "Loss"),
      plot("loss", "Loss at each step, against float64", () =>
        chart(
          steps,
          [
            guide("float64", exact, "text"),
            line("Loss", loss, "first", { pointRadius: 1.5 }),
            ...around((i) => exact[i]),
          ],
          { ticks },
          options,
        ),
      ),
    ),
    h(
      "figure",
      h("figcaption", "Loss minus float64's"),
      plot("error", "The loss's error, against the noise band", () =>
        chart(
          steps,
          [line("Error", error, "first", { pointRadius: 1.5 }), ...around(() => 0)],
          { ticks },
          options,
        ),
      ),
    ),
  ];
}

function layerPlot(drift) {
  const layers = entries(drift.layers);
  const values = layers.map(([, value]) => plotted(value));
  const describe = () => {
    const paints = values.map((value) => colour(value > drift.limit ? "wrong" : "first"));
    const bars = {
      type: "bar",
      label: "Drift ratio",
      data: values,
      backgroundColor: paints,
      maxBarThickness: 28,
      pointStyle: "rect",
    };
    return chart(
      layers.map(([name]) => name),
      [
        guide(
          "Limit",
          values.map(() => plotted(drift.limit)),
          "wrong",
        ),
        bars,
      ],
      scaleFor([...values, plotted(drift.limit)]),
      { x: { offset: true, ticks: { autoSkip: layers.length > 16 } } },
    );
  };
  return (
    layers.length > 0 &&
    h("figure", h("figcaption", "Drift by layer"), plot("layers", "Drift ratio by layer", describe))
  );
}

const solutionFacts = (result) => [
  ["File", text(result.path)],
  ...Object.entries(CASE_GROUPS).map(([group, words]) => [
    `On ${words}`,
    result[`tier_on_${group}`] ? pill(text(result[`tier_on_${group}`])) : "no case decided",
  ]),
  ["The reference", result.reference_tier && `is ${text(result.reference_tier)} as it is shipped`],
  ["First refusal", text(result.declined_reason)],
];

function resultFacts(result) {
  const { drift, failure } = result;
  const site = (of, place) =>
    joined([of.step != null && `step ${text(of.step)}`, text(place)], ", ").join("");
  return facts([
    ["Reason", text(result.reason)],
    ["Note", text(result.note)],
    ["Judged", result.judging === "drift_only" && "by drift only: no kernel's call could be"],
    [
      "Failure",
      failure && joined([text(failure.message), text(failure.op), site(failure, failure.layer)]),
    ],
    [
      "Reference",
      result.offers?.reference && `your own, with the digest ${text(result.offers.reference)}`,
    ],
    ["Ledger", result.accepted && describeAccepted(result.accepted)],
    [
      "Drift ratio",
      drift &&
        `${figure(drift.value)} (limit ${figure(drift.limit)}), at ${site(drift, drift.parameter)}`,
    ],
    ...entries(result.tolerance).map(([key, t]) => [
      TOLERANCES.find(([known]) => known === key)?.[1] ?? key,
      `tolerance ${figure(t.value, 2)} (limit ${figure(t.limit, 2)}), ` +
        (t.undecided
          ? "undecided: a run that learnt nothing would pass"
          : `level ${level(number(t.level)) || "–"}`),
    ]),
    ...(result.kind === "solution" ? solutionFacts(result) : []),
    [
      "Kernels",
      Array.isArray(result.kernels)
        ? result.kernels.map(text).join(", ") || "none was seen"
        : entries(result.kernels)
            .map(([name]) => name)
            .join(", "),
    ],
    [
      "Not run",
      joined(
        entries(result.unfused).map(([name, why]) => h("span", { title: text(why) }, name)),
        ", ",
      ),
    ],
    [
      "Cases",
      joined(
        [
          count(result.cases),
          ...["failed", "declined", "avoided", "unstable"].map(
            (key) => result[key] > 0 && `${count(result[key])} ${key}`,
          ),
        ],
        ", ",
      ),
    ],
  ]);
}

function resultCard({ series, result }) {
  // A solution's outputs have no tiers of their own.
  const outputs = entries(result.kind === "solution" ? {} : result.outputs).map(([name, o]) => [
    name,
    pill(text(o.tier ?? "undecided")),
    figure(o.worst_error ?? (o.tier === "fused" ? o.worst_score : null)),
    count(o.evidence),
    count(o.cases),
  ]);
  return card(
    [
      nameOf(series),
      " ",
      h("span.muted", `${series.dtype} · ${placeOf(series)}`),
      pill(stateOf(result)),
    ],
    [
      h(
        "div.figures",
        result.curves && lossPlots(result.curves),
        result.drift && layerPlot(result.drift),
      ),
      h(
        "div.columns",
        resultFacts(result),
        outputs.length > 0 &&
          table(["Output", "Tier", "#Error over the fused budget", "#Evidence", "#Cases"], outputs),
      ),
    ],
    h("a", { href: pageLink("series", series.id) }, "History"),
  );
}

// The result that the address names; or else the worst failure, an op's before a model's; or else a
// model, which has the most to show.
function chosenResult(results) {
  const place = h("div", { id: "result" });
  const order = ["wrong", "lossy", "error", "eager", "fused", "undecided", "skipped"];
  const rank = ({ result, accepted }) => {
    const at = order.indexOf(stateOf(result));
    const failing = at < 3 && !accepted;
    return failing ? 2 * at + !!result.curves : 10 + 2 * (accepted ? 3 : at) - 3 * !!result.curves;
  };
  const show = () => {
    const chosen =
      results.find(({ series }) => `#${series.id}` === location.hash) ??
      results.reduce((a, b) => (rank(b) < rank(a) ? b : a));
    place.replaceChildren(resultCard(chosen));
  };
  addEventListener("hashchange", () => {
    show();
    drawPlots();
    place.scrollIntoView({ block: "nearest" });
  });
  show();
  return place;
}

function runSubtitle(run, reports) {
  const seconds = reports.reduce((sum, report) => sum + (number(report.seconds) || 0), 0);
  return joined([
    commitLink(run.commit, run.repository),
    run.pull_request != null && `pull request ${run.pull_request}`,
    run.branch,
    run.dirty && "uncommitted changes",
    when(run.started),
    [...new Set(reports.map((report) => text(report.command)))].join(", "),
    reports.length > 1 && plural(reports.length, "report"),
    seconds > 0 && `${figure(seconds)} s`,
  ]);
}

function runBanner({ run, verdicts, causes }) {
  const [state, title] = {
    passed: ["fused", "The gate passes this run"],
    partial: ["undecided", "The gate passes what has reported"],
    incomplete: ["error", "The gate blocks: not everything was checked"],
    blocked: ["wrong", "The gate blocks this run"],
  }[run.verdict] ?? ["undecided", "The gate has no verdict on this run"];
  const words = joined([
    run.blocked_by.length > 0 && h("span", "At fault: ", h("b", someOf(run.blocked_by))),
    run.awaited.length > 0 && `This run has no report from ${someOf(run.awaited)}`,
    !run.verdict && "Only a report of ulpgate ci has one",
  ]);
  return banner(
    state,
    title,
    words.length > 0 && words,
    causes.length > 0 && causeList(causes, 5),
    obstacleTable(verdicts),
    verdicts.length > 0 && verdictTable(verdicts),
  );
}

views.run = (page) => {
  const { run, previous, reports, results } = page;
  const environments = environmentsOf(reports);
  const cells = results.map(({ series, result, accepted, own }) => {
    const blocks = run.verdict ? result.blocks === true : null;
    return {
      ...series,
      result,
      accepted,
      own,
      urgent: needsAttention({ blocks, accepted }, stateOf(result)),
      device: environments.find((e) => placeOf(e) === placeOf(series))?.device,
    };
  });
  const drawCell = ({ id, result, accepted }) =>
    h(
      `a.cell.${stateOf(result)}${accepted ? ".accepted" : ""}`,
      { href: `#${id}`, title: text(result.reason) },
      pill(stateOf(result)),
      h(
        "span.level",
        joined(
          [level(number(result.level)), accepted && "accepted", result.blocks === true && "blocks"],
          ", ",
        ),
      ),
    );
  const environmentList = (e) =>
    h("div", h("h3", placeOf(e)), facts(factsOf(e).map(([key, value]) => [key, text(value)])));
  return [
    heading(
      run.subject ?? `Run ${run.id}`,
      h("span", runSubtitle(run, reports)),
      previous &&
        button(
          compareLink(previous.id, run.id),
          run.main ? "Compare with the run before" : "Compare with main",
        ),
      webAddress(run.url) && button(run.url, "CI job"),
      button(fileLink(`runs/${run.id}.csv`), "CSV"),
    ),
    runBanner(page),
    runWarnings(reports),
    h("p.summary", tally(run.counts), !run.main && tag("not part of the main branch's history")),
    results.length > 0 && chosenResult(results),
    matrices(cells, drawCell),
    card(
      "Environment",
      paged(environments, (some) => h("div.columns", some.map(environmentList)), 3),
    ),
    !settings.static &&
      note(
        "To delete this run, beside the server: ",
        h("code", `ulpgate delete ${run.id} --project ${settings.project}`),
      ),
  ];
};
