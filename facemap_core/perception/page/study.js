// One trial at a time: blank, show, wait for an answer, and go on only once the server has stored it.

const $ = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const page = document.body.dataset;
const SIDE_KEYS = { ArrowLeft: 0, ArrowRight: 1 };
let trial = null;
let shownAt = 0;

class Refusal extends Error {}

// Tries until the server answers, so that a restart costs the observer only a wait.
async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  for (;;) {
    try {
      const response = await fetch(path, body ? post : {});
      if (response.ok) {
        const result = await (body ? response.json() : response.blob());
        $("notice").textContent = "";
        return result;
      }
      const { error } = await response.json();
      if (response.status < 500) throw new Refusal(error);
      $("notice").textContent = error;
    } catch (error) {
      if (error instanceof Refusal) throw error;
      $("notice").textContent = "Waiting for the study's server. Keep this page open.";
    }
    await sleep(500);
  }
}

async function figure(side, role, caption) {
  const picture = await createImageBitmap(await request(`trial/${trial.token}/${side}/${role}.png`));
  const canvas = document.createElement("canvas");
  canvas.width = picture.width * trial.zoom;
  canvas.height = picture.height * trial.zoom;
  const pen = canvas.getContext("2d");
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  const element = document.createElement("figure");
  element.append(Object.assign(document.createElement("figcaption"), { textContent: caption }), canvas);
  if (role === "image" && trial.kind === "pair") {
    element.dataset.side = side;
    element.onclick = () => answer(side);
  }
  return element;
}

function figures() {
  const reference = (side) => figure(side, "reference", "Reference");
  if (trial.kind === "rating") return [reference(0), figure(0, "image", "Rate this")];
  const [left, right] = [figure(0, "image", "Left"), figure(1, "image", "Right")];
  return trial.one_reference ? [left, reference(0), right] : [reference(0), reference(1), left, right];
}

// A canvas pixel is one pixel of the screen, whatever the display's scaling and the browser's zoom.
function fitToScreen() {
  for (const canvas of document.querySelectorAll("canvas")) {
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    canvas.style.height = `${canvas.height / devicePixelRatio}px`;
  }
  const { right, bottom } = $("stage").getBoundingClientRect();
  $("cramped").hidden = right + scrollX <= innerWidth && bottom + scrollY <= innerHeight;
}

async function advance(path, body) {
  page.state = "blank";
  await sleep(0); // the blank counts from when the browser can draw it
  const blankSince = performance.now();
  try {
    trial = await request(path, body);
    sessionStorage.observer = $("who").textContent = trial.observer;
    if (trial.kind === "done") {
      page.state = "done";
      $("cramped").hidden = true;
      return;
    }
    $("stage").replaceChildren(...(await Promise.all(figures())));
  } catch (error) {
    $("notice").textContent = error.message;
    page.state = "welcome";
    return;
  }
  page.kind = trial.kind;
  $("stage").classList.toggle("row", $("stage").children.length === 3);
  $("question").textContent =
    trial.kind === "pair" ? "Which is closer to its reference?" : "How good is the picture on the right?";
  $("count").textContent = `${trial.number} of ${trial.total}`;
  Object.assign($("bar"), { max: trial.total, value: trial.number - 1 });
  $("slider").value = 50;
  $("confirm").disabled = true;
  fitToScreen();
  await sleep(Math.ceil(trial.blank - (performance.now() - blankSince)));
  page.state = "asking";
  shownAt = performance.now();
  if (trial.kind === "rating") $("slider").focus();
}

function answer(value) {
  if (page.state !== "asking") return;
  advance(`trial/${trial.token}`, { answer: value, milliseconds: Math.round(performance.now() - shownAt) });
}

$("welcome").onsubmit = (event) => {
  event.preventDefault();
  advance("trial", { observer: $("name").value });
};
// A slider that was never touched is not a rating.
$("slider").oninput = $("slider").onpointerdown = () => ($("confirm").disabled = false);
$("rating").onsubmit = (event) => {
  event.preventDefault();
  answer($("slider").valueAsNumber);
};
$("again").onclick = () => {
  sessionStorage.clear();
  location.reload();
};
addEventListener("keydown", (event) => {
  if (page.state !== "asking" || event.repeat || event.altKey || event.ctrlKey || event.metaKey) return;
  if (trial.kind === "pair" && event.key in SIDE_KEYS) {
    event.preventDefault();
    answer(SIDE_KEYS[event.key]);
  } else if (trial.kind === "rating" && event.key === "Enter") {
    event.preventDefault();
    $("confirm").click();
  }
});
addEventListener("resize", fitToScreen);
if (sessionStorage.observer) advance("trial", { observer: sessionStorage.observer });
