// The dashboard: asks for new frames once a second, and not at all while its tab is hidden.

const POLL_MS = 1000;
const KEPT_EVENTS = 1000;
const PHASES = {
  building: "building the network",
  waiting: "waiting for the controller",
  connecting: "connecting",
  ready: "live",
  ending: "ended: see report.html",
};
const view = new View(true);
let [after, hasApi, over] = [[0, 0], false, false];

function showPhase(phase) {
  over = phase === "ending";
  if (over) view.setFault = null;
  byId("phase").textContent = PHASES[phase];
  byId("phase").classList.toggle("good", phase === "ready");
}

function take(news) {
  if (news.earlier) Object.assign(view, { earlier: news.earlier, frames: [] });
  const first = news.frames[0]?.t ?? Infinity;
  view.frames = [...view.frames.filter(({ t }) => t < first), ...news.frames];
  for (const { windows } of view.frames.splice(0, view.frames.length - data.history)) {
    for (const [slice, name, , , , violated, count] of windows) {
      const old = view.earlier.find((row) => row[0] === slice && row[1] === name);
      if (old) old.splice(2, 2, old[2] + violated, old[3] + count);
      else view.earlier.push([slice, name, violated, count]);
    }
  }
  const events = [...view.events, ...news.events].sort(([a], [b]) => a - b);
  view.events = events.filter(
    ([, kind], at) => kind === "change" || at >= events.length - KEPT_EVENTS,
  );
  Object.assign(view, { index: view.frames.length - 1, faultsNow: news.faults });
  after = news.after;
}

async function inspect() {
  const { selected } = view;
  if (selected === null || !hasApi || over) return;
  const reply = await fetch(`api/switches/${encodeURIComponent(scene.names[selected])}?limit=200`);
  const details = reply.ok ? await reply.json() : null;
  if (view.selected === selected) view.details = details;
}

async function poll() {
  const frame = Math.round((view.frames.at(-1)?.t ?? 0) / scene.step_s);
  try {
    const reply = await fetch(`frames?frame=${frame}&event=${after[0]}&handover=${after[1]}`);
    if (!reply.ok) return;
    const news = await reply.json();
    hasApi = news.api;
    showPhase(news.phase);
    if (news.frames) take(news);
    await inspect();
  } catch {
    showPhase("ending");
  }
  view.draw();
}

// One request at a time, so that no event is taken twice.
let turn = Promise.resolve();
const refresh = () => (turn = turn.then(poll));

view.onselect = () => over || refresh();
view.setFault = async (fault) => {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) {
    view.complaint = "Changes need the run's token. Open the whole address that the run printed.";
    return view.draw();
  }
  const headers = { Authorization: `Bearer ${token}` };
  const reply = await fetch("faults", { method: "POST", headers, body: JSON.stringify(fault) });
  view.complaint = (await reply.json()).error;
  await refresh();
};

while (!over) {
  const pause = new Promise((resolve) => setTimeout(resolve, POLL_MS));
  if (!document.hidden) await refresh();
  await pause;
}
