// The page's data, and ways to build its elements. Strings only ever become text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { scene } = data;

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node[key] = value;
    else if (value !== false) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const cell = (content, kind = "") => html("td", { class: kind }, content);
const headings = (...titles) =>
  html(
    "tr",
    {},
    titles.map(([title, kind]) => html("th", { class: kind ?? "" }, title)),
  );
const key = (kind, colour) => html("i", { class: `key ${kind}`, style: `color: ${colour}` });

const sliceColour = (index) => `--slice-${index % 6}`;
const rounded = (value) => (value == null ? "–" : String(Number(value.toPrecision(3))));
const percent = (share) => `${rounded(100 * share)}%`;
const linkKey = (a, b) => (a < b ? `${a} ${b}` : `${b} ${a}`);
