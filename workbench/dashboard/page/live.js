// The dashboard: asks for news once a second. While its tab is hidden, it only waits for the end.

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const KEPT_EVENTS = 1000;
// The emulator records how it is doing about once in each frame.
const SILENT_S = 3 + 2 * scene.step_s;
const PHASES = {
  building: "building the network",
  waiting: scene.protocol === "openflow" ? "waiting for the controller" : "routers converging",
  connecting: "connecting",
  ending: "ending",
};
// The badge for each status of the controller, and what that means for the figures.
const UNCONTROLLED = "Packets follow the rules that the switches have, and no window is judged.";
const CONTROLLER_TROUBLES = {
  dead: ["controller down", UNCONTROLLED],
  hung: ["controller not answering", UNCONTROLLED],
  waiting: ["controller cut off", UNCONTROLLED],
  standby: ["no master controller", UNCONTROLLED],
};

async function ask(path, options = {}, timeoutMs = TIMEOUT_MS) {
  const reply = await fetch(path, { ...options, signal: AbortSignal.timeout(timeoutMs) });
  if (!reply.ok) throw new Error((await reply.json()).error);
  return reply;
}

const live = {
  news: { phase: "connecting" },
  // When the last answer came, if none has come since.
  lostSince: null,
  hasToken: false,
  // The rows of events and handovers that it has, and its frame of the chosen pair's probes.
  after: [0, 0],
  probesFrame: 0,
  standingNumber: 0,

  get isOver() {
    return ["ended", "failed"].includes(this.news.phase);
  },

  get mayChange() {
    return this.hasToken && this.news.phase === "ready" && !this.lostSince;
  },

  get headers() {
    return { Authorization: `Bearer ${new URLSearchParams(location.hash.slice(1)).get("token")}` };
  },

  // The badge's `words` and `tone`, a `note` on it, and whether the figures are `isStale`.
  get status() {
    const { phase, controller, silent_s, error, has_report } = this.news;
    const rebuild = `skyslice report ${data.live.folder}`;
    const results = has_report ? "" : ` No report was written; try ${rebuild}`;
    if (phase === "ended") return { words: "ended", note: results };
    if (phase === "failed") return { words: "failed", tone: "bad", note: `The run failed: ${error}.${results}` };
    if (this.lostSince) {
      const note =
        `The run has not answered for ${duration(Math.round((Date.now() - this.lostSince) / 1000))}, ` +
        `so these figures are old. This page keeps asking. If the run is over, ${rebuild} writes its report.`;
      return { words: "no connection", tone: "bad", note, isStale: true };
    }
    if (phase !== "ready") return { words: PHASES[phase] };
    if (silent_s > SILENT_S) {
      const note = `The emulator has recorded nothing for ${duration(Math.round(silent_s))}.`;
      return { words: "stalled", tone: "bad", note, isStale: true };
    }
    const { status, switches, switches_expected } = controller;
    const [words, note] = CONTROLLER_TROUBLES[status] ?? [];
    if (words) return { words, tone: "bad", note };
    if (status === "unknown") return { words: "asking the controller" };
    if (status === "foreign") return { words: "network up", note: "Your own controller is connected." };
    if (status !== "degraded") return { words: "live", tone: "good" };
    return { words: `controller has ${switches} of ${switches_expected} switches`, tone: "warn" };
  },

  take(news, pair) {
    if (news.earlier) Object.assign(view, { earlier: news.earlier, frames: [] });
    const first = news.frames[0]?.t ?? Infinity;
    view.frames = [...view.frames.filter(({ t }) => t < first), ...news.frames.map(namedFrame)];
    const dropped = view.frames.splice(0, view.frames.length - data.live.history);
    for (const row of dropped.flatMap(({ windows }) => windows)) {
      const old = view.earlier.find((x) => x.slice === row.slice && x.allocator === row.allocator);
      if (old) Object.assign(old, { violated: old.violated + row.violated, count: old.count + row.count });
      else view.earlier.push(row);
    }
    const events = [...view.events, ...news.events].sort((a, b) => a.t - b.t);
    const isKept = (event, at) =>
      at >= events.length - KEPT_EVENTS || event.kind === "change" || isAboutFault(event);
    view.setEvents(events.filter(isKept));
    Object.assign(view, { index: view.frames.length - 1, faultsNow: news.faults });
    if (pair === view.pair && view.frame) {
      const isSettled = ({ t }) => t >= view.frames[0].t && t <= news.probes.from_s;
      view.probes = [...view.probes.filter(isSettled), ...view.probesIn(news.probes)];
      this.probesFrame = Math.round(view.frame.t / scene.step_s);
    }
    if (news.standing) [view.standing, this.standingNumber] = [news.standing, news.standing_number];
    this.after = news.after;
  },

  async poll() {
    const { pair } = view;
    const query = new URLSearchParams({
      frame: Math.round((view.frames.at(-1)?.t ?? 0) / scene.step_s),
      event: this.after[0],
      handover: this.after[1],
      source: pair[0],
      destination: pair[1],
      probes: this.probesFrame,
      standing: this.standingNumber,
    });
    let news;
    try {
      news = await (await ask(`frames?${query}`)).json();
      if (news.has_report) this.report = await (await ask("report", {}, 60_000)).blob();
    } catch {
      this.lostSince ??= this.answeredAt ?? Date.now();
      return view.draw();
    }
    // Another run may have taken the address.
    if (news.folder && news.folder !== data.live.folder) return location.reload();
    Object.assign(this, { news, lostSince: null, answeredAt: Date.now() });
    if (news.frames) this.take(news, pair);
    if (this.report) await this.takeReport();
    view.draw();
    this.inspect();
  },

  // The server goes with the run, so the page keeps the report, and shows its final verdict.
  async takeReport() {
    this.reportAddress = URL.createObjectURL(this.report);
    const [, json] = (await this.report.text()).match(/type="application\/json">(.*?)<\/script>/s);
    const { standing, notes } = JSON.parse(json);
    Object.assign(view, { standing, notes, isFinal: true });
  },

  // One request at a time, so that no event is taken twice.
  refresh() {
    return (this.turn = Promise.resolve(this.turn).then(() => this.isOver || this.poll()));
  },

  // Apart from the polls, which must not wait for a controller that hangs.
  async inspect() {
    const { selected } = view;
    if (selected === null || this.isInspecting) return;
    let found = { details: null, detailsProblem: "Rules come from Skyslice's controller, while it is up." };
    if (!this.lostSince && ["ok", "degraded"].includes(this.news.controller?.status)) {
      this.isInspecting = true;
      try {
        const path = `api/switches/${encodeURIComponent(scene.names[selected])}?limit=200`;
        found = { details: await (await ask(path)).json() };
      } catch {
        found.detailsProblem = "The controller did not answer.";
      }
      this.isInspecting = false;
    }
    if (view.selected === selected) Object.assign(view, found).draw();
  },

  async change(method, path, body) {
    this.answer = { text: "Sent." };
    view.draw();
    try {
      await ask(path, { method, headers: this.headers, body: JSON.stringify(body) }, 45_000);
      this.answer = null;
    } catch (error) {
      this.answer = { text: `Not done: ${error.message}`, tone: "bad" };
    }
    view.draw();
    this.refresh();
  },

  // Whether the run has ended, once it has, or a while has passed, or the tab is shown again.
  hiddenUntilEnd() {
    const shown = new Promise((resolve) => (document.onvisibilitychange = () => resolve(false)));
    const ended = ask("end", {}, 60_000).then((reply) => reply.json());
    return Promise.race([shown, ended.then(({ is_over }) => is_over, () => false)]);
  },

  async start() {
    view.onselect = () => this.inspect();
    view.onpair = () => {
      [view.probes, this.probesFrame] = [[], 0];
      view.draw();
      this.refresh();
    };
    if (new URLSearchParams(location.hash.slice(1)).has("token")) {
      const checked = ask("token", { method: "POST", headers: this.headers });
      this.hasToken = await checked.then(Boolean, () => false);
    }
    view.draw();
    while (!this.isOver) {
      const pause = new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!document.hidden || (await this.hiddenUntilEnd())) await this.refresh();
      await pause;
    }
  },
};

function LiveBar() {
  const { words, tone = "" } = live.status;
  return html`<span id="phase" class="badge ${tone}" role="status">${words}</span>
    ${!live.hasToken && !live.isOver && html`<span id="watching" class="badge">watching only</span>`}
    ${live.reportAddress &&
    html`<a id="report" href=${live.reportAddress} target="_blank">Open the report</a>
      <span class="name">${data.live.folder}/report.html</span>`}
    <span id="answer" class=${live.answer?.tone} role="alert">${live.answer?.text}</span>`;
}
