// Where this page is, links to the others, and loading their documents.
"use strict";

const settings = JSON.parse(document.getElementById("settings").textContent);
const query = new URLSearchParams(location.search);

const projectRoot = (name = settings.project) => `${settings.root}p/${name}/`;
const fileLink = (path) => projectRoot() + path;
const homeLink = (name) => projectRoot(name) + (settings.static ? "index.html" : "");
const addressOf = (view, id) => settings.pages[view].address.replace("*", id);

function pageLink(view, id) {
  if (view === settings.home) return homeLink();
  return fileLink(settings.static ? `${view}.html${id ? `?id=${id}` : ""}` : addressOf(view, id));
}

const compareLink = (a, b) => `${pageLink("compare")}?a=${a}&b=${b}`;
const webAddress = (address) => (/^https?:\/\//i.test(address ?? "") ? address : null);

// One of the project's documents: from the API, or in a static copy from a script.
async function load(path, wanted = { limit: 1000 }) {
  if (!settings.static) {
    const pairs = Object.entries(wanted).map(([key, value]) => [key, unisolated(text(value))]);
    const address = `${settings.root}api/v1/projects/${settings.project}/${path}`;
    const response = await fetch(`${address}?${new URLSearchParams(pairs)}`);
    const body = await response.json();
    if (!response.ok) throw new Error(body.error);
    return isolated(body);
  }
  return new Promise((resolve, reject) => {
    const missing = () => reject(new Error("this static copy does not have it"));
    if (!/^[\w-]+(\/[\w-]+)*$/.test(path)) return missing();
    const script = h("script", { src: fileLink(`${path}.js`), error: missing });
    script.addEventListener("load", () => resolve(isolated(script.delivered)));
    document.head.append(script);
  });
}
