// One case, over the list, which so keeps its place.
function caseDialog({ cases, symbols, texts, statements }) {
  const dialog = byId("case");

  function contents(each) {
    const place = PLACE.slice(2).filter(name => each[name]).map(name => (name === "layer" ? `layer ${each.layer}` : each[name]));
    const decides = each.decides === "yes" ? " It is one of the cases that decide its claim's answer." : " It does not count towards its claim's answer.";
    const why = each.gap ? byId(`gap-${each.gap}`).querySelector(".why").textContent : each.remark;
    const values = each.values.map(value => [value.name, decimal(value.value), interval(value)]);
    const notes = [each.paper !== null && `The paper has ${decimal(each.paper)}.`, why].filter(Boolean);
    return [
      element("h2", { id: "case-title" }, `${each.claim} on ${each.model}`),
      element("p", { className: "note" }, [statements[each.claim], place.join(", ")].filter(Boolean).join(": ")),
      element("p", {}, badge(each.verdict, symbols), each.wanted ? `, wanted ${each.wanted}.` : ".", decides),
      ...(values.length ? [table("Values", ["measure", "value", "95% interval"], values)] : []),
      ...notes.map(note => element("p", { className: "note" }, note)),
      ...each.tables.flatMap(([title, columns, ...rows]) => {
        const words = row => row.map(at => texts[at]);
        return [element("h3", {}, texts[title]), table(texts[title], words(columns), rows.map(words))];
      }),
    ];
  }

  view.follow(["case"], () => {
    const wanted = view.get("case");
    const each = wanted && cases.find(({ key }) => key === wanted);
    if (!each) return dialog.close();
    dialog.querySelector("article").replaceChildren(...contents(each));
    if (!dialog.open) dialog.showModal();
    dialog.scrollTo(0, 0);
  });
  const leave = event => {
    event.preventDefault();
    if (history.state?.isOpenedHere) history.back();
    else view.go(view.anchor, { case: "" });
  };
  dialog.oncancel = dialog.querySelector("button").onclick = leave;
}
