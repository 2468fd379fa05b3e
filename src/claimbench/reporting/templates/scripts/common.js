// What all parts share. Every text goes into the page as a text node, never as markup.
const natural = new Intl.Collator("en", { numeric: true }).compare;
const byId = id => document.getElementById(id);
const decimal = (number, places = 3) => number.toFixed(places);
const interval = ({ low, high, places }) => `[${decimal(low, places)}, ${decimal(high, places)}]`;
const withInterval = each => `${decimal(each.value, each.places)} ${interval(each)}`;
const distinct = (all, of) => [...new Set(all.map(of))].filter(Boolean).sort(natural);
const PLACE = ["claim", "model", "data set", "role", "layer", "variant"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function badge(verdict, symbols) {
  const sign = element("span", { ariaHidden: "true" }, `${symbols[verdict] ?? "–"} `);
  return element("span", { className: `badge ${verdict.replaceAll(" ", "-")}` }, sign, verdict);
}

// On a phone a row wraps, so each cell must know its column.
function labelled(table) {
  const columns = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = columns[cell.cellIndex];
  return table;
}

// A cell is a text or an element.
function table(title, columns, rows) {
  const isNumber = text => /^(-?\d[\d.]*( \[.*\])?)?$/.test(text);
  const kinds = columns.map((_, at) =>
    rows.every(row => isNumber(row[at])) ? "" : rows.some(row => row[at].length > 40) ? "prose" : "text");
  const line = (tag, row) => element("tr", {}, ...row.map((cell, at) => element(tag, { className: kinds[at] }, ...[cell].filter(Boolean))));
  const body = element("tbody", {}, ...rows.map(row => line("td", row)));
  const made = element("table", { className: "data" }, element("thead", {}, line("th", columns)), body);
  return element("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: title }, labelled(made));
}

function menu(label, name, onchange) {
  const select = element("select", { name, onchange: () => onchange(select.value) });
  return Object.assign(element("label", {}, label, select), { select });
}

// A choice that the options lack gives way to the first, so that an old or mistyped link still shows something true.
function offer({ select }, options, wanted, blank = "none") {
  select.replaceChildren(...options.map(option => new Option(option || blank, option)));
  return (select.value = options.includes(wanted) ? wanted : (options[0] ?? ""));
}

function unpacked(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), each => each.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function save(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
}
