// Changes and their causes, wherever they are listed.
"use strict";

const CAUSES = {
  code: ["code", "The commit differs and the dependencies do not"],
  dependency: ["dependency", "A dependency differs and the commit does not"],
  both: ["code or dependency", "Both the commit and a dependency differ"],
  rerun: ["same code and dependencies", "Other cases, another processor, or a flaky result"],
};

function describeChange(change) {
  const { what, before, after } = change;
  if (what === "tier" || what === "status") return [pill(before), " → ", pill(after)];
  if (what === "level") return `level ${level(before)} → ${level(after)}`;
  const factor = figure(Math.max(after / before, before / after), 2);
  return [
    `${what} ${figure(before, 2)} → ${figure(after, 2)} `,
    h(
      "span.muted",
      `(${factor}× ${change.worse ? "higher" : "lower"}${change.confirmed ? "" : ", seen once"})`,
    ),
  ];
}

const differenceList = (all) => h("span.muted", all.map(describeDifference).join(", "));

function describeCause(change) {
  const [words, title] = CAUSES[change.cause];
  return [
    h(`span.tag.${change.cause === "code" ? "plain" : "dependency"}`, { title }, words),
    change.differences.length > 0 && differenceList(change.differences),
    change.processor &&
      h(
        "span.muted",
        { title: describeDifference({ key: "processor", ...change.processor }) },
        "on another processor",
      ),
    change.worse && change.accepted?.reason && h("span.muted", describeAccepted(change.accepted)),
  ];
}

// Changes that read the same share a line.
function changeLines(changes) {
  const keyOf = (c) => [
    c.what,
    c.before,
    c.after,
    c.cause,
    c.differences,
    c.processor,
    c.accepted,
    placeOf(c.series),
  ];
  return groupBy(changes, keyOf).map((alike) => {
    const links = (ofName) =>
      h(
        "span.named",
        nameOf(ofName[0]),
        ofName
          .sort(byDtype)
          .map((s) => [" ", h("a", { href: pageLink("series", s.id) }, s.dtype || "history")]),
      );
    const named = groupBy(
      alike.map((change) => change.series),
      nameOf,
    ).map(links);
    return h(
      "li",
      h("span.what", arrow(alike[0].worse), describeChange(alike[0])),
      h("span.where", joined(named, ", ")),
      h("span.where.muted", placeOf(alike[0].series)),
      h("span.why", describeCause(alike[0])),
    );
  });
}

function changeFeed(feed) {
  if (!feed.length) return note("No tier, level or figure has changed on the main branch.");
  return feed.map(({ run, total, changes }) => {
    const more = total - changes.length;
    const href = compareLink(changes[0].previous_run, run.id);
    return h(
      "div.change",
      h(
        "div.change-head",
        runLine(run, run.commit && run.commit === changes[0].previous_commit),
        h("a", { href }, more ? `${count(more)} more: compare` : "Compare"),
      ),
      h("ul", changeLines(changes)),
    );
  });
}
