// The panels beside and below the map. Each draws itself from the view.

const DASHES = ["4 3", "1 3", "7 3 1 3"];
const LISTED_EVENTS = 100;
const EVENT_TONES = new Map([
  ["fault", "bad"],
  ["fallback", "bad"],
  ["openflow_error", "bad"],
  ["handover", "warn"],
  ["healed", "good"],
]);

const series = (view, pick) => view.frames.map((frame) => [frame.t, pick(frame)]);

// A slice's settings, with the changes made through the API.
function settingsOf(view, index) {
  const { name } = scene.slices[index];
  const changes = view.past.filter(([, kind, subject]) => kind === "change" && subject === name);
  return Object.assign({}, scene.slices[index], ...changes.map((each) => JSON.parse(each[3])));
}

// For each allocator that has judged a slice: its violations so far, and its latest window.
function talliesOf(view, index) {
  const tallies = new Map();
  const add = (slice, name, violated, windows, latest) => {
    if (slice !== index) return;
    const old = tallies.get(name) ?? { violated: 0, windows: 0 };
    tallies.set(name, {
      ...old,
      ...latest,
      name,
      violated: old.violated + violated,
      windows: old.windows + windows,
    });
  };
  for (const row of view.earlier) add(...row);
  for (const { t, windows } of view.frames.slice(0, view.index + 1)) {
    for (const [slice, name, shadow, blocks, peak, ...counts] of windows) {
      add(slice, name, ...counts, { t, shadow, blocks, peak });
    }
  }
  const newest = Math.max(...[...tallies.values()].map((each) => each.t ?? 0));
  const role = (each) => (each.t !== newest ? "earlier" : each.shadow ? "shadow" : "acting");
  const rank = (each) => ["acting", "shadow", "earlier"].indexOf(each.role);
  return [...tallies.values()]
    .map((each) => ({ ...each, role: role(each) }))
    .sort((a, b) => rank(a) - rank(b));
}

function tallyRow({ name, role, blocks, violated, windows }, delta, mark) {
  const rate = windows ? violated / windows : 0;
  const tone = rate > delta ? "bad" : "good";
  const bar = html("i", { style: `width: ${Math.min(100, (25 * rate) / delta)}%` });
  return html(
    "tr",
    { title: `${violated} of ${windows} windows violated` },
    cell([mark, name, role !== "acting" && html("small", {}, ` ${role}`)]),
    cell(role === "earlier" ? "–" : rounded(blocks), "number"),
    windows ? cell(percent(rate), `number ${tone}`) : cell("idle", "number"),
    cell(html("div", { class: `gauge push ${tone}` }, bar, html("b"))),
  );
}

function drawSlice(view, index, card) {
  const settings = settingsOf(view, index);
  const colour = `var(${sliceColour(index)})`;
  const tallies = talliesOf(view, index);
  const find = (frame, test) => frame.windows.find((row) => row[0] === index && test(row));
  const acting = (frame) => find(frame, (row) => !row[2]);
  const all = view.frames.flatMap((frame) =>
    frame.windows.filter((row) => row[0] === index && row[2]),
  );
  const shadows = [...new Set(all.map((row) => row[1]))];
  const mbps = view.frame.delivered.find(([slice]) => slice === index)?.[1] ?? 0;
  const [title, chart, table] = card.children;
  title.replaceChildren(
    html("h2", {}, key("", colour), settings.name, html("small", {}, ` ${settings.routing}`)),
    html("span", { class: "push soft" }, `${rounded(mbps)} Mbit/s delivered`),
  );
  const lines = shadows.map((name, at) => ({
    points: series(view, (frame) => find(frame, (row) => row[2] && row[1] === name)?.[3]),
    colour: "var(--soft)",
    kind: "thin",
    dash: DASHES[at % DASHES.length],
  }));
  drawChart(
    chart,
    [
      { points: series(view, (frame) => acting(frame)?.[4]), colour: "var(--idle)", kind: "area" },
      ...lines,
      { points: series(view, (frame) => acting(frame)?.[3]), colour },
    ],
    view,
    { empty: "No window has been judged.", gap: 3 * Math.max(scene.step_s, scene.window_s) },
  );
  const mark = ({ name, role }) => {
    if (role === "acting") return key("", colour);
    const dash = DASHES[shadows.indexOf(name) % DASHES.length];
    const line = svg("path", {
      d: "M0,4h16",
      stroke: "var(--soft)",
      "stroke-dasharray": dash ?? "0 99",
    });
    return svg("svg", { width: 21, height: 8 }, line);
  };
  table.replaceChildren(
    headings(
      ["mean of the pools"],
      ["blocks", "number"],
      ["violated", "number"],
      [`δ = ${percent(settings.delta)}`, "number"],
    ),
    html(
      "tr",
      {},
      cell([key("area"), "peak demand"]),
      cell(rounded(tallies[0]?.peak), "number"),
      cell(""),
      cell(""),
    ),
    ...tallies.map((each) => tallyRow(each, settings.delta, mark(each))),
  );
}

function drawSlices(view) {
  const cards = byId("slices");
  const card = () =>
    html(
      "section",
      {},
      html("div", { class: "bar" }),
      html("div", { class: "chart" }),
      html("table"),
    );
  if (!cards.children.length) cards.append(...scene.slices.map(card));
  scene.slices.forEach((_, index) => drawSlice(view, index, cards.children[index]));
}

// A frame's probes between the chosen stations, as [slice, a, b, measured, geometric, nodes].
const probesOf = (view, frame) =>
  frame.paths.filter(([, a, b]) => linkKey(a, b) === linkKey(...view.pair));

function drawDelay(view) {
  const probes = view.frames.map((frame) => probesOf(view, frame));
  const lines = scene.slices.flatMap((_, index) => {
    const colour = `var(${sliceColour(index)})`;
    const column = (at) =>
      view.frames.map(({ t }, k) => [t, probes[k].find(([slice]) => slice === index)?.[at]]);
    return [
      { points: column(4), colour, kind: "thin" },
      { points: column(3), colour, kind: "dots" },
    ];
  });
  drawChart(byId("delay"), lines, view, {
    empty: "No probe between them has come back.",
    fromZero: false,
  });
  byId("pair").textContent = `ms, ${view.pair.map((node) => scene.names[node]).join(" – ")}`;
  const now = probes[view.index].filter((row) => row[4] != null);
  const mean = (at) => (now.reduce((sum, row) => sum + row[at], 0) / now.length).toFixed(1);
  byId("delay-now").textContent = now.length ? `${mean(3)} against ${mean(4)} ms` : "";
}

function drawLateness(view) {
  const lines = [
    ["links, median", "--load-0"],
    ["99th percentile", "--load-2"],
    ["switches", "--idle", "4 3"],
  ];
  const drawn = lines.map(([, colour, dash], at) => ({
    points: series(view, (frame) => frame.emulator?.[at]),
    colour: `var(${colour})`,
    dash,
  }));
  drawChart(byId("lateness"), drawn, view, { empty: "Nothing is measured yet." });
  const busy = view.frame.emulator?.[3];
  byId("lateness-keys").replaceChildren(
    ...lines.map(([name, colour, dash]) =>
      html("span", {}, key(dash ? "dashed" : "", `var(${colour})`), name),
    ),
    html("span", { class: "push" }, busy == null ? "" : `CPU ${Math.round(100 * busy)}%`),
  );
}

function drawEvents(view) {
  const plain = (kind, detail) =>
    kind === "change"
      ? Object.entries(JSON.parse(detail))
          .map(([name, value]) => `${name} = ${value}`)
          .join(", ")
      : detail;
  const rows = view.past
    .slice(-LISTED_EVENTS)
    .reverse()
    .map(([t, kind, subject, detail]) =>
      html(
        "tr",
        {},
        cell(`${t.toFixed(1)} s`, "number soft"),
        cell(kind.replaceAll("_", " "), `tight ${EVENT_TONES.get(kind) ?? ""}`),
        cell(subject),
        cell(plain(kind, detail)),
      ),
    );
  byId("events").replaceChildren(
    ...(rows.length ? rows : [html("tr", {}, cell("Nothing yet.", "soft"))]),
  );
}
