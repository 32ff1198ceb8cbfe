// The report: every frame is in the page, and a slider chooses one.

const FRAME_MS = 150;
const view = Object.assign(new View(false), { frames: data.frames, events: data.events });
const [slider, button] = [byId("time"), byId("play")];
const last = data.frames.length - 1;
let timer = null;

function show(index) {
  slider.value = view.index = Math.min(last, Math.max(0, index));
  slider.ariaValueText = `${view.frame.t} seconds`;
  view.draw();
}

function play(on) {
  clearInterval(timer);
  timer = on
    ? setInterval(() => (view.index < last ? show(view.index + 1) : play(false)), FRAME_MS)
    : null;
  button.textContent = on ? "Pause" : "Play";
}

view.seek = (t) => show(Math.round(t / scene.step_s) - 1);
slider.max = last;
slider.oninput = () => show(Number(slider.value));
button.onclick = () => {
  if (view.index === last && !timer) show(0);
  play(!timer);
};
show(last);
