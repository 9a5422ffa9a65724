// The frame of every page, and the start. A page's own script adds its view.
"use strict";

const views = {}; // by page: from its document to its nodes
const loaders = {}; // for a page whose document a static copy must put together

function frame() {
  const { project, view, pages } = settings;
  const inside = project && view !== "signIn";
  const current = pages[view]?.under ?? view;
  const tabs = Object.entries(pages)
    .filter(([, page]) => page.tab)
    .sort(([, a], [, b]) => a.place - b.place)
    .map(([name, { tab }]) =>
      h("a", { href: pageLink(name), "aria-current": name === current && "page" }, tab),
    );
  const signOut = async () => {
    await fetch(`${settings.root}session`, { method: "DELETE" });
    location.reload();
  };
  return h(
    "nav",
    h(
      "a.brand",
      { href: settings.root + (settings.static ? "index.html" : "") },
      h("img", { src: `${settings.root}assets/icon.svg`, alt: "" }),
      h("span", "ulpgate"),
    ),
    inside && tabs,
    h(
      "span.end",
      inside && h("span.project", project),
      settings.private && view !== "signIn" && h("button.button", { click: signOut }, "Sign out"),
    ),
  );
}

// The server puts the document in the page. A static copy's pages are shared, and load theirs.
async function pageDocument() {
  const given = isolated(JSON.parse(document.getElementById("document").textContent));
  const { view } = settings;
  return given ?? loaders[view]?.() ?? load(addressOf(view, query.get("id")));
}

async function start() {
  const main = document.querySelector("main");
  document.querySelector("header").append(frame());
  if (settings.project && settings.view !== "signIn") {
    const feed = { rel: "alternate", type: "application/atom+xml", href: fileLink("changes.atom") };
    document.head.append(h("link", feed));
  }
  try {
    fill(main, "main", [await views[settings.view](await pageDocument())]);
    drawPlots();
    if (location.hash === "#next") document.getElementById("next")?.scrollIntoView();
  } catch (error) {
    fill(main, "main", [views.error({ error: error.message })]);
    throw error;
  } finally {
    main.dataset.view = settings.view;
  }
}

// Which comes once every script has run.
addEventListener("DOMContentLoaded", start);
