"use strict";
// Names come from users' files: they are only ever added as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const number = (value) => value == null ? "–" : value.toLocaleString("en", { maximumSignificantDigits: 3 });
const rgb = (colour) => `rgb(${colour})`;
const swatch = (background, className = "") => element("i", { className, style: `background: ${background}` });
const radios = [];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Each page defines `choose`.
function addChoice(holder, key, title, choices) {
  const labels = choices.map(([value, text]) => {
    const input = element("input", { type: "radio", name: key, onchange: () => choose(key, value) });
    radios.push({ key, value, input });
    return element("label", {}, input, text);
  });
  const group = element("div", {}, element("span", {}, title), element("div", {}, ...labels));
  group.setAttribute("role", "radiogroup");
  group.setAttribute("aria-label", title);
  byId(holder).append(group);
}

function fillTable(id, headings, rows) {
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  byId(id).replaceChildren(element("thead", {}, head), element("tbody", {}, ...rows));
}
