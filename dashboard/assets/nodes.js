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

// Text from a report must not reorder what stands beside it. Controls of direction are spelt out,
// and a line with right-to-left letters is isolated, once for a whole document.
const REORDERING = /[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;
const RIGHT_TO_LEFT =
  /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

function isolated(value) {
  if (typeof value === "string") {
    const spell = (c) => `<U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;
    const plain = value.replace(REORDERING, spell);
    if (!RIGHT_TO_LEFT.test(plain)) return plain;
    return plain.replace(/[^\n\r\x1c-\x1e\x85]+/g, "\u2066$&\u2069");
  }
  if (Array.isArray(value)) return value.map(isolated);
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map((pair) => pair.map(isolated)));
}

const unisolated = (words) => words.replace(/[\u2066\u2069]/g, "");
const unique = (items) => [...new Set(items.filter((item) => item != null).map(text))];
