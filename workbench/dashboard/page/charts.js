// A small chart of values against the run's time.

const MARGIN = { left: 36, right: 8, top: 7, bottom: 18 };

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const length = Math.ceil(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(9)));
}

// The stretches of a series that have values. A gap of up to `gap` seconds is bridged.
function stretches(points, gap) {
  const found = [];
  let last = -Infinity;
  for (const point of points) {
    if (point[0] - last > gap) found.push([]);
    found.at(-1).push(point);
    last = point[0];
  }
  return found;
}

function mark({ points, colour, kind = "line", dash = "none" }, x, y, gap) {
  const at = ([t, value]) => `${x(t).toFixed(1)},${y(value).toFixed(1)}`;
  const stroke = { fill: "none", stroke: colour, "stroke-linecap": "round" };
  if (kind === "dots") {
    const d = points.map((point) => `M${at(point)}h0`).join("");
    return svg("path", { d, ...stroke, "stroke-width": points.length > 150 ? 2 : 3.5 });
  }
  const runs = stretches(points, gap);
  if (kind === "area") {
    const closed = (run) => [[run[0][0], 0], ...run, [run.at(-1)[0], 0]];
    const d = runs.map((run) => `M${closed(run).map(at).join("L")}Z`).join("");
    return svg("path", { d, fill: colour, opacity: 0.35 });
  }
  const d = runs.map((run) => `M${run.map(at).join("L")}h0`).join("");
  const width = kind === "thin" ? 1 : 1.7;
  return svg("path", { d, ...stroke, "stroke-width": width, "stroke-dasharray": dash });
}

// Each series has `points`, as [time, value], a `colour`, and perhaps a `kind` and a `dash`.
function drawChart(box, series, view, { empty, fromZero = true, gap = 3 * scene.step_s }) {
  series = series.map((each) => ({ ...each, points: each.points.filter((p) => p[1] != null) }));
  const values = series.flatMap((each) => each.points.map((point) => point[1]));
  if (!values.length) return box.replaceChildren(html("p", {}, empty));
  const { clientWidth: width, clientHeight: height } = box;
  const low = fromZero ? 0 : values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b), low + (fromZero ? 0.01 : 1));
  const levels = ticks(low, high, 3);
  const start = view.frames[0].t - scene.step_s;
  const end = Math.max(view.frames.at(-1).t, view.live ? start + 30 : 0);
  const right = width - MARGIN.right;
  const bottom = height - MARGIN.bottom;
  const x = (t) => MARGIN.left + ((t - start) / (end - start)) * (right - MARGIN.left);
  const y = (v) => bottom - ((v - levels[0]) / (levels.at(-1) - levels[0])) * (bottom - MARGIN.top);
  const times = ticks(start, end, width / 70).filter((t) => t >= start && x(t) < width - 14);
  const now = x(view.frame.t);
  const drawn = svg(
    "svg",
    {
      onclick: (event) =>
        view.seek?.(start + ((event.offsetX - x(start)) / (right - x(start))) * (end - start)),
    },
    levels.flatMap((level) => [
      svg("path", { d: `M${MARGIN.left},${y(level)}H${right}`, stroke: "var(--rule)" }),
      svg("text", { x: MARGIN.left - 5, y: y(level) + 4, "text-anchor": "end" }, `${level}`),
    ]),
    times.map((t) => svg("text", { x: x(t), y: height - 4, "text-anchor": "middle" }, `${t} s`)),
    series.map((each) => mark(each, x, y, gap)),
    !view.live && svg("path", { d: `M${now},${MARGIN.top}V${bottom}`, stroke: "var(--soft)" }),
  );
  box.replaceChildren(drawn);
}
