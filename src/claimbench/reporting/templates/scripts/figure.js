// One measure by layer, for the models, data set and role that the reader chooses.
let plot;

function chosenFigure({ cases }) {
  const section = byId("by-layer");
  if (!section) return;
  const NAMES = ["claim", "measure", "data set", "role", "variant"];
  const COLOURS = ["#2f86d6", "#e06c1f", "#1b9e77", "#c45ab3", "#8c8c8c", "#b39800"];
  const [WITH_INTERVALS, AT_FIRST] = [3, 6];
  const layered = cases.filter(each => each.layer && each.values.length);
  const canvas = byId("plot");
  const menus = NAMES.map(name => menu(name, `plot ${name}`, value => view.go("by-layer", { [`plot ${name}`]: value })));
  const boxes = distinct(layered, each => each.model).map(value => element("input", { type: "checkbox", value, onchange: tick }));
  section.querySelector("form").append(...menus);
  section.querySelector("fieldset").append(...boxes.map(box => element("label", {}, box, ` ${box.value}`)));

  function tick() {
    const ticked = boxes.filter(box => box.checked).map(box => box.value);
    view.go("by-layer", { "plot model": ticked.length ? ticked : " " });
  }

  // Each menu offers what the choices before it leave, and starts at the option with most cases.
  function narrowed() {
    let left = layered;
    const chosen = {};
    NAMES.forEach((name, at) => {
      const of = each => (name === "measure" ? each.values.map(value => value.name) : [each[name]]);
      const options = [...new Set(left.flatMap(of))];
      if (name !== "measure") options.sort(natural);
      const size = option => left.filter(each => of(each).includes(option)).length;
      const usual = name === "claim" ? section.dataset.first : options.reduce((one, other) => (size(other) > size(one) ? other : one));
      chosen[name] = offer(menus[at], options, options.includes(view.get(`plot ${name}`)) ? view.get(`plot ${name}`) : usual);
      menus[at].hidden = !options.some(Boolean);
      left = left.filter(each => of(each).includes(chosen[name]));
    });
    return [chosen, left];
  }

  function draw() {
    const [chosen, left] = narrowed();
    const present = distinct(left, each => each.model);
    const wanted = view.choices.getAll("plot model");
    const models = wanted.length ? present.filter(model => wanted.includes(model)) : present.slice(0, AT_FIRST);
    for (const box of boxes) Object.assign(box, { checked: models.includes(box.value), disabled: !present.includes(box.value) });
    const shown = left.filter(each => models.includes(each.model));
    const layers = distinct(shown, each => each.layer);
    const values = models.map(model => layers.map(layer =>
      shown.find(each => each.model === model && each.layer === layer)?.values.find(value => value.name === chosen.measure)));
    const limits = [...new Set(shown.flatMap(each => each.limits.filter(([name]) => name === chosen.measure).map(([, limit]) => limit)))];
    const where = NAMES.slice(2).map(name => chosen[name]).filter(Boolean).join(", ");
    const title = `${chosen.claim}: ${chosen.measure} by layer, on ${where}`;
    section.querySelector("figcaption p").textContent = !models.length ? "Choose a model." : [
      `${title}.`,
      models.length <= WITH_INTERVALS ? "Bars are 95% intervals." : `Choose at most ${WITH_INTERVALS} models to see their intervals.`,
      limits.length ? `A dotted line is a threshold (${limits.join(", ")}).` : "",
      "Only the points were measured.",
    ].join(" ");
    for (const note of section.querySelectorAll("[data-dataset]")) note.hidden = note.dataset.dataset !== chosen["data set"];
    const rows = layers.map((layer, at) => [layer, ...values.map(own => (own[at] ? withInterval(own[at]) : ""))]);
    byId("plotted").replaceChildren(table(title, ["layer", ...models], rows));
    Object.assign(canvas, { role: "img", ariaLabel: title });
    plot?.destroy();
    plot = models.length ? plotted(chosen.measure, layers.map(Number), models, values, limits) : undefined;
  }

  function plotted(measure, layers, models, values, limits) {
    const tone = name => getComputedStyle(document.body).getPropertyValue(name);
    const axis = label => ({ label, stroke: tone("--ink"), grid: { stroke: tone("--rule"), width: 1 }, ticks: { show: false } });
    const ends = [...values.flat().filter(Boolean).flatMap(({ low, high }) => [low, high]), ...limits];
    const [lowest, highest] = [Math.min(...ends), Math.max(...ends)];
    const room = (highest - lowest) / 15 || 0.05;
    const series = models.map((label, at) => {
      const stroke = COLOURS[at % COLOURS.length];
      const dash = [[], [8, 4], [2, 3]][Math.floor(at / COLOURS.length) % 3];
      return { label, stroke, dash, width: 2, spanGaps: true, points: { show: true, size: 7, fill: stroke } };
    });
    const marks = ({ ctx, bbox, valToPos }) => {
      const line = (colour, dash, ...ends) => {
        Object.assign(ctx, { strokeStyle: colour, lineWidth: 1.5 * devicePixelRatio }).setLineDash(dash);
        ctx.stroke(new Path2D(`M${ends.join(" ")}`));
      };
      const y = value => valToPos(value, "y", true);
      ctx.save();
      for (const limit of limits) line(tone("--ink"), [2, 5], bbox.left, y(limit), bbox.left + bbox.width, y(limit));
      if (models.length <= WITH_INTERVALS) values.forEach((own, model) => own.forEach((value, at) => {
        const x = valToPos(layers[at], "x", true) + 3 * devicePixelRatio * (model - (models.length - 1) / 2);
        if (value) line(series[model].stroke, [], x, y(value.low), x, y(value.high));
      }));
      ctx.restore();
    };
    const options = {
      width: canvas.clientWidth,
      height: 320,
      scales: { x: { time: false, range: [layers[0] - 0.5, layers.at(-1) + 0.5] }, y: { range: [lowest - room, highest + room] } },
      axes: [{ ...axis("layer"), incrs: [1, 2, 4, 8, 16, 32] }, axis(measure)],
      series: [{ label: "layer" }, ...series],
      legend: { live: false },
      cursor: { show: false },
      hooks: { draw: [marks] },
    };
    return new uPlot(options, [layers, ...values.map(own => own.map(value => value?.value ?? null))], canvas);
  }

  view.follow([...NAMES, "model"].map(name => `plot ${name}`), draw);
  addEventListener("resize", () => plot?.setSize({ width: canvas.clientWidth, height: plot.height }));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}
