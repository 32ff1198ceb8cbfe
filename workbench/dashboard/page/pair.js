// The chosen pair of stations: each slice's path, round trip and loss.

// For each slice that has probed the pair, how things stood at the frame that is shown.
function pairStandings() {
  const rows = view.probes.filter(({ t }) => t < view.frame.t + view.probeStep - 1e-6);
  const groups = [...Map.groupBy(rows, ({ slice }) => slice)].sort(([a], [b]) => a - b);
  return groups.map(([slice, own]) => ({
    slice,
    newest: own.at(-1),
    timed: own.findLast(({ sent }) => sent),
    traced: own.findLast(({ path }) => path?.length),
    sent: total(own, "sent"),
    lost: total(own, "lost"),
  }));
}

// The paths that still have all their links.
function pathsOver(links) {
  const whole = new Set(links.filter((each) => each.isUp && !each.failed).map(({ a, b }) => linkKey(a, b)));
  const isWhole = (nodes) => nodes.slice(1).every((node, at) => whole.has(linkKey(nodes[at], node)));
  return pairStandings()
    .filter(({ newest, traced }) => newest.is_reached && traced && isWhole(traced.path))
    .map(({ slice, traced }) => ({ slice, nodes: traced.path }));
}

function PairRow({ slice, newest, timed, traced, sent, lost, isDrawn }) {
  const ago = ({ t }) => view.frame.t - t > 2 * view.probeStep && ` (at ${duration(t)})`;
  const nodes = traced?.path[0] === view.pair[0] ? traced?.path : traced?.path.toReversed();
  const path = nodes?.map((node) => scene.names[node]).join(" › ");
  // A probe that its slice's queue dropped still had a way.
  const isCutOff = !newest.is_reached && newest.cause !== "queue";
  let way = path ? html`${!isDrawn && html`<span class="soft">last seen: </span>`}${path}` : "–";
  if (isCutOff) way = html`<b class="bad">unreachable</b> (${newest.cause})${ago(newest)}`;
  const rtt = timed?.rtt_ms == null ? (timed ? "lost" : "–") : `${timed.rtt_ms.toFixed(1)} ms`;
  return html`<tr>
    <td><${SliceName} index=${slice} /></td>
    <td class="number" data-title="round trip">${isCutOff ? "–" : [rtt, timed && ago(timed)]}</td>
    <td class="number" data-title="light">${isCutOff || !timed?.light_ms ? "–" : `${timed.light_ms.toFixed(1)} ms`}</td>
    <td class="number ${lost ? "warn" : ""}" data-title="lost">${lost} of ${sent}</td>
    <td class="cause">${way}</td>
  </tr>`;
}

function Pair({ paths }) {
  const [standings, times] = [pairStandings(), [...new Set(view.probes.map(({ t }) => t))]];
  const lines = [...Map.groupBy(view.probes, ({ slice }) => slice)]
    .sort(([a], [b]) => a - b)
    .flatMap(([slice, rows]) => {
      const byTime = new Map(rows.map((row) => [row.t, row]));
      const values = (key) => times.map((t) => byTime.get(t)?.[key]);
      return [
        { values: values("light_ms"), colour: sliceColour(slice), kind: "thin" },
        { values: values("rtt_ms"), colour: sliceColour(slice), kind: "dots" },
      ];
    });
  const isDrawn = (slice) => !scene.sky || paths.some((each) => each.slice === slice);
  const row = (each) => html`<${PairRow} ...${each} isDrawn=${isDrawn(each.slice)} />`;
  const since = data.live && view.frames[0].t > scene.step_s ? `since ${duration(view.frames[0].t)}` : "so far";
  return html`<section>
    <h2 id="pair">${view.pair.map((node) => scene.names[node]).join(" – ")}</h2>
    ${standings.length > 0 &&
    html`<table id="paths" class="stacks">
      <tr class="head">
        <th>slice</th>
        <th class="number">round trip now</th>
        <th class="number">light</th>
        <th class="number">lost ${since}</th>
        <th>path</th>
      </tr>
      <${FirstRows} rows=${standings} first=${6} columns=${5}>${row}<//>
    </table>`}
    <${Chart} id="delay" times=${times} lines=${lines} fromZero=${false} stations=${view.pair}
      empty=${view.probes.length ? "No probe between them has come back." : "No probe went between them."} />
    <div class="legend">
      <span><${Key} kind="dot" />round trip, ms</span>
      <span><${Key} />light on its path</span>
      <span><${Key} kind="tick" colour="var(--warn)" />handover</span>
      <span><${Key} kind="band" />fault</span>
    </div>
  </section>`;
}
