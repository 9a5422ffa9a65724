// One finding.
"use strict";

const HEAT = [0.1, 0.5, 1, 3, 30, 1000]; // the upper ends of the map's colours

// NaN is the worst of all. A cross marks each block that is over its budget.
function heatMap(evidence) {
  const rows = list(evidence.map).map(list);
  const columns = Math.max(0, ...rows.map((row) => row.length));
  if (!columns) return null;
  const room = Math.min(900, document.body.clientWidth - 64);
  const size = Math.max(14, Math.floor(Math.min(56, room / columns, 340 / rows.length)));
  const heatOf = (score) => HEAT.filter((end) => !(number(score) <= end)).length;
  const block = (score, column, row) => {
    const [x, y] = [column * size, row * size];
    const words = size >= 48 ? figure(score, 2) : heatOf(score) > 2 ? "×" : "";
    return svg(
      `g.heat${heatOf(score)}`,
      svg("title", `${figure(score)} times the budget`),
      svg("rect", { x, y, width: size - 1, height: size - 1, rx: 2 }),
      svg("text", { x: x + size / 2, y: y + size / 2 }, words),
    );
  };
  const axes = list(evidence.axes).map((axis) => `${text(axis.name)} (${count(axis.size)})`);
  const shape = {
    width: columns * size,
    height: rows.length * size,
    role: "img",
    "aria-label": "Error over budget, by block",
  };
  return h(
    "figure.map",
    h(
      "figcaption",
      joined([
        `Error over the eager budget in ${text(evidence.tensor)}`,
        axes.length > 1 && `down: ${axes.slice(0, -1).join(" × ")}`,
        axes.length > 0 && `across: ${axes.at(-1)}`,
      ]),
    ),
    h(
      "div.scroll",
      svg(
        "svg",
        shape,
        rows.map((row, r) => row.map((score, c) => block(score, c, r))),
      ),
    ),
    h(
      "div.key",
      [...HEAT, null].map((end, i) => h(`span.heat${i}`, end ? `≤ ${end}` : "more")),
    ),
  );
}

function evidenceCard(evidence) {
  const row = (w) => [
    h("code", `${text(evidence.tensor)}[${list(w.index).map(text).join(", ")}]`),
    figure(w.got, 8),
    figure(w.exact, 8),
    `±${figure(w.allowed, 2)}`,
    figure(w.score),
    figure(w.eager, 8),
  ];
  return card(
    "Where it is off",
    [
      heatMap(evidence),
      table(
        ["Worst elements", "#Got", "#Exact", "#Allowed", "#Score", "#Eager gives"],
        list(evidence.worst).map(row),
      ),
    ],
    h(
      "span.muted",
      `${count(evidence.failing)} of ${plural(evidence.elements, "element")} over budget`,
    ),
  );
}

// A key a line, which for a case is as short as it is clear.
function caseText(value, indent = "") {
  const nested =
    !Array.isArray(value) &&
    (!indent || entries(value).some(([, item]) => item.constructor === Object));
  if (!nested || indent.length > 2)
    return JSON.stringify(value).replace(/"(\\.|[^"])*"|([,:])/g, (all, _, mark) =>
      mark ? `${mark} ` : all,
    );
  const lines = Object.entries(value).map(
    ([key, item]) => `${indent}  ${JSON.stringify(key)}: ${caseText(item, `${indent}  `)}`,
  );
  return `{\n${lines.join(",\n")}\n${indent}}`;
}

// Only a reproducer's own text is posted.
function reproducerNeeds({ reproducer, folder, case: failing }) {
  const inC = text(reproducer.name).endsWith(".c");
  if (!inC && !/tensors\.pt|(import|from) repro_|^CASE: dict/m.test(reproducer.text)) return null;
  const needs = inC ? "ulpgate/target.h and any tensors.bin" : "any tensors.* and .py files";
  return [
    `It may not run alone. It needs ${needs} from `,
    folder ? h("code", text(folder)) : "the finding's folder",
    " on the machine that ran it. ",
    failing && !failing.file && "The commands under What next need none of those.",
  ];
}

// What the status rests on.
function statusFacts({ status, ended, flaky }) {
  const why =
    flaky === true
      ? "It is flaky, so a pass shows little."
      : "Its case has not been seen to pass as it was, on the same kind of device.";
  return [
    ["Passed at", status === "fixed" && runLine(ended)],
    ["Accepted at", status === "accepted" && ended && runLine(ended)],
    ["Not seen at", status === "not_seen" && [runLine(ended), h("div.muted", why)]],
  ];
}

views.finding = (page) => {
  const { finding, detail, sightings, origin, suspect } = page;
  const culprit = finding.culprit ?? suspect;
  const { known } = finding;
  const { reproducer } = detail;
  const download = (name, words, saved) =>
    button(fileLink(`findings/${finding.id}/${name}`), words, saved);
  const has = (part) => part?.constructor === Object;
  const hasCase = has(detail.case) && !page.verification; // that `replay` takes
  const shownCase = Object.fromEntries(entries(detail.case).filter(([key]) => key !== "definition"));
  const shrunk = detail.shrunk !== false && !detail.carried;
  return [
    heading(
      findingTitle(finding),
      [
        findingStatus(finding),
        pill(text(finding.tier)),
        joined([
          text(finding.kind),
          text(finding.dtype),
          placeOf(finding),
          text(finding.label),
        ]).join(""),
      ],
      has(reproducer) && download("reproducer", "Download reproducer", text(reproducer.name)),
      hasCase && download("case.json", "Download case", "case.json"),
      finding.series && button(pageLink("series", finding.series), "History"),
      culprit &&
        button(`${pageLink("findings")}#q=${encodeURIComponent(unisolated(culprit))}`, "Its cause"),
    ),
    h(
      "section.card",
      facts([
        [detail.model ? "The call" : shrunk ? "Smallest case" : "A case", text(detail.summary)],
        ["Solution", text(detail.path)],
        ["Fails", detail.arguments && findingWords(detail)],
        ["Fails when", text(detail.fails_when)],
        ["Message", detail.message && h("span.lines", text(detail.message))],
        [
          "In the model",
          detail.model &&
            joined([
              text(detail.model),
              text(detail.variant),
              detail.step != null && `step ${text(detail.step)}`,
              text(detail.layer),
            ]),
        ],
        ["Flaky", detail.flaky && "the same case passes at times"],
        [
          "Known",
          known &&
            joined([
              text(known.reason),
              text(known.owner),
              known.expires && `until ${text(known.expires)}`,
            ]),
        ],
        [
          "Suspect",
          suspect && `${suspect}: it is newly wrong in the same run, and this finding names no op`,
        ],
        ["Ops", list(finding.ops).map(text).join(", ")],
        ["Op", detail.case?.definition && "your own"],
        ["Origin", describeOrigin(origin)],
        ["First seen", runLine(finding.first_seen)],
        ["Last seen", runLine(finding.last_seen)],
        ["Seen in", plural(sightings, "run")],
        ...statusFacts(finding),
        ["Reproducer", has(reproducer) && reproducerNeeds(detail)],
        ["No reproducer", text(detail.no_reproducer)],
      ]),
    ),
    h("div", { id: "next" }, nextSteps(page)),
    page.same_cause.length > 0 && card("The same cause", paged(page.same_cause, findingTable, 10)),
    has(detail.evidence) && evidenceCard(detail.evidence),
    hasCase &&
      card(
        "The case",
        h("pre.lines", caseText(shownCase)),
        detail.case.file &&
          h(
            "span.muted",
            `Replaying it needs ${text(detail.case.file)}, which stays in the finding's folder.`,
          ),
      ),
    has(reproducer) && folded(text(reproducer.name), h("pre", text(reproducer.text))),
  ];
};
