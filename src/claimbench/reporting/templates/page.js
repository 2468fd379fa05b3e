"use strict";
// The rows are laid out in page_data.py. Every text goes into the page as a text node, never as markup.
const { symbols, texts, rows } = JSON.parse(document.getElementById("case-data").textContent);
const COLUMNS = ["claim", "model", "data set", "role", "layer", "variant", "verdict", "value"];
const [LAYER, VARIANT, VERDICT, VALUE] = [4, 5, 6, 7];
const [WANTED, REMARK, GAP, PAPER, VALUES] = [7, 8, 9, 10, 11];
const PAGE = 100;
const natural = new Intl.Collator("en", { numeric: true }).compare;
const section = document.getElementById("cases");
const selects = new Map();
let sorting = { column: null, sign: 1 };
let limit = PAGE;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const decimal = thousandths => (thousandths / 1000).toFixed(3);
const interval = (row, at) => `[${decimal(row[at + 2])}, ${decimal(row[at + 3])}]`;

function cell(row, column) {
  const text = texts[row[column]];
  if (column === VERDICT) {
    const sign = element("span", { ariaHidden: "true" }, `${symbols[text] ?? "–"} `);
    return element("td", { className: "text" }, element("span", { className: `badge ${text.replace(" ", "-")}` }, sign, text));
  }
  if (column !== VALUE) return element("td", { className: column === LAYER ? "text layer" : "text" }, ...(text ? [text] : []));
  if (row[GAP]) return element("td", {}, element("a", { href: `#gap-${row[GAP]}` }, `reason ${row[GAP]}`));
  if (row.length === VALUES) return element("td", {});
  const name = element("small", {}, `${texts[row[VALUES]]} `);
  return element("td", {}, name, decimal(row[VALUES + 1]), element("small", {}, ` ${interval(row, VALUES)}`));
}

function remark(row) {
  const parts = [];
  if (row[WANTED]) parts.push(`wanted ${texts[row[WANTED]]}`);
  if (row[PAPER] !== null) parts.push(`paper ${decimal(row[PAPER])}`);
  for (let at = VALUES + 4; at < row.length; at += 4) {
    parts.push(`${texts[row[at]]} ${decimal(row[at + 1])} ${interval(row, at)}`);
  }
  return [...parts, texts[row[REMARK]]].filter(Boolean).join(" · ");
}

function order(one, other) {
  const { column, sign } = sorting;
  if (column !== VALUE) return sign * natural(texts[one[column]], texts[other[column]]);
  const [a, b] = [one[VALUES + 1], other[VALUES + 1]];
  return a === undefined || b === undefined ? (a === undefined) - (b === undefined) : sign * (a - b);
}

function draw() {
  const chosen = [...selects].filter(([, select]) => select.value).map(([column, select]) => [column, Number(select.value)]);
  const found = rows.filter(row => chosen.every(([column, text]) => row[column] === text));
  if (sorting.column !== null) found.sort(order);
  // The filters say what a chosen column holds, and a phone needs the room.
  const isShown = column => column >= VERDICT || (!selects.get(column)?.value && found.some(row => row[column]));
  const columns = [...COLUMNS.keys()].filter(isShown);
  headings.forEach((heading, column) => {
    heading.hidden = !columns.includes(column);
    heading.ariaSort = column !== sorting.column ? "none" : sorting.sign > 0 ? "ascending" : "descending";
  });
  const lines = found.slice(0, limit).flatMap(row => {
    const more = element("td", { colSpan: columns.length }, element("p", { className: "note" }, remark(row)));
    const line = element("tr", { className: "case" }, ...columns.map(column => cell(row, column)));
    return more.textContent ? [line, element("tr", { className: "remark" }, more)] : [line];
  });
  section.querySelector("tbody").replaceChildren(...lines);
  const by = sorting.column === null ? "worst first" : `by ${COLUMNS[sorting.column]}`;
  document.getElementById("shown").textContent = `${Math.min(limit, found.length)} of ${found.length} cases, ${by}.`;
  document.getElementById("more").hidden = found.length <= limit;
}

function redraw() {
  limit = PAGE;
  draw();
}

function choose(wanted) {
  for (const [column, select] of selects) {
    select.value = wanted[COLUMNS[column]] ? texts.indexOf(wanted[COLUMNS[column]]) : "";
  }
  redraw();
}

const headings = COLUMNS.map((name, column) => {
  const onclick = () => {
    sorting = { column, sign: sorting.column === column ? -sorting.sign : 1 };
    redraw();
  };
  const className = column === VALUE ? "" : "text";
  return element("th", { scope: "col", className }, element("button", { type: "button", onclick }, name));
});
section.querySelector("thead").append(element("tr", {}, ...headings));

for (let column = 0; column <= VERDICT; column++) {
  const present = [...new Set(rows.map(row => row[column]))].filter(Boolean).sort((a, b) => natural(texts[a], texts[b]));
  if (column === VARIANT && !present.length) continue;
  const options = present.map(text => new Option(texts[text], text));
  selects.set(column, element("select", { name: COLUMNS[column], onchange: redraw }, new Option("all", ""), ...options));
  document.getElementById("filters").append(element("label", {}, COLUMNS[column], selects.get(column)));
}
document.getElementById("filters").append(element("button", { type: "button", onclick: () => choose({}) }, "Clear"));
document.getElementById("more").onclick = () => {
  limit += 5 * PAGE;
  draw();
};

async function unpacked(name) {
  const bytes = Uint8Array.from(atob(document.getElementById("file-data").textContent), each => each.charCodeAt(0));
  const files = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return URL.createObjectURL(new Blob([files[name]], { type: "application/octet-stream" }));
}

addEventListener("click", async ({ target }) => {
  const link = target.closest("[data-claim]");
  if (link) choose(link.dataset);
  const { file, image } = target.dataset;
  if (file || image) {
    const href = file ? await unpacked(file) : target.closest("figure").querySelector("img").src;
    element("a", { href, download: file ?? image }).click();
  }
});

function unfold() {
  const target = document.getElementById(location.hash.slice(1));
  const folded = target?.closest("details:not([open])");
  if (folded) {
    folded.open = true;
    target.scrollIntoView();
  }
}
addEventListener("hashchange", unfold);
unfold();
draw();
