// The list of every case: filtered, sorted and saved.
const FILTERS = [...PLACE, "verdict", "decides"];

function caseList({ cases, symbols }) {
  const COLUMNS = [...PLACE, "verdict", "value"];
  const PAGE = 100;
  const section = byId("cases");
  const box = section.querySelector(".scroll");
  let found, limit;

  const sorting = () => [COLUMNS.find(name => name === view.get("sort").replace(/^-/, "")), view.get("sort")[0] === "-" ? -1 : 1];
  const menus = FILTERS.filter(name => cases.some(each => each[name])).map(name => {
    const made = menu(name === "decides" ? "decides its answer" : name, name, value => view.go("cases", { [name]: value, sort: "" }));
    return Object.assign(made, { name, options: ["", ...distinct(cases, each => each[name])] });
  });
  const clear = () => view.go("cases", noFilters());
  byId("filters").append(...menus, element("button", { type: "button", onclick: clear }, "Clear"));
  const headings = COLUMNS.map(name => {
    const onclick = () => view.go("cases", { sort: view.get("sort") === name ? `-${name}` : name });
    return element("th", { scope: "col", className: name === "value" ? "" : "text" }, element("button", { type: "button", onclick }, name));
  });
  section.querySelector("thead").append(element("tr", {}, ...headings));

  function cell(each, name) {
    if (name === "verdict") {
      const link = caseLink(each, "cases", symbols);
      return element("td", { className: "text" }, link, ...(each.decides === "yes" ? [element("span", { title: "It decides its answer" }, " ◆")] : []));
    }
    if (name !== "value") return element("td", { className: name === "layer" ? "text layer" : "text" }, ...[each[name]].filter(Boolean));
    if (each.gap) return element("td", {}, element("a", { href: `#gap-${each.gap}` }, "why"));
    const [first] = each.values;
    if (!first) return element("td", {}, "no value");
    return element("td", {}, element("small", {}, `${first.name} `), decimal(first.value, first.places), element("small", {}, ` ${interval(first)}`));
  }

  function remark(each) {
    const others = each.values.slice(1).map(value => `${value.name} ${withInterval(value)}`);
    const paper = each.paper !== null && `paper ${decimal(each.paper)}`;
    return [each.wanted && `wanted ${each.wanted}`, paper, ...others, each.wrong, each.remark].filter(Boolean).join(" · ");
  }

  function drawRows() {
    const [column, sign] = sorting();
    // The filters say what a chosen column holds, and a phone needs the room.
    const isChosen = name => menus.some(each => each.name === name && each.select.value);
    const columns = COLUMNS.filter(name => !PLACE.includes(name) || (!isChosen(name) && found.some(each => each[name])));
    headings.forEach((heading, at) => {
      heading.hidden = !columns.includes(COLUMNS[at]);
      heading.ariaSort = COLUMNS[at] !== column ? "none" : sign > 0 ? "ascending" : "descending";
    });
    const lines = found.slice(0, limit).flatMap(each => {
      const more = element("td", { colSpan: columns.length }, element("p", { className: "note" }, remark(each)));
      const line = element("tr", { className: "case" }, ...columns.map(name => cell(each, name)));
      return more.textContent ? [line, element("tr", { className: "remark" }, more)] : [line];
    });
    section.querySelector("tbody").replaceChildren(...lines);
    const by = column ? `by ${column}, ${sign > 0 ? "ascending" : "descending"}` : "with those that decide an answer first, and then the worst";
    byId("shown").textContent = `${Math.min(limit, found.length)} of ${found.length} cases, ${by}.`;
    byId("more").hidden = found.length <= limit;
  }

  view.follow([...FILTERS, "sort"], () => {
    const chosen = menus.map(each => [each.name, offer(each, each.options, view.get(each.name), "all")]).filter(([, value]) => value);
    const [column, sign] = sorting();
    const byValue = ({ values: [a] }, { values: [b] }) => (a && b ? sign * (a.value - b.value) : !a - !b);
    found = cases.filter(each => chosen.every(([name, value]) => each[name] === value));
    if (column) found.sort(column === "value" ? byValue : (a, b) => sign * natural(a[column], b[column]));
    limit = PAGE;
    drawRows();
    box.scrollTo(0, 0);
  });
  byId("more").onclick = () => {
    limit += 5 * PAGE;
    drawRows();
  };
  byId("save-list").onclick = () => save("cases.csv", asCsv(found));
}

function caseLink(each, anchor, symbols) {
  const href = view.address(anchor, { case: each.key, ...(anchor === "cases" && { answer: "" }) });
  return element("a", { href, className: "opens", title: "Open this case" }, badge(each.verdict, symbols));
}

const noFilters = () => Object.fromEntries([...FILTERS, "sort"].map(name => [name, ""]));

// As tables.py writes it: text is quoted, and what a spreadsheet would run gets an apostrophe.
function asCsv(cases) {
  const field = cell => (typeof cell === "number" ? cell : `"${cell.replace(/^\s*[=+\-@＝＋－＠]/, "'$&").replaceAll('"', '""')}"`);
  const names = [...new Set(cases.flatMap(each => each.values.map(value => value.name)))];
  const rows = cases.map(each => [
    ...FILTERS.map(name => (name === "layer" && each.layer ? Number(each.layer) : each[name])),
    ...names.flatMap(name => ["value", "low", "high"].map(end => each.values.find(value => value.name === name)?.[end] ?? "")),
    each.paper ?? "", each.wanted, each.gap ? byId(`gap-${each.gap}`).querySelector(".why").textContent : each.remark,
  ]);
  const heading = [...FILTERS, ...names.flatMap(name => [name, `${name} low`, `${name} high`]), "paper", "wanted", "remark"];
  return [heading, ...rows].map(row => `${row.map(field).join(",")}\n`).join("");
}
