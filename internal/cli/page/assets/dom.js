// Makes elements and words. Text from the data only ever becomes text nodes.

const byId = (id) => document.getElementById(id);

// The same query is in page.css.
const phone = matchMedia("screen and ((max-width: 52rem) or (max-height: 30rem))");

// el passes over children that are false or empty.
function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const button = (className, text, onclick) => Object.assign(el("button", className, text), { onclick });

// announce fills a live region, unless its words would stay the same: a screen reader would read them again.
function announce(region, ...children) {
  const next = el("div", "", ...children);
  if (next.textContent !== region.textContent) region.replaceChildren(...next.childNodes);
}

// keepNamesWhole stops a line from breaking at the hyphen in a name or a flag.
function keepNamesWhole(node) {
  for (const text of [...node.childNodes].filter((child) => child instanceof Text)) {
    text.replaceWith(...text.data.split(/(?<!\S)(?=\S*-)(\S{2,28})(?!\S)/).map((part, index) => (index % 2 ? el("span", "whole", part) : part)));
  }
  return node;
}

// Making a format is slow, and toLocaleString makes one at each call.
const number = new Intl.NumberFormat("en").format;
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const dotted = (...parts) => parts.filter(Boolean).join(" · ");

function listed(names, most = 6) {
  if (names.length > most) return `${names.slice(0, most - 1).join(", ")} and ${number(names.length - most + 1)} more`;
  return [names.slice(0, -1).join(", "), names.at(-1)].filter(Boolean).join(" and ");
}

// Any other mark is bad.
const TONES = { new: "good", cordoned: "warn", "near miss": "warn", unavailable: "warn" };
const toneOf = (mark) => (mark ? TONES[mark] ?? "bad" : "");
const badge = (word, tone = toneOf(word)) => el("span", `badge ${tone}`, word);

// tint gives an application's colour. Hues run from teal to magenta, which leaves red and amber for what is wrong.
function tint(node, app) {
  node.style.setProperty("--hue", 165 + ((0.36 + app * 0.618) % 1) * 175);
  return node;
}
