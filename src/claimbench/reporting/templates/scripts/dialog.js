// One answer's evidence or one case, over the page, which so keeps its place.
function dialogs({ cases, answers, symbols, texts, statements }) {
  const AT_FIRST = 20; // rows of a table
  const dialog = document.querySelector("dialog");
  const words = row => row.map(at => texts[at]);
  const title = text => element("h2", { id: "dialog-title" }, text);
  const note = text => element("p", { className: "note" }, text);
  const placeOf = each => PLACE.slice(2).filter(name => each[name]).map(name => (name === "layer" ? `layer ${each.layer}` : each[name])).join(", ");

  function cutTable(heading, columns, rows) {
    const box = table(heading, columns, rows.slice(0, AT_FIRST));
    const onclick = () => {
      const whole = table(heading, columns, rows);
      box.replaceWith(whole);
      whole.focus({ preventScroll: true });
      button.remove();
    };
    const button = element("button", { type: "button", onclick }, `Show all ${rows.length} rows`);
    return [element("h3", {}, heading), box, ...(rows.length > AT_FIRST ? [button] : [])];
  }

  function ofAnswer(answer) {
    const [claim, model, verdict] = words(answer.place);
    const [plain, outcome, criterion, ...evidence] = words(answer.words);
    const controls = answer.controls.map(key => {
      const [[control, , verdict, figure], [plain]] = [words(answers[key].place), words(answers[key].words)];
      return [element("a", { href: `#answers?${new URLSearchParams({ answer: key })}` }, badge(verdict, symbols)), control, plain, figure];
    });
    const deciding = answer.cases.map(at => cases[at]).map(each =>
      [caseLink(each, "answers", symbols), placeOf(each), each.values.length ? withInterval(each.values[0]) : "", each.wanted]);
    return [
      title(`${plain}, in ${model}`),
      element("p", { className: `outcome ${verdict.replaceAll(" ", "-")}` }, `${symbols[verdict] ?? "–"} ${outcome}`),
      ...evidence.map(sentence => element("p", {}, sentence)),
      note(`${claim}: ${criterion}`),
      ...cutTable("The cases that decide it", ["verdict", "case", "value", "wanted"], deciding),
      element("p", {}, element("a", { href: `#cases?${new URLSearchParams({ claim, model })}` }, `List all cases of ${claim} for this model`)),
      ...(controls.length ? cutTable("Its controls", ["answer", "control", "what it asks", "value"], controls) : []),
    ];
  }

  function ofCase(each) {
    const decides = each.decides === "yes" ? " It is one of the cases that decide its claim's answer." : " It does not count towards its claim's answer.";
    const why = each.gap ? byId(`gap-${each.gap}`).querySelector(".why").textContent : each.remark;
    const isGated = each.values.some(value => value.before !== undefined);
    const before = ({ before, places }) => (isGated ? [before === undefined ? "" : decimal(before, places)] : []);
    const values = each.values.map(value => [value.name, ...before(value), decimal(value.value, value.places), interval(value)]);
    return [
      title(`${each.claim} on ${each.model}`),
      note([statements[each.claim], placeOf(each)].filter(Boolean).join(": ")),
      element("p", {}, badge(each.verdict, symbols), each.wanted ? `, wanted ${each.wanted}.` : ".", decides),
      ...(values.length ? [table("Values", ["measure", ...(isGated ? ["baseline"] : []), "value", "95% interval"], values)] : []),
      ...[each.paper !== null && `The paper has ${decimal(each.paper)}.`, why].filter(Boolean).map(note),
      ...each.tables.flatMap(([heading, columns, ...rows]) => cutTable(texts[heading], words(columns), rows.map(words))),
    ];
  }

  view.follow(["answer", "case"], () => {
    const [wanted, key] = [view.get("case"), view.get("answer")];
    const each = wanted && cases.find(({ key }) => key === wanted);
    if (!each && !Object.hasOwn(answers, key)) return dialog.close();
    dialog.querySelector("article").replaceChildren(...(each ? ofCase(each) : ofAnswer(answers[key])));
    if (dialog.open) dialog.querySelector("button").focus();
    else dialog.showModal();
    dialog.scrollTo(0, 0);
  });
  dialog.oncancel = dialog.querySelector("button").onclick = event => {
    event.preventDefault();
    if (history.state?.opensDialog) history.back();
    else view.go(view.anchor, view.get("case") ? { case: "" } : { answer: "" });
  };
}
