// The report: every frame is in the page, and a slider chooses one.

const FRAME_MS = 150;
const SLIDER_PLACES = 400;

const replay = {
  timer: null,

  show(index) {
    view.index = Math.min(view.frames.length - 1, Math.max(0, index));
    view.draw();
  },

  play(isOn) {
    clearInterval(this.timer);
    const step = () => (view.index < view.frames.length - 1 ? this.show(view.index + 1) : this.play(false));
    this.timer = isOn ? setInterval(step, FRAME_MS) : null;
    this.show(isOn && view.index === view.frames.length - 1 ? 0 : view.index);
  },

  start() {
    Object.assign(view, { frames: data.frames.map(namedFrame), probeStep: data.probes.step_s });
    Object.assign(view, { probes: view.probesIn(data.probes), notes: data.notes, isFinal: true });
    view.setEvents(data.events);
    view.seek = (t) => this.show(Math.ceil(t / scene.step_s) - 1);
    view.onpair = () => Object.assign(view, { probes: view.probesIn(data.probes) }).draw();
    this.marks = html`<${SliderMarks} />`;
    this.show(Infinity);
  },
};

// Handovers and faults, under the places of their frames. One place shows one of each.
function SliderMarks() {
  const last = Math.max(1, view.frames.length - 1);
  const placeOf = ({ t }) =>
    Math.round(SLIDER_PLACES * Math.min(1, Math.max(0, Math.ceil(t / scene.step_s) - 1) / last));
  const marks = (kind) =>
    [...Map.groupBy(view.events.filter((event) => event.kind === kind), placeOf)].map(
      ([place, [{ t, subject, detail }]]) => html`<i class=${kind}
        style=${{ left: `${(100 * place) / SLIDER_PLACES}%` }}
        title="${duration(t)}: ${kind}, ${subject}, ${detail}"
        onClick=${() => view.seek(t)} />`,
    );
  return html`<span id="marks">${marks("handover")}${marks("fault")}</span>`;
}

function ReplayBar() {
  return html`<span id="phase" class="badge">${data.engine} run</span>
    <span class="replay">
      <button id="play" onClick=${() => replay.play(!replay.timer)}>${replay.timer ? "Pause" : "Play"}</button>
      <span class="slider">
        <input id="time" type="range" min="0" max=${view.frames.length - 1} value=${view.index}
          aria-label="Time" aria-valuetext=${duration(view.frame.t)}
          onInput=${(event) => replay.show(Number(event.target.value))} />
        ${replay.marks}
      </span>
    </span>`;
}
