// Each slice's card: what it offered and was granted, by station too, and its allocators.

const DASHES = [[4, 3], [1, 3], [7, 3, 1, 3]];
// With more slices than this, only the cards of those that miss their SLAs start open.
const OPEN_CARDS = 4;

const ofSlice = (rows, index) => rows.filter(({ slice }) => slice === index);
const isSparse = scene.window_s > scene.step_s;

function RadioHead({ first }) {
  const titles = ["offered", "granted", "dropped", "queued"];
  return html`<tr>
    <th>${first}</th>
    ${titles.map((title) => html`<th class="number">${title}</th>`)}
  </tr>`;
}

const wait = (ms) => (ms == null ? "–" : ms < 1000 ? `${rounded(ms)} ms` : duration(ms / 1000));

function RadioRow({ title, row = {} }) {
  const share = row.offered_mbps ? row.dropped_mbps / row.offered_mbps : null;
  return html`<tr>
    <td>${title}</td>
    <td class="number">${rounded(row.offered_mbps)}</td>
    <td class="number">${rounded(row.granted_mbps)}</td>
    <td class="number ${share >= 0.01 ? "warn" : ""}">${percent(share)}</td>
    <td class="number">${wait(row.queued_ms)}</td>
  </tr>`;
}

function ByStation({ rows }) {
  const harm = ({ dropped_mbps, queued_ms }) => 1e6 * dropped_mbps + queued_ms;
  const row = (each) => html`<${RadioRow} title="${each.station}, ${each.direction}" row=${each} />`;
  return html`<table class="by-station">
    <${RadioHead} first="Mbit/s, the worst first" />
    <${FirstRows} rows=${rows.toSorted((a, b) => harm(b) - harm(a))} first=${12} columns=${5}>${row}<//>
  </table>`;
}

// For each allocator that has judged a slice: its shortfalls so far, and its latest window.
function talliesOf(index) {
  const windows = view.frames
    .slice(0, view.index + 1)
    .flatMap(({ t, windows }) => ofSlice(windows, index).map((row) => ({ ...row, t })));
  const rows = [...ofSlice(view.earlier, index), ...windows];
  const role = ({ t, is_shadow }) =>
    t !== windows.at(-1)?.t ? "earlier" : is_shadow ? "shadow" : "acting";
  const tallies = [...Map.groupBy(rows, ({ allocator }) => allocator).values()].map((own) => ({
    ...own.at(-1),
    role: role(own.at(-1)),
    violated: total(own, "violated"),
    count: total(own, "count"),
  }));
  const rank = (each) => ["acting", "shadow", "earlier"].indexOf(each.role);
  return tallies.sort((a, b) => rank(a) - rank(b));
}

function Allocators({ index, settings }) {
  const tallies = talliesOf(index);
  const shadows = tallies.filter(({ role }) => role === "shadow").map(({ allocator }) => allocator);
  const pick = (key, test) => overFrames(({ windows }) => ofSlice(windows, index).find(test)?.[key]);
  const acts = (row) => !row.is_shadow;
  const lines = [
    { values: pick("peak", acts), colour: "--idle", kind: "area", isSparse },
    ...shadows.map((name, at) => ({
      values: pick("blocks", (row) => row.is_shadow && row.allocator === name),
      ...{ colour: "--soft", kind: "thin", dash: DASHES[at % DASHES.length], isSparse },
    })),
    { values: pick("blocks", acts), colour: sliceColour(index), isSparse },
  ];
  const row = ({ allocator, role, blocks, violated, count }) => html`<tr>
    <td>
      ${role === "acting" && html`<${Key} colour=${sliceColour(index)} />`}
      ${role === "shadow" && html`<${Key} kind="dashed" />`}
      ${allocator} <small>${role}</small>
    </td>
    <td class="number">${role === "earlier" ? "–" : rounded(blocks)}</td>
    <td class="number">${count ? `${percent(violated / count)} of ${count}` : "idle"}</td>
  </tr>`;
  return html`<${Chart} times=${frameTimes()} lines=${lines} empty="No window has been judged." />
    <table>
      <tr>
        <th>a pool's mean</th>
        <th class="number">blocks now</th>
        <th class="number">windows short so far</th>
      </tr>
      <tr>
        <td><${Key} kind="area" />peak demand</td>
        <td class="number">${rounded(tallies[0]?.peak)}</td>
        <td class="number soft">δ = ${percent(settings.delta)}</td>
      </tr>
      ${tallies.map(row)}
    </table>
    ${settings.max_mbps && html`<p class="soft">What is offered beyond max_mbps is not demand.</p>`}`;
}

function SliceDetails({ index, settings }) {
  const whole = view.standing?.slices[index];
  const summed = (key) =>
    overFrames(({ radio }) => (ofSlice(radio, index).length ? total(ofSlice(radio, index), key) : null));
  const lines = [
    { values: summed("offered_mbps"), colour: "--idle", kind: "area", isSparse },
    { values: summed("granted_mbps"), colour: sliceColour(index), isSparse },
    { values: summed("dropped_mbps"), colour: "--ink", kind: "thin", dash: DASHES[0], isSparse },
  ];
  // A window may be longer than a frame.
  const lately = view.frames.slice(0, view.index + 1).slice(-1 - Math.ceil(scene.window_s / scene.step_s));
  const now = ofSlice(lately.findLast(({ radio }) => radio.length)?.radio ?? [], index);
  const rows = (when, radio) =>
    ["uplink", "downlink"].map((way) => {
      const row = radio.find(({ direction }) => direction === way);
      return html`<${RadioRow} title="${way}s, ${when}" row=${row} />`;
    });
  const stations = () => html`<${ByStation} rows=${whole?.by_station ?? []} />`;
  const allocators = () => html`<${Allocators} index=${index} settings=${settings} />`;
  return html`<${Chart} times=${frameTimes()} lines=${lines} empty="No window has been judged." />
    <div class="legend">
      <span><${Key} kind="area" />offered</span>
      <span><${Key} colour=${sliceColour(index)} />granted</span>
      <span><${Key} kind="dashed" colour="var(--ink)" />dropped</span>
      <span class="push">Mbit/s, both ways</span>
    </div>
    <table class="radio">
      <${RadioHead} first="Mbit/s at all stations" />
      ${rows(view.moment, now)} ${rows("the run", whole?.radio ?? [])}
    </table>
    <${Fold} title="By station, over ${view.whole}">${stations}<//>
    <${Fold} title="Blocks and allocators">${allocators}<//>`;
}

function SliceCard({ index }) {
  const [settings, state] = [view.settings(index), view.standing?.slices[index].state];
  const mbps = ofSlice(view.frame.delivered, index)[0]?.mbps ?? 0;
  const isRouted = scene.protocol !== "openflow";
  const about = [
    isRouted ? scene.protocol : settings.routing,
    !isRouted && settings.max_mbps && `at most ${settings.max_mbps} Mbit/s a station`,
    `${rounded(mbps)} Mbit/s delivered in ${view.moment}`,
  ];
  const title = html`<h2><${SliceName} index=${index} /></h2>
    ${state && html`<${Badge} state=${state} />`}
    <small>${about.filter(Boolean).join(" · ")}</small>`;
  const details = () =>
    isRouted
      ? html`<p class="soft">Among routers, a slice has no grant and no radio queue.</p>`
      : html`<${SliceDetails} index=${index} settings=${settings} />`;
  const isOpen = scene.slices.length <= OPEN_CARDS || state === "missed";
  return html`<section class="card"><${Fold} title=${title} isOpen=${isOpen}>${details}<//></section>`;
}
