const things = [data.source, ...data.others];
const unique = (values) => [...new Set(values)];
const state = { left: 0, right: 1, view: data.scenes[0].view, pose: data.scenes[0].pose, show: "shaded",
  measure: "colour", over: null };

const size = (thing) => `${thing.count.toLocaleString("en")} ${thing.unit}`;
const sceneOf = (view, pose) => data.scenes.find((scene) => scene.view === view && scene.pose === pose);

function choose(key, value) {
  state[key] = value;
  if (!sceneOf(state.view, state.pose)) state.pose = data.scenes[0].pose;
  draw();
}

function drawStage() {
  const scene = sceneOf(state.view, state.pose);
  const kind = state.show, heat = data.measures[kind];
  for (const [id, index] of [["before", state.left], ["after", state.right]]) {
    const own = scene.pictures[index];
    // Regions are drawn on the source alone, and heat maps on all but the source.
    const picture = own[kind] ?? own.shaded;
    Object.assign(byId(id), { src: `data:image/jpeg;base64,${picture}`, alt: `${things[index].name}, ${state.view}` });
    byId(`${id}-label`).textContent = `${things[index].name} · ${size(things[index])}`;
  }
  let legend = [];
  if (heat) {
    legend = ["0", swatch(`linear-gradient(90deg, ${data.heat.map(rgb)})`, "scale"), `${heat.top} ${heat.unit} or more`];
  } else if (kind === "regions") {
    legend = Object.entries(data.regionColours).flatMap(([name, colour]) => [swatch(rgb(colour)), name]);
  }
  byId("legend").replaceChildren(...legend);
  const errors = scene.errors[state.right - 1];
  const parts = Object.entries(data.measures).map(([key, m]) => `${m.title} ${number(errors[key])} ${m.unit}`);
  byId("in-view").textContent = `${things[state.right].name} against the source, in this view: ${parts.join(" · ")}`;
}

function drawRegions() {
  const columns = data.others.map((other) => state.over === null ? other.regions : other.poses[state.over]);
  const value = (column, region) => column[region][state.measure];
  const regions = Object.keys(columns[0]);
  const largest = Math.max(...columns.flatMap((column) => regions.map((region) => value(column, region) ?? 0)));
  const cell = (error) => element("td", { style: `--share: ${largest && (100 * error) / largest}%` }, number(error));
  const measure = data.measures[state.measure];
  fillTable("regions", [`Mean, ${measure.unit}`, ...data.others.map((other) => other.name)], regions.map((region) =>
    element("tr", { className: ["face", "whole"].includes(region) ? "total" : "" },
      element("th", { scope: "row" }, region), ...columns.map((column) => cell(value(column, region))))));
  byId("meaning").textContent = `${measure.meaning} Lower is better.`;
}

function draw() {
  if (state.show === "regions") state.left = 0;
  for (const { key, value, input } of radios) {
    input.checked = state[key] === value;
    input.disabled = key === "pose" ? !sceneOf(state.view, value) : key === "left" && state.show === "regions";
  }
  drawStage();
  drawRegions();
}

function start() {
  document.title = byId("title").textContent = `Compared with ${data.source.name}`;
  const named = (values) => values.map((value) => [value, value]);
  const files = things.map((thing, index) => [index, thing.name]);
  const poses = unique(data.scenes.map((scene) => scene.pose));
  const measures = Object.entries(data.measures);
  if (things.length > 2) {
    addChoice("controls", "left", "Left", files);
    addChoice("controls", "right", "Right", files.slice(1));
  }
  addChoice("controls", "view", "View", named(unique(data.scenes.map((scene) => scene.view))));
  if (poses.length > 1) addChoice("controls", "pose", "Pose", named(poses));
  addChoice("controls", "show", "Show", [
    ["shaded", "Shaded"],
    ["structure", things.every((thing) => thing.unit === "triangles") ? "Wireframe" : "Structure"],
    ...measures.filter(([, measure]) => measure.top !== null).map(([key, measure]) => [key, `${measure.title} error`]),
    ...(data.scenes[0].pictures[0].regions ? [["regions", "Regions"]] : []),
  ]);
  addChoice("table-controls", "measure", "Measure", measures.map(([key, measure]) => [key, measure.title]));
  if (poses.length > 1) addChoice("table-controls", "over", "Over", [[null, "All poses"], ...named(poses)]);
  fillTable("files", ["Name", "Size", "Shape keys", "Materials"], things.map((thing) => {
    const missing = thing.missing_keys?.length ? `; lacks ${thing.missing_keys.join(", ")}` : "";
    const cells = [size(thing), thing.shape_keys + missing, thing.materials.join(", ")];
    return element("tr", {}, element("th", { scope: "row" }, thing.name), ...cells.map((text) => element("td", {}, text)));
  }));
  byId("slider").oninput = () => byId("stage").style.setProperty("--at", `${byId("slider").value}%`);
  byId("slider").oninput();
  draw();
}

start();
