// Results as a table for each kind.
"use strict";

const KINDS = [
  ["model", "Models"],
  ["op", "Ops"],
  ["quantised op", "Quantised ops"],
  ["own op", "Your own ops"],
  ["checkpoint", "Checkpoints"],
  ["solution", "Solutions"],
];

// What the ledger accepts needs none, and nor does what the gate lets go undecided.
function needsAttention(cell, state) {
  if (cell.blocks || cell.stale) return true;
  if (["wrong", "lossy", "error"].includes(state)) return !cell.accepted;
  return cell.blocks == null && state === "undecided";
}

// Names down, and targets, runners and dtypes across. Rows with a cell that is `urgent` come first,
// and of those the ones that are more than stale.
function matrix(cells, drawCell) {
  const byText = (of) => (a, b) => of(a[0]).localeCompare(of(b[0]), "en", { numeric: true });
  const places = groupBy(cells, (c) => [c.target, c.runner])
    .sort(byText(placeOf))
    .map((place) =>
      groupBy(place, (c) => c.dtype)
        .map(([c]) => c)
        .sort(byDtype),
    );
  const edge = (i) => (i ? "" : ".edge");
  const urgent = (row) => Math.max(...row.map((c) => (c.urgent ? (c.onlyStale ? 1 : 2) : 0)));
  const rows = groupBy(cells, (c) => [c.name, c.variant])
    .sort(byText(nameOf))
    .sort((a, b) => urgent(b) - urgent(a));
  const drawRow = (row) => {
    const at = (column) => {
      const cell = row.find((c) =>
        ["target", "runner", "dtype"].every((key) => c[key] === column[key]),
      );
      return cell ? drawCell(cell) : h("span.absent", { title: "never measured" }, "–");
    };
    return h(
      "tr",
      h(
        "th",
        { scope: "row" },
        row[0].name.split(/(?<=_)/).map((word) => [word, h("wbr")]),
        row[0].variant && h("span.variant", row[0].variant),
      ),
      places.map((place) => place.map((column, i) => h(`td${edge(i)}`, at(column)))),
    );
  };
  const placeHead = (place) =>
    h(
      "th.edge",
      { colspan: place.length, scope: "colgroup" },
      h("b", placeOf(place[0])),
      h("span.variant", text(place[0].device)),
    );
  const dtypeHeads = (place) => place.map((c, i) => h(`th${edge(i)}`, { scope: "col" }, c.dtype));
  const draw = (some) => {
    const grid = h(
      "table.matrix",
      h(
        "thead",
        h("tr", h("td", { rowspan: 2 }), places.map(placeHead)),
        h("tr", places.map(dtypeHeads)),
      ),
      h("tbody", some.map(drawRow)),
    );
    grid.style.setProperty("--columns", places.flat().length);
    return h("div.scroll", grid);
  };
  return paged(rows, draw, 10);
}

// A dtype that is skipped does not say whose its op is, so `all` the cells tell.
function matrices(cells, drawCell, all = cells) {
  const own = new Set(all.filter((c) => c.own).map((c) => `${c.target} ${c.name}`));
  const kindOf = (c) => kindOfSeries(c, own.has(`${c.target} ${c.name}`));
  // A solution's target is its problem. There may be hundreds, so they go down and not across.
  const turned = (c) =>
    c.kind === "solution" ? { ...c, name: c.target, variant: c.name, target: "verify" } : c;
  const order = ([c]) => KINDS.findIndex(([kind]) => kind === kindOf(c)) + 1 || KINDS.length + 1;
  return groupBy(cells, kindOf)
    .sort((a, b) => order(a) - order(b))
    .map((ofKind) =>
      card(KINDS[order(ofKind) - 1]?.[1] ?? ofKind[0].kind, matrix(ofKind.map(turned), drawCell)),
    );
}
