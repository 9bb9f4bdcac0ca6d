const TITLES = { file: "File", face: "Face", overall: "Overall", eye: "Eye", micro: "Micro", rms: "RMS",
  michelson: "Michelson", balanced: "Balanced", rank: "Rank", score: "Your score", fitted: "Fitted",
  held_out: "Fitted, held out" };
const MEANINGS = {
  picture: "Each face as it is measured: upright, at 585 × 820 pixels.",
  masks: "Overall contrast is measured over the whole face, eye contrast in the eyes, and micro-contrast on the skin.",
  overall: "Local deviation of lightness over its local mean, averaged over windows of 16 to 256 pixels.",
  eye: "Lightness above or below the threshold that parts the eyes' dark pixels from their bright ones.",
  micro: "The strength of fine detail. The value leaves out the weakest and the strongest tenth of the skin.",
};
const components = Object.keys(data.scales);
const rows = data.faces.map((row, index) => ({ ...row, pictures: data.pictures[index] }));
const measured = rows.filter((row) => !row.error);
const largest = Object.fromEntries(components.map((key) => [key, Math.max(...measured.map((row) => row[key]))]));
const state = { show: "picture", order: data.columns.includes("balanced") ? "balanced" : null, card: 220 };

const figure = (value) => value == null ? "–" : value.toFixed(4);
const tableRow = (title, cells) =>
  element("tr", {}, element("th", { scope: "row" }, title), ...cells.map((text) => element("td", {}, text)));

function choose(key, value) {
  state[key] = value;
  draw();
}

function card(row) {
  const several = measured.some((other) => other.file === row.file && other.face > 1);
  const name = row.file.split(/[\\/]/).pop() + (several ? `, face ${row.face}` : "");
  const src = `data:image/jpeg;base64,${row.pictures[state.show] ?? row.pictures.picture}`;
  const bars = components.map((key) => element("div", { style: `--share: ${(100 * row[key]) / largest[key] || 0}%` },
    element("span", {}, TITLES[key]), element("span", {}, row[key] == null ? "absent" : figure(row[key]))));
  const title = element("b", { title: row.file }, (row.rank ? `${row.rank}. ` : "") + name);
  return element("figure", {}, element("img", { src, alt: name }),
    element("figcaption", {}, title, element("div", {}, ...bars)));
}

function draw() {
  for (const { key, value, input } of radios) input.checked = state[key] === value;
  const weight = (row) => row[state.order] ?? -1e300;
  const ordered = [...rows].sort((a, b) => weight(b) - weight(a));
  byId("faces").style.setProperty("--card", `${state.card}px`);
  byId("faces").replaceChildren(...ordered.filter((row) => !row.error).map(card));
  const scale = data.scales[state.show];
  let legend = [];
  if (scale) {
    legend = [`${scale[0]}`, swatch(`linear-gradient(90deg, ${data.heat.map(rgb)})`, "scale"), `${scale[1]} or more`];
  } else if (state.show === "masks") {
    legend = Object.entries(data.maskColours).flatMap(([name, colour]) => [swatch(rgb(colour)), name]);
  }
  byId("legend").replaceChildren(...legend);
  byId("meaning").textContent = MEANINGS[state.show];
  const cell = (row, key) => ["face", "rank"].includes(key) ? number(row[key]) : figure(row[key]);
  fillTable("values", [...data.columns.map((key) => TITLES[key]), "Notes"], ordered.map((row) =>
    tableRow(row.file, [...data.columns.slice(1).map((key) => cell(row, key)), row.error ?? row.notes.join("; ")])));
}

function start() {
  byId("title").textContent = "Face contrast";
  const titled = (keys) => keys.map((key) => [key, TITLES[key]]);
  addChoice("controls", "show", "Show", [["picture", "Picture"], ["masks", "Masks"], ...titled(components)]);
  const orders = data.columns.filter((key) => [...components, "balanced", "score", "fitted"].includes(key));
  if (measured.length > 1) addChoice("controls", "order", "Order", [[null, "As given"], ...titled(orders)]);
  addChoice("controls", "card", "Size", [[130, "Small"], [220, "Medium"], [460, "Large"]]);
  const { agreement, fit, notes } = data.set;
  byId("notes").append(...notes.map((note) => element("p", {}, note)));
  byId("scored").hidden = !Object.keys(agreement).length;
  fillTable("agreement", ["Measure", "PLCC", "SRCC", "Pictures"], Object.entries(agreement).map(([key, one]) =>
    tableRow(TITLES[key], [figure(one.plcc), figure(one.srcc), one.count])));
  if (fit) {
    fillTable("fit", ["Term", ...Object.keys(fit.coefficients)],
      [tableRow("Fitted", Object.values(fit.coefficients).map(figure))]);
  }
  draw();
}

start();
