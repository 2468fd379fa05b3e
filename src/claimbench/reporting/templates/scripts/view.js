// The reader's choices live in the address, as #SECTION?name=value, so that a reload, Back and a link keep them.
const view = {
  get anchor() {
    return location.hash.slice(1).split("?")[0];
  },
  get choices() {
    return new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  },
  get: name => view.choices.get(name) ?? "",
  parts: [],

  address(anchor, changes) {
    const choices = view.choices;
    for (const [name, value] of Object.entries(changes)) {
      choices.delete(name);
      for (const each of [value].flat()) if (each) choices.append(name, each);
    }
    return `#${anchor}${choices.size ? "?" : ""}${choices}`;
  },

  // The page that is left remembers which link had the focus. A link may be drawn anew, so it is known by its address.
  linksTo: href => [...document.links].filter(link => link.getAttribute("href") === href),
  refocus: () => view.linksTo(history.state?.href)[history.state?.at]?.focus(),

  go(anchor, changes = {}, state = null, link = null) {
    const href = link?.getAttribute("href");
    history.replaceState({ ...history.state, href, at: view.linksTo(href).indexOf(link) }, "");
    history.pushState(state, "", view.address(anchor, changes));
    view.draw();
  },

  // A part is drawn again only when one of its own choices changes, so it keeps its scroll position otherwise.
  follow: (names, draw) => view.parts.push({ names, draw }),
  draw() {
    for (const part of view.parts) {
      const now = JSON.stringify(part.names.map(name => view.choices.getAll(name)));
      if (now !== part.drawn) part.draw();
      part.drawn = now;
    }
  },

  reveal() {
    const target = byId(view.anchor);
    document.querySelector(".target")?.classList.remove("target");
    for (let fold = target; (fold = fold?.closest("details")); fold = fold.parentElement) fold.open = true;
    target?.classList.add("target");
    target?.scrollIntoView();
    if (target && !document.querySelector("dialog[open]")) Object.assign(target, { tabIndex: -1 }).focus({ preventScroll: true });
  },
};
