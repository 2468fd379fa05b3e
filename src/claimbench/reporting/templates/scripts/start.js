// page_data.py lays out the rows.
function caseOf(row, texts, limits) {
  const [claim, model, dataset, role, layer, variant, verdict, decides, wanted, remark, wrong] = row.slice(0, 11).map(at => texts[at]);
  const [gap, paper, tables, ...numbers] = row.slice(11);
  const values = numbers.map(([name, value, low, high, places, before]) => ({ name: texts[name], value, low, high, places, before }));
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
  const [anchor, query] = link.hash.slice(1).split("?");
  const choices = Object.fromEntries([...new URLSearchParams(query)].filter(([name]) => !name.startsWith("plot ")));
  const opensDialog = Boolean(choices.answer || choices.case);
  view.go(anchor, { answer: "", case: "", ...(choices.claim && noFilters()), ...choices }, { opensDialog }, link);
  if (!opensDialog) view.reveal();
}

// A phone has room for one model's column.
function modelPicker() {
  const models = [...document.querySelectorAll("#answers > .scroll thead [title]")].map(heading => heading.title);
  const picker = menu("model", "pick", pick => view.go("answers", { pick }));
  byId("picker")?.append(picker);
  view.follow(["pick"], () => {
    const at = models.indexOf(offer(picker, models, view.get("pick"))) + 1;
    const hide = (part, isHidden) => part.classList.toggle("unpicked", isHidden);
    for (const row of document.querySelectorAll(".matrix tr:not(.study)")) {
      for (const cell of row.cells) hide(cell, ![0, at].includes(cell.cellIndex));
      hide(row, !row.closest("thead") && !row.cells[at].querySelector("a"));
    }
    for (const study of document.querySelectorAll(".matrix tbody")) hide(study, !study.querySelector("tr:not(.study, .unpicked)"));
  });
}

unpacked("case-data").then(data => {
  data.cases = data.rows.map(row => caseOf(row, data.texts, data.limits));
  for (const part of [modelPicker, caseList, dialogs, chosenFigure, twoModels]) part(data);
  document.querySelectorAll("table.data:not(.cases)").forEach(labelled);
  addEventListener("click", event => {
    const button = event.target.closest("[data-file], [data-image]");
    if (button) download(button, button.closest("figure"));
    else follow(event);
  });
  addEventListener("popstate", () => {
    view.draw();
    view.refocus();
  });
  // A browser leaves a focused element alone if any part of it shows.
  addEventListener("focusin", ({ target }) => {
    if (target.matches(":is(a, button, summary):focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  view.draw();
  view.reveal();
  document.body.dataset.ready = "";
});
