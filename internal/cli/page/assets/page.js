// Joins the controls, the link and the state, and draws the page from them.

// The one of state.failed that the menu shows, and that its next choice replaces.
let inMenu = "";

const hasChoices = () => Object.values(state).some((value) => value.length);

function showControls() {
  if (!hasFailed(inMenu)) inMenu = "";
  byId("find").value = state.find;
  byId("find").ariaInvalid = Boolean(view.search.problem);
  byId("marked").checked = state.marked;
  byId("details").checked = state.details;
  byId("failed").value = inMenu;
  byId("failed").options[0].text = showsWhatIf() ? "something else" : state.failed.length > Boolean(inMenu) ? "nothing else" : "nothing";
  byId("another").hidden = !inMenu;
  byId("clear").hidden = !hasChoices();
}

function drawHint({ text, tone, offer, wider }) {
  const widen = () => {
    set({ find: wider });
    byId("find").focus();
  };
  return el("p", tone, text, offer && " ", offer && button("", offer, widen));
}

// show draws everything anew.
function show({ keepScroll } = {}) {
  view.app = findApplication(state.app);
  if (view.search?.text !== state.find) view.search = new Search(state.find);
  view.broken = showVerdict();
  showControls();
  showApplications();
  const passes = (card) => (view.app < 0 || unitsOf(card).some((unit) => unit.app === view.app)) && (!state.marked || card.mark || card.additions);
  announce(byId("hint"), ...view.search.hints(allCards.filter(passes)).map(drawHint));
  showBoard((card) => passes(card) && view.search.matches(card), keepScroll);
}

function set(change, options) {
  Object.assign(state, change);
  show(options);
  const pairs = Object.entries(state).flatMap(([key, values]) => [values].flat().filter(Boolean).map((value) => [key, value]));
  // A selector is easier to read, and to paste into a command, with its = and / as they are.
  history.replaceState(null, "", `#${new URLSearchParams(pairs)}`.replace(/%(3D|2F)/g, decodeURIComponent));
}

// showPane chooses between the summary and the machines, where there is no room for both.
function showPane(name, focus) {
  if (document.body.dataset.pane !== name && scrollY > 0) scrollTo(0, 0);
  document.body.dataset.pane = name;
  for (const tab of byId("views").children) tab.ariaPressed = tab.value === name;
  focus?.focus();
}

function readLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in state) state[key] = given.get(key) ?? "";
  // A name alone is a zone's or a machine's.
  const keyOf = (text) => [text, `zone=${text}`, `machine=${text}`].find((key) => targets.has(key)) ?? text;
  state.failed = [...new Set(given.getAll("failed").filter(Boolean).map((text) => keyOf(text.toLowerCase())))];
  inMenu = [...byId("failed").options].find((option) => option.value === state.failed.at(-1))?.value ?? "";
  // A link with choices asks a question, and its answer is by the machines.
  showPane(hasChoices() || document.body.matches(".machines:not(:has(.health, aside details))") ? "machines" : "summary");
  show();
  reveal();
}

function setTheme(dark) {
  byId("theme").textContent = dark ? "Light" : "Dark";
  byId("theme").onclick = () => {
    document.documentElement.dataset.theme = dark ? "light" : "dark";
    setTheme(!dark);
  };
}

// showAge warns of a page that may no longer be true.
function showAge() {
  const hours = Math.floor((Date.now() - Date.parse(document.querySelector("time").dateTime)) / 3600e3);
  if (hours >= 1) byId("age").replaceChildren(" ", badge(`${hours < 48 ? count(hours, "hour") : count(Math.floor(hours / 24), "day")} ago`, "warn"));
}

function fillMenu() {
  const menu = byId("failed");
  menu.append(...zones.map((zone) => new Option(zone.name, zoneKey(zone))));
  for (const [noun, list] of Map.groupBy(domains, (domain) => domain.noun)) {
    const group = menu.appendChild(el("optgroup"));
    group.label = `${noun}s`;
    for (const domain of list) group.append(new Option(domain.label, domain.key));
  }
  menu.onchange = () => {
    const others = state.failed.filter((key) => key !== inMenu);
    const key = menu.value;
    // Passing over what has failed already must not take it up, or the next choice would bring it back.
    inMenu = others.includes(key) ? "" : key;
    set({ failed: inMenu ? [...others, inMenu] : others });
    menu.value = key;
    reveal();
  };
}

byId("another").onclick = () => {
  inMenu = "";
  showControls();
  byId("failed").focus();
};
byId("find").oninput = (event) => set({ find: event.target.value });
byId("marked").onchange = (event) => set({ marked: event.target.checked ? "yes" : "" });
byId("details").onchange = (event) => set({ details: event.target.checked ? "yes" : "" }, { keepScroll: true });
byId("clear").onclick = () => {
  set(emptyState());
  // The search box would bring up a phone's keyboard.
  (phone.matches ? board : byId("find")).focus({ preventScroll: true });
};
for (const tab of byId("views").children) tab.onclick = () => showPane(tab.value);
document.querySelector(".skip").onclick = (event) => {
  event.preventDefault();
  showPane("machines", board);
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") set(emptyState());
  if (event.key === "/" && event.target !== byId("find") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    showPane("machines", byId("find"));
  }
});
addEventListener("beforeprint", () => columns.forEach((column) => column.extend(Infinity)));
addEventListener("hashchange", readLink);
phone.onchange = () => matchMedia("screen").matches && show();

byId("theme").hidden = byId("views").hidden = false;
setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
for (const text of document.querySelectorAll("aside :is(p, li)")) keepNamesWhole(text);
showAge();
setInterval(showAge, 60e3);
listApplications();
fillMenu();
readLink();
