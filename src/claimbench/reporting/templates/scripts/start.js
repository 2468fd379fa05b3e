// page_data.py lays out the rows.
function caseOf(row, texts, limits) {
  const [claim, model, dataset, role, layer, variant, verdict, decides, wanted, remark, wrong] = row.slice(0, 11).map(at => texts[at]);
  const [gap, paper, tables, ...numbers] = row.slice(11);
  const values = [];
  for (let at = 0; at < numbers.length; at += 4) {
    values.push({ name: texts[numbers[at]], value: numbers[at + 1], low: numbers[at + 2], high: numbers[at + 3] });
  }
  const key = [claim, model, dataset, role, layer, variant].join("|");
  return { key, claim, model, "data set": dataset, role, layer, variant, verdict, decides, wanted, remark, wrong, gap, paper, tables, values, limits: limits[wanted] ?? [] };
}

async function download({ dataset: { file, image } }, figure) {
  if (file) save(file, (await unpacked("file-data"))[file]);
  else element("a", { href: figure.querySelector("img").src, download: image }).click();
}

function follow(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { claim, model, case: key } = link.dataset;
  if (key) return view.go("cases", { case: key }, { isOpenedHere: true });
  view.go(link.hash.slice(1).split("?")[0], claim ? { ...noFilters(), claim, model } : {});
  view.reveal();
}

unpacked("case-data").then(data => {
  data.cases = data.rows.map(row => caseOf(row, data.texts, data.limits));
  for (const part of [caseList, caseDialog, chosenFigure, twoModels]) part(data);
  addEventListener("click", event => {
    const button = event.target.closest("[data-file], [data-image]");
    if (button) download(button, button.closest("figure"));
    else follow(event);
  });
  addEventListener("popstate", view.draw);
  // A browser leaves a focused element alone if any part of it shows.
  addEventListener("focusin", ({ target }) => {
    if (target.matches(":is(a, button, summary):focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  view.draw();
  view.reveal();
  document.body.dataset.ready = "";
});
