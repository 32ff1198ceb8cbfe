// The page's data, and how it puts numbers into words. Preact makes strings only into text nodes.

const { useLayoutEffect, useRef, useState } = preactHooks;
const html = htm.bind(preact.h);
const data = JSON.parse(document.getElementById("data").textContent);
const { scene } = data;

const SLICE_COLOURS = [
  ...["#e0701a", "#1aa3cc", "#b544a5", "#a08a00", "#5a6fe0", "#0f9688"],
  ...["#a8714c", "#e873a0", "#7f9c2c", "#8f5fd0", "#5f8899", "#d9a51c"],
];
// Beyond those, hues a golden angle apart.
const sliceColour = (index) => SLICE_COLOURS[index] ?? `hsl(${(137.5 * index) % 360} 45% 48%)`;
const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);

const rounded = (value) => (value == null ? "–" : String(Number(value.toPrecision(3))));
const percent = (share) => (share == null ? "–" : `${rounded(100 * share)}%`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);
const linkKey = (a, b) => (a < b ? `${a} ${b}` : `${b} ${a}`);
const namedRow = (keys) => (row) => Object.fromEntries(keys.map((key, at) => [key, row[at]]));

// The two largest units of a length of time.
function duration(seconds) {
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  const units = [
    [2 * 86400, 3600, 24, "d", "h"],
    [7200, 60, 60, "h", "min"],
    [0, 1, 60, "min", "s"],
  ];
  const [, small, times, largeName, smallName] = units.find(([from]) => seconds >= from);
  const count = Math.round(seconds / small);
  const rest = count % times ? ` ${count % times} ${smallName}` : "";
  return `${Math.floor(count / times)} ${largeName}${rest}`;
}

const Key = ({ kind = "", colour }) => html`<i class="key ${kind}" style=${{ color: colour }} />`;
const SliceName = ({ index }) =>
  html`<${Key} colour=${sliceColour(index)} />${scene.slices[index].name}`;

// Its content is built only while it is open.
function Fold({ title, isOpen = false, children, id }) {
  const [chosen, choose] = useState(null);
  const open = chosen ?? isOpen;
  const toggle = (event) => {
    event.preventDefault();
    choose(!open);
  };
  return html`<details id=${id} open=${open}>
    <summary onClick=${toggle}>${title}</summary>
    ${open && children()}
  </details>`;
}

// The first rows of a table, and a button for the rest. On paper it has them all.
function FirstRows({ rows, first, columns, children }) {
  const [isWhole, showWhole] = useState(false);
  const shown = isWhole || view.isPrinting ? rows : rows.slice(0, first);
  return html`${shown.map(children)}
  ${shown.length < rows.length &&
  html`<tr>
    <td colspan=${columns}>
      <button onClick=${() => showWhole(true)}>Show all ${rows.length.toLocaleString("en")}</button>
    </td>
  </tr>`}`;
}
