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
    const rows = has(first, second).map(([claim, measure, verdict, one, other, value, low, high]) => {
      const [means, lead] = isTurned ? [[other, one], { value: -value, low: -high, high: -low }] : [[one, other], { value, low, high }];
      const word = (isTurned && { better: "worse", worse: "better" }[texts[verdict]]) || texts[verdict];
      return [texts[claim], word, `${decimal(lead.value)} ${interval(lead)}`, ...means.map(decimal), texts[measure]];
    });
    const count = word => rows.filter(row => row[1] === word).length;
    section.querySelector("[role=status]").textContent =
      `${first} beside ${second}: better in ${count("better")}, worse in ${count("worse")}, cannot tell in ${count("cannot tell")}.`;
    byId("differences").replaceChildren(table("Differences", ["claim", "the first is", "lead", "first", "second", "measure"], rows));
  });
}
