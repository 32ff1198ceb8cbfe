// A chart of values against the run's time, with its faults and handovers marked.

const TIME_STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600]
  .concat([0.5, 1, 2, 7, 30, 90].map((days) => days * 86400));

function markEvents(plot, stations) {
  const { ctx: pen, bbox: box } = plot;
  const x = (t) => Math.min(box.left + box.width, Math.max(box.left, plot.valToPos(t, "x", true)));
  const isShown = (t) => t >= plot.scales.x.min && t <= plot.scales.x.max;
  pen.save();
  Object.assign(pen, { fillStyle: themeColour("--bad"), globalAlpha: 0.16 });
  const faults = new Path2D();
  for (const [from, to] of view.faultSpans) {
    if (to >= plot.scales.x.min) faults.rect(x(from), box.top, Math.max(2, x(to) - x(from)), box.height);
  }
  pen.fill(faults);
  Object.assign(pen, { fillStyle: themeColour("--warn"), globalAlpha: 1 });
  const [thin, tick] = [devicePixelRatio, 5 * devicePixelRatio];
  for (const { t, kind, nodes } of view.events) {
    if (kind === "handover" && isShown(t) && (!stations || stations.includes(nodes[0])))
      pen.fillRect(x(t), box.top + box.height - tick, thin, tick);
  }
  pen.fillStyle = themeColour("--soft");
  if (!data.live) pen.fillRect(x(view.frame.t), box.top, thin, box.height);
  pen.restore();
}

function plotOptions(lines, fromZero, stations) {
  const colour = (name) => () => (name.startsWith("--") ? themeColour(name) : name);
  const axis = { stroke: colour("--soft"), font: "11px sans-serif", ticks: { show: false }, gap: 3 };
  const timeRange = () => {
    const start = view.frames[0].t - scene.step_s;
    return [start, Math.max(view.frames.at(-1).t, data.live ? start + 30 : 0)];
  };
  const valueRange = (_, low, high) =>
    fromZero ? [0, 1.05 * high || 1] : uPlot.rangeNum(low, Math.max(high, low + 1), 0.1, true);
  return {
    width: 300,
    height: 100,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: { x: { time: false, range: timeRange }, y: { range: valueRange } },
    axes: [
      { ...axis, size: 20, space: 80, incrs: TIME_STEPS_S, grid: { show: false },
        values: (_, times) => times.map(duration) },
      { ...axis, size: 42, space: 24, grid: { stroke: colour("--rule"), width: 1 },
        values: (_, levels) => levels.map(rounded) },
    ],
    series: [
      {},
      ...lines.map((line) => ({
        stroke: colour(line.colour),
        width: { area: 0, dots: 0, thin: 1 }[line.kind] ?? 1.7,
        dash: line.dash,
        fill: line.kind === "area" ? "#8da0b355" : undefined,
        spanGaps: line.isSparse,
        points: { show: line.kind === "dots", size: 3.5, width: 0, fill: colour(line.colour) },
      })),
    ],
    hooks: { draw: [(plot) => markEvents(plot, stations.current)] },
  };
}

// Each line has `values` for the `times`, a `colour`, and perhaps a `kind`, `dash` and `isSparse`.
function Plot({ times, lines, fromZero = true, stations }) {
  const [box, plot, marked] = [useRef(), useRef(), useRef()];
  marked.current = stations;
  useLayoutEffect(() => {
    const made = (plot.current = new uPlot(plotOptions(lines, fromZero, marked), [], box.current));
    made.over.onclick = (event) => view.seek(made.posToVal(event.offsetX, "x"));
    return () => made.destroy();
  }, [JSON.stringify(lines.map(({ values, ...style }) => style))]);
  useLayoutEffect(() => {
    const size = { width: box.current.clientWidth, height: box.current.clientHeight };
    if (size.width !== plot.current.width) plot.current.setSize(size);
    plot.current.setData([times, ...lines.map(({ values }) => values.map((each) => each ?? null))]);
  });
  return html`<div class="plot" ref=${box} />`;
}

function Chart({ id, empty, ...plotted }) {
  const hasValues = plotted.lines.some(({ values }) => values.some((each) => each != null));
  return html`<div id=${id} class="chart">
    ${hasValues ? html`<${Plot} ...${plotted} />` : html`<p>${empty}</p>`}
  </div>`;
}

const overFrames = (pick) => view.frames.map(pick);
const frameTimes = () => overFrames((frame) => frame.t);
