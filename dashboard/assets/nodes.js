// Everything goes into a page as nodes and text, never as markup.
"use strict";

function fill(node, spec, children) {
  const classes = spec.split(".").slice(1);
  if (classes.length) node.setAttribute("class", classes.join(" "));
  const first = children[0];
  if (first && Object.getPrototypeOf(first) === Object.prototype) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (typeof value === "function") node.addEventListener(name, value);
      else if (value != null && value !== false) node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "")
      node.append(child instanceof Node ? child : text(child));
  }
  return node;
}

// h("a.wide", {href}, "text", ...). A report's value must pass through text() to come first.
const h = (spec, ...children) => fill(document.createElement(spec.split(".")[0]), spec, children);
const svg = (spec, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", spec.split(".")[0]), spec, children);

const text = (value) =>
  value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value);
const list = (value) => (Array.isArray(value) ? value.filter((item) => item != null) : []);
const entries = (value) =>
  value && typeof value === "object" ? Object.entries(value).filter(([, v]) => v != null) : [];

function joined(items, separator = " · ") {
  return items.filter(Boolean).flatMap((item, i) => (i ? [separator, item] : [item]));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}
