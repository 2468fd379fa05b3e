// Two models, claim by claim. The differences were computed with the report.
function twoModels({ texts, compared, differences }) {
  const section = byId("models");
  if (!section?.querySelector("form")) return;
  const menus = ["first", "second"].map(name => menu(`${name} model`, name, value => view.go("models", { [name]: value })));
  section.querySelector("form").append(...menus);

  view.follow(["first", "second"], () => {
    const first = offer(menus[0], compared, view.get("first"));
    const has = (one, other) => differences[[one, other].map(name => compared.indexOf(name)).sort((a, b) => a - b)];
    const others = compared.filter(name => name !== first && has(first, name));
    const second = offer(menus[1], others, view.get("second"));
    const isTurned = compared.indexOf(first) > compared.indexOf(second);
    const rows = has(first, second).map(([claim, measure, verdict, one, other, shared, value, low, high, places]) => {
      const [means, lead] = isTurned ? [[other, one], { value: -value, low: -high, high: -low }] : [[one, other], { value, low, high }];
      const word = (isTurned && { better: "worse", worse: "better", higher: "lower", lower: "higher" }[texts[verdict]]) || texts[verdict];
      return [texts[claim], word, withInterval({ ...lead, places }), ...[...means, measure, shared].map(at => texts[at])];
    });
    const isClear = row => row[1] !== "cannot tell";
    rows.sort((one, other) => isClear(other) - isClear(one));
    const count = word => rows.filter(row => row[1] === word).length;
    const told = ["better", "worse", ...["higher", "lower"].filter(count), "cannot tell"].map(word => `${word} in ${count(word)}`);
    section.querySelector("[role=status]").textContent = `${first} beside ${second}: ${told.join(", ")}.`;
    const columns = ["claim", "the first is", "lead", "first", "second", "measure", "only on"].slice(0, rows.some(row => row[6]) ? 7 : 6);
    const made = table("Differences", columns, rows.map(row => row.slice(0, columns.length)));
    made.querySelectorAll("tbody tr").forEach((line, at) => (line.className = isClear(rows[at]) ? "clear" : "unclear"));
    byId("differences").replaceChildren(made);
  });
}
