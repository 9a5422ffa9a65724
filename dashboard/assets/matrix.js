// Results as a table for each kind.
"use strict";

const KINDS = [
  ["model", "Models"],
  ["op", "Ops"],
  ["checkpoint", "Checkpoints"],
];

// Names down, and targets, runners and dtypes across.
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
  const rows = groupBy(cells, (c) => [c.name, c.variant])
    .sort(byText(nameOf))
    .map((row) => {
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
    });
  const placeHead = (place) =>
    h(
      "th.edge",
      { colspan: place.length, scope: "colgroup" },
      h("b", placeOf(place[0])),
      h("span.variant", text(place[0].device)),
    );
  const dtypeHeads = (place) => place.map((c, i) => h(`th${edge(i)}`, { scope: "col" }, c.dtype));
  const grid = h(
    "table.matrix",
    h(
      "thead",
      h("tr", h("td", { rowspan: 2 }), places.map(placeHead)),
      h("tr", places.map(dtypeHeads)),
    ),
    h("tbody", rows),
  );
  grid.style.setProperty("--columns", places.flat().length);
  return h("div.scroll", grid);
}

function matrices(cells, drawCell) {
  const order = (kind) => KINDS.findIndex(([k]) => k === kind) + 1 || KINDS.length + 1;
  return groupBy(cells, (c) => c.kind)
    .sort((a, b) => order(a[0].kind) - order(b[0].kind))
    .map((ofKind) =>
      card(KINDS[order(ofKind[0].kind) - 1]?.[1] ?? ofKind[0].kind, matrix(ofKind, drawCell)),
    );
}
