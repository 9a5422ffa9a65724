// Any two runs, side by side.
"use strict";

const NOTABLE = Math.log(1.25);

function pairUp(a, b, keyOf) {
  const sides = [...a.map((item) => [0, item]), ...b.map((item) => [1, item])];
  return groupBy(sides, ([, item]) => keyOf(item)).map((both) =>
    [0, 1].map((side) => both.find(([of]) => of === side)?.[1]),
  );
}

function environmentComparison(a, b, placeKey) {
  const rows = pairUp(environmentsOf(a.reports), environmentsOf(b.reports), placeKey).flatMap(
    ([x, y]) => {
      if (!x || !y) return [[placeOf(x ?? y), "", x ? "ran" : "–", y ? "ran" : "–"]];
      return pairUp(entries(x), entries(y), ([key]) => key)
        .filter(([before, after]) => text(before?.[1]) !== text(after?.[1]))
        .map((pair) => [
          placeOf(y),
          (pair[0] ?? pair[1])[0],
          ...pair.map((fact) => h("code", text(fact?.[1] ?? "–"))),
        ]);
    },
  );
  return rows.length ? table(["Where", "What", "A:", "B:"], rows) : note("Nothing differs.");
}

// A model's drift ratio, or an op's worst error over the `fused` budget.
const headline = (item) =>
  item.result.drift
    ? ["drift", number(item.result.drift.value)]
    : item.error != null
      ? ["error", item.error]
      : [];

function resultComparison(a, b, placeKey) {
  const keyOf = ({ series: s }) => [s.kind, s.name, s.variant, s.dtype, placeKey(s)];
  const rows = pairUp(a.results, b.results, keyOf)
    .map((pair) => {
      const [x, y] = pair.map((side) => side?.result);
      const alike = x && y && stateOf(x) === stateOf(y);
      const ratio = x && y ? headline(pair[1])[1] / headline(pair[0])[1] : NaN;
      const moved = Math.abs(Math.log(ratio)) || 0;
      const changed = (pair[0] ?? pair[1]).series.kind === "op" ? 2000 : 1000; // ops break models
      const weight =
        !x || !y ? -1 : !alike ? changed : x.level !== y.level ? 100 : Math.min(moved, 99);
      return { pair, ratio, weight };
    })
    .sort((p, q) => q.weight - p.weight);
  const side = (run, item) => {
    if (!item) return h("span.muted", "not run");
    const [name, value] = headline(item);
    return h(
      "a.side",
      { href: `${pageLink("run", run.id)}#${item.series.id}` },
      pill(stateOf(item.result)),
      h(
        "span.level",
        joined([level(number(item.result.level)), name && `${name} ${figure(value)}`]),
      ),
    );
  };
  const draw = (some) =>
    table(
      ["Name", "Where", "A:", "B:", "#B over A"],
      some.map(({ pair, ratio }) => {
        const { series } = pair[1] ?? pair[0];
        return [
          seriesLink(series),
          h("span.muted", placeOf(series)),
          side(a.run, pair[0]),
          side(b.run, pair[1]),
          ratio > 0 && ratio < Infinity ? `${figure(ratio)}×` : "",
        ];
      }),
    );
  const differing = rows.filter(({ weight }) => weight > NOTABLE);
  const unpaired = rows.filter(({ weight }) => weight < 0);
  const rest = rows.slice(differing.length, rows.length - unpaired.length);
  return [
    card(
      "Results that differ",
      differing.length
        ? draw(differing)
        : note("No tier or level differs, and no figure by more than a quarter."),
    ),
    unpaired.length > 0 && folded(`${count(unpaired.length)} in only one run`, draw(unpaired)),
    rest.length > 0 && folded(`${count(rest.length)} alike`, draw(rest)),
  ];
}

function runPicker(letter, { run }, known, linkWith) {
  const runs = known.some(({ id }) => id === run.id) ? known : [run, ...known];
  const words = (r) =>
    joined([
      shortCommit(r.commit),
      r.subject?.slice(0, 50),
      r.runners.join(", "),
      r.started.slice(0, 16).replace("T", " "),
    ]).join("");
  const select = h(
    "select",
    { "aria-label": `Run ${letter}`, change: () => location.assign(linkWith(select.value)) },
    runs.map((r) => h("option", { value: r.id, selected: r.id === run.id && "" }, words(r))),
  );
  return card(
    letter,
    h(
      "div.picker",
      runLine(run),
      h("span.why", verdictPill(run.verdict), verdictReason(run)),
      tally(run.counts),
      select,
    ),
  );
}

loaders.compare = async () => ({
  a: await load(addressOf("run", query.get("a"))),
  b: await load(addressOf("run", query.get("b"))),
});

views.compare = async ({ a, b }) => {
  const { main, other } = await load("runs");
  // Two runs that each have one target and runner are set against each other, whichever those are.
  const single = [a, b].every(
    ({ results }) => groupBy(results, ({ series }) => placeOf(series)).length === 1,
  );
  const placeKey = (item) => (single ? "" : placeOf(item));
  const only = (here, there) =>
    here.causes.filter((cause) =>
      cause.findings.some(
        (f) =>
          (single || there.run.runners.includes(f.runner)) &&
          !there.findings.some(({ id }) => id === f.id),
      ),
    );
  return [
    heading("Compare", null, button(compareLink(b.run.id, a.run.id), "Swap")),
    h(
      "div.plots",
      runPicker("A", a, [...main, ...other], (id) => compareLink(id, b.run.id)),
      runPicker("B", b, [...main, ...other], (id) => compareLink(a.run.id, id)),
    ),
    card(
      "Environment",
      environmentComparison(a, b, placeKey),
      h("span.muted", a.run.commit && a.run.commit === b.run.commit ? "at the same commit" : ""),
    ),
    only(b, a).length > 0 && card("Findings only in B", causeList(only(b, a), 5)),
    only(a, b).length > 0 && card("Findings only in A", causeList(only(a, b), 5)),
    resultComparison(a, b, placeKey),
  ];
};
