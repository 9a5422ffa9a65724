// Long lists: a page of them at a time, and the controls that filter and sort them.
"use strict";

const onPhone = () => matchMedia("(max-width: 720px)").matches;
const pageSize = () => (onPhone() ? 10 : 20);

function pageTurner(start, shown, total, more, turn) {
  const step = (words, by, possible) =>
    h("button.button", { disabled: !possible && "", click: () => turn(by) }, words);
  const range = `${count(start + 1)}–${count(start + shown)}${total ? ` of ${count(total)}` : ""}`;
  return (
    (start > 0 || more) &&
    h("nav.turner", h("span.muted", range), step("Previous", -1, start > 0), step("Next", 1, more))
  );
}

// `draw` is given the items of one page.
function paged(items, draw, size = pageSize()) {
  if (items.length <= size) return draw(items);
  const place = h("div");
  const show = (start) => {
    const some = items.slice(start, start + size);
    const turn = (by) => show(start + by * size);
    place.replaceChildren();
    fill(place, "div", [
      [draw(some), pageTurner(start, some.length, items.length, start + size < items.length, turn)],
    ]);
  };
  show(0);
  return place;
}

// A search box named `q` unless `name` says otherwise, a menu for each of `menus`, as [key, label,
// [[value, words], ...]], and a box for each of `boxes`, as [key, words]. The choice is kept in the
// address, so that it can be linked to. `choose` is given it after each change.
function controls({ name = "q", hint, menus = [], boxes = [] }, choose) {
  const given = new URLSearchParams(location.hash.slice(1));
  const search = h("input", { type: "search", name, placeholder: hint, "aria-label": "Filter" });
  search.value = given.get(name) ?? "";
  const selects = menus.map(([key, label, options]) =>
    h(
      "select",
      { name: key, "aria-label": label },
      options.map(([value, words]) =>
        h("option", { value, selected: value === given.get(key) && "" }, words),
      ),
    ),
  );
  const ticks = boxes.map(([key]) =>
    h("input", { type: "checkbox", name: key, checked: given.has(key) && "" }),
  );
  const chosen = () =>
    Object.fromEntries([
      ...[search, ...selects].filter((c) => c.value).map((c) => [c.name, c.value]),
      ...ticks.filter((c) => c.checked).map((c) => [c.name, ""]),
    ]);
  let last = `${new URLSearchParams(chosen())}`;
  const input = () => {
    const now = `${new URLSearchParams(chosen())}`;
    if (now === last) return;
    last = now;
    history.replaceState(null, "", `#${now}`);
    choose(chosen());
  };
  const labels = ticks.map((tick, i) => h("label", tick, boxes[i][1]));
  return { chosen, node: h("div.filters", { input, change: input }, search, selects, labels) };
}

// The controls, and under them what `draw` makes of the choice.
function filtered(spec, draw) {
  const place = h("div");
  const show = (chosen) => {
    place.replaceChildren();
    fill(place, "div", [[draw(chosen)]]);
  };
  const { node, chosen } = controls(spec, show);
  show(chosen());
  return [node, place];
}

const menuOf = (all, values, words = String) => [["", all], ...values.map((v) => [v, words(v)])];

function hasWords(typed = "", ...parts) {
  const all = parts.flat(Infinity).map(text).join(" ").toLowerCase();
  return typed
    .toLowerCase()
    .split(" ")
    .every((word) => all.includes(word));
}
