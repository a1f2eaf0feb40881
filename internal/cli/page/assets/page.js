// Lays out the board that board.go describes. Its text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const zones = data.zones ?? [];
const apps = data.applications ?? [];
const domains = data.domains ?? [];
const board = byId("board");

// A column draws this many cards at once, and more as its end comes into view.
const BATCH = 24;
const FIRST_COLUMNS = 6;
// So many zones fit side by side. With more, an application's counts become bars.
const FEW_ZONES = 4;
// Any other mark is bad.
const TONES = { new: "good", cordoned: "warn", "near miss": "warn", unavailable: "warn" };

// The URL fragment keeps the state, so that a link shows what its sender saw.
const state = { app: "", failed: [], find: "", marked: "" };
let chosen = -1;
// The one of state.failed that the menu shows, and that its next choice replaces.
let inMenu = "";

// What can fail, by its key: a selector in lower case.
const zoneKey = (zone) => `zone=${zone.key}`;
const cardKey = (card) => `machine=${card.name.toLowerCase()}`;
const targets = new Map(data.outages && [
  ...domains.map((domain) => [domain.key, domain]),
  ...zones.map((zone) => [zoneKey(zone), { label: zone.name }]),
  ...zones.flatMap((zone) => zone.cards ?? []).map((card) => [cardKey(card), { label: card.name }]),
]);
const hasFailed = (key) => state.failed.includes(key);
const isDown = (card) => Boolean(card.failsWith?.some(hasFailed));

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const toneOf = (mark) => (mark ? TONES[mark] ?? "bad" : "");
const badge = (word, tone = toneOf(word)) => el("span", `badge ${tone}`, word);
const shareOf = (app, zone) => app.zones?.find((share) => share.key === zone.key);
const isMachine = (card) => card.mark !== "short";
const containersOf = (card) => card.containers ?? [];
const domainsOf = (card) => (card.domains ?? []).map((index) => domains[index]);
const rackOf = (card) => domainsOf(card).find((domain) => domain.kind === "rack");
const unitsOf = (card) => (card.allUnits ??= [card, ...containersOf(card)].flatMap((place) => place.units ?? []));

// Hues run from teal to magenta, which leaves red and amber for what is wrong.
function tint(node, app) {
  node.style.setProperty("--hue", 165 + ((0.36 + app * 0.618) % 1) * 175);
  return node;
}

function textOf(card) {
  return (card.text ??= [
    card.name, card.role, card.hardware, card.tags, card.details, card.mark, card.notes,
    domainsOf(card).map((domain) => domain.short),
    containersOf(card).map((container) => [container.id, container.details]), unitsOf(card).map((unit) => unit.name),
  ].flat(2).join(" ").toLowerCase());
}

function matches(card, words) {
  if (chosen >= 0 && !unitsOf(card).some((unit) => unit.app === chosen)) return false;
  if (state.marked && !card.mark && !card.additions) return false;
  return words.every((word) => textOf(card).includes(word));
}

function drawUnit(unit, inNewCard) {
  const node = el("span", "unit", unit.name, unit.new && !inNewCard && badge("new"), unit.lost && badge("lost"));
  if (chosen >= 0) node.classList.add(unit.app === chosen ? "chosen" : "other");
  if (unit.lost) node.classList.add("lost");
  if (apps[unit.app].loses) node.classList.add("at-risk");
  return tint(node, unit.app);
}

// failButton makes a button fail something, or bring it back.
function failButton(button, key) {
  const name = targets.get(key)?.label;
  button.hidden = !targets.has(key);
  button.title = button.ariaLabel = hasFailed(key) ? `Bring ${name} back` : `What if ${name} fails?`;
  button.dataset.key = key;
  button.onclick = () => {
    const twins = () => [...document.querySelectorAll("[data-key]")].filter((other) => other.dataset.key === key && other.classList[0] === kind);
    const kind = button.classList[0], position = twins().indexOf(button);
    set({ failed: hasFailed(key) ? state.failed.filter((other) => other !== key) : [...state.failed, key] }, { keepScroll: true });
    // The button has been drawn anew.
    (twins()[position] ?? byId("failed")).focus({ preventScroll: true });
  };
  return button;
}

const failText = (key) => (hasFailed(key) ? "Bring it back" : "What if it fails?");

// The menu offers the same to the keyboard, so a chip is no stop for Tab.
function drawChip(domain) {
  const chip = failButton(el("button", hasFailed(domain.key) ? "chip down" : "chip", domain.short), domain.key);
  Object.assign(chip, { tabIndex: -1, hidden: false, disabled: !data.outages });
  return chip;
}

const countUnits = (cards) => cards.reduce((sum, card) => sum + unitsOf(card).filter((unit) => chosen < 0 || unit.app === chosen).length, 0);

// drawRack draws the heading over a rack's cards, or over those whose rack is unknown.
function drawRack(rack, cards) {
  const down = hasFailed(rack?.key);
  const node = el("div", down ? "rack down" : "rack", el("strong", "", rack?.short ?? "rack unknown"), down && badge("if it fails", "bad"),
    el("span", "", [count(cards.length, "machine"), apps.length && count(countUnits(cards), "unit")].filter(Boolean).join(" · ")));
  if (rack) node.append(failButton(el("button", "", failText(rack.key)), rack.key));
  return node;
}

function drawCard(card) {
  const chips = domainsOf(card).filter((domain) => domain.kind !== "rack" && domain.key !== cardKey(card)).map(drawChip);
  const units = (place) => (place.units ?? []).map((unit) => drawUnit(unit, card.mark === "new"));
  const node = el("article", `card ${toneOf(card.mark)} ${isMachine(card) ? "" : "lacking"}`,
    el("header", "", el("h3", "", card.name), card.mark && badge(card.mark), el("span", "role", card.role),
      failButton(el("button", hasFailed(cardKey(card)) ? "fail on" : "fail"), cardKey(card))),
    el("p", "hardware", card.hardware && el("span", "", card.hardware), card.tags && el("span", "tags", card.tags)),
    chips.length && el("p", "chips", ...chips),
    ...(card.notes ?? []).map((note) => el("p", "note", note)),
    card.units && el("div", "units", ...units(card)));
  node.classList.toggle("down", isDown(card));
  node.title = card.details ?? "";
  for (const container of containersOf(card)) {
    const row = el("div", "container", ...units(container), !container.units && el("small", "", "no unit"),
      !container.units && container.new && badge("new"), el("code", "", container.id));
    row.title = container.details ?? "";
    node.append(row);
  }
  return node;
}

// Draws more cards when a column's end nears the viewport. The huge top margin also catches an end that was scrolled past.
const nearEnd = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) entry.target.click();
}, { root: board, rootMargin: "10000000px 0px 600px" });

// Column is a zone's heading, and as many of its matching cards as have been needed.
class Column {
  constructor(zone) {
    this.zone = zone;
    this.title = el("h2");
    this.summary = el("p");
    this.fail = el("button");
    this.hasRacks = (zone.cards ?? []).some(rackOf);
    this.list = el("div", "cards");
    this.more = el("button", "more");
    this.more.onclick = () => this.extend(BATCH);
    this.node = el("section", "zone", el("header", "", this.title, this.fail, this.summary), this.list, this.more);
  }

  show(words) {
    const { name, cards, spare, short } = this.zone;
    const down = hasFailed(zoneKey(this.zone));
    this.cards = (cards ?? []).filter((card) => matches(card, words));
    this.machines = this.cards.filter(isMachine).length;
    this.racks = this.hasRacks ? Map.groupBy(this.cards.filter(isMachine), rackOf) : null;
    const units = countUnits(this.cards);
    const isShort = chosen < 0 ? short : shareOf(apps[chosen], this.zone)?.short;
    this.title.replaceChildren(name, isShort ? badge("short", apps.length ? "warn" : "bad") : "", down ? badge("if it fails", "bad") : "");
    this.summary.textContent = [count(this.machines, "machine"), apps.length && count(units, "unit"), spare && `${spare.toLocaleString("en")} more free`]
      .filter(Boolean).join(" · ");
    failButton(this.fail, zoneKey(this.zone)).textContent = failText(zoneKey(this.zone));
    this.node.classList.toggle("down", down);
    // Among many zones, empty ones would push an application's machines out of sight.
    const irrelevant = chosen >= 0 && zones.length > FEW_ZONES && !isShort && !down;
    this.node.hidden = !this.cards.length && (words.length > 0 || Boolean(state.marked) || irrelevant);
    this.list.replaceChildren();
    this.drawn = 0;
  }

  extend(by) {
    for (const card of this.cards.slice(this.drawn, this.drawn + by)) {
      const inRack = this.racks?.get(rackOf(card));
      if (inRack?.[0] === card) this.list.append(drawRack(rackOf(card), inRack));
      this.list.append(drawCard(card));
      this.drawn++;
    }
    const left = this.cards.length - this.drawn;
    this.more.hidden = !left;
    this.more.textContent = `Show more (${left.toLocaleString("en")} left)`;
    // Observing again reports the button again if it is still in view.
    nearEnd.unobserve(this.more);
    nearEnd.observe(this.more);
  }
}

const shareText = (share) => (share.unused ? "–" : `${share.units}${share.lost ? `+${share.lost}✕` : ""}`);

function drawApplication(app, index) {
  const shares = app.zones ?? [];
  const bars = shares.length > FEW_ZONES;
  const most = Math.max(1, ...shares.map((share) => share.units));
  for (const share of shares) {
    share.node = el("i", ["short", "lost", "unused"].filter((flag) => share[flag]).join(" "), !bars && shareText(share));
    share.node.title = `${share.zone}: ${share.unused ? "not one of its zones" : count(share.units, "unit")}${share.lost ? `, and ${share.lost} lost` : ""}`;
    if (bars) share.node.style.setProperty("--part", share.units / most);
  }
  app.lossNote = el("small", "bad");
  app.node = el("button", "app",
    tint(el("span", "name", app.name), index),
    el("span", bars ? "spread bars" : "spread", ...shares.map((share) => share.node)),
    el("small", "", [bars && count(app.units, "unit"), app.policy].filter(Boolean).join(" · ")),
    ...(app.policies ?? []).map((policy) => el("small", policy.unmet ? "bad" : "policy",
      [policy.text, policy.unmet].filter(Boolean).join(" · "), policy.counts && " ", policy.counts && el("span", "", policy.counts))),
    el("small", "warn", app.uneven), el("small", "bad", app.lost && `has lost ${app.lost}`), app.lossNote);
  app.node.onclick = () => set({ app: state.app === app.name ? "" : app.name });
}

function listed(names, most = 6) {
  if (names.length > most) return `${names.slice(0, most - 1).join(", ")} and ${(names.length - most + 1).toLocaleString("en")} more`;
  return [names.slice(0, -1).join(", "), names.at(-1)].filter(Boolean).join(" and ");
}

// caveatsOf says what may be down too, and is in no count.
function caveatsOf(outcome, failed) {
  const nounOf = (key) => failed.find((target) => target.unknown === key)?.noun;
  return [
    ...[...Map.groupBy(outcome.unsure, ({ key }) => (key === UNKNOWN_HOST ? "VM host" : nounOf(key)))].map(([noun, list]) =>
      `Units of ${listed([...new Set(list.map(({ name }) => name))])} may be down too, since their ${noun} is unknown.`),
    outcome.foreign.length && `Something outside berth's models uses ${listed(outcome.foreign)}, and is not counted.`,
    ...(data.outages.caveats ?? []),
  ].filter(Boolean);
}

// A lost majority speaks for itself. Any smaller loss needs the allowance beside it.
function drawBreak(effect) {
  const allowance = `allowance: ${effect.allowance}`;
  const node = el("li", "", el("b", "", effect.name), ` loses ${describeLoss(effect)}`, effect.loses === "allowance" && el("span", "", ` · ${allowance}`));
  node.title = allowance;
  return node;
}

// The outcome covers every model, whether or not the board has its machines.
function showFailure() {
  const failed = state.failed.map((key) => targets.get(key)).filter(Boolean);
  const outcome = failed.length ? judge(data.outages, new Set(state.failed), new Set([UNKNOWN_HOST, ...failed.map((target) => target.unknown)])) : null;
  const broken = new Map(outcome?.breaks.map((effect) => [effect.name, effect]));
  for (const app of apps) {
    app.loses = broken.has(app.name);
    app.lossNote.textContent = app.loses ? `loses ${describeLoss(broken.get(app.name))}` : "";
    for (const share of app.zones ?? []) share.node.classList.toggle("down", hasFailed(zoneKey(share)) && !share.unused);
  }
  const verdict = byId("verdict");
  if (!state.failed.length) return verdict.replaceChildren();
  const { breaks = [], within = [], lost = [], unseen = [] } = outcome ?? {};
  // A link may name what this page lacks. To pass over that would be an all-clear for less than was asked.
  const missing = state.failed.filter((key) => !targets.has(key));
  const doubts = [
    missing.length && `This page does not have ${listed(missing)}: ask berth what-if.`,
    unseen.length && `This is only as last known: berth cannot see all of model ${listed(unseen)}.`,
  ].filter(Boolean);
  const caveats = outcome ? caveatsOf(outcome, failed) : [];
  const nameOf = (key) => targets.get(key)?.label ?? key;
  const down = `with ${listed(state.failed.map(nameOf))} down`;
  let headline = `SAFE${caveats.length ? " as far as berth knows" : ""}: ${down}, ${
    within.length ? "every application that loses a unit is within its allowance" : "no further unit that berth knows of is down"}.`;
  if (doubts.length) headline = `UNKNOWN: ${down}, more may be lost than this page can show.`;
  if (breaks.length) headline = `NOT SAFE: ${down}, ${count(breaks.length, "application")} ${breaks.length > 1 ? "are past their" : "is past its"} allowance.`;
  verdict.className = breaks.length ? "bad" : doubts.length + caveats.length + lost.length ? "warn" : "good";
  const undo = (key) => Object.assign(failButton(el("button", "undo", nameOf(key)), key), { hidden: false, title: "", ariaLabel: `Bring ${nameOf(key)} back` });
  verdict.replaceChildren(
    el("header", "", el("strong", "", headline), ...state.failed.map(undo)),
    el("ul", "", ...breaks.map(drawBreak)),
    ...[...doubts, ...caveats].map((text) => el("p", "caveat", text)),
    ...[
      within.length && `Within their allowance: ${listed(within.map(({ name, gone, units }) => `${name} (${gone} of ${units})`), 12)}.`,
      lost.length && `Lost already, and counted: ${listed(lost, 12)}.`,
    ].filter(Boolean).map((text) => el("p", "", text)));
}

// show draws everything anew. With keepScroll, each column draws as many cards as it had.
function show({ keepScroll } = {}) {
  chosen = apps.findIndex((app) => app.drawn && app.name === state.app);
  if (chosen < 0) state.app = "";
  if (!hasFailed(inMenu)) inMenu = "";
  byId("find").value = state.find;
  byId("marked").checked = state.marked;
  byId("failed").value = inMenu;
  byId("failed").options[0].text = state.failed.length > Boolean(inMenu) ? "nothing else" : "nothing";
  byId("another").hidden = !inMenu;
  byId("clear").hidden = !Object.values(state).some((value) => value.length);
  apps.forEach((app, index) => (app.node.ariaPressed = index === chosen));
  showFailure();
  const words = state.find.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0, visible = 0;
  for (const column of columns) {
    const kept = keepScroll ? column.drawn : 0;
    column.show(words);
    // Columns far to the right are drawn when they are scrolled to.
    column.extend(column.node.hidden || visible++ >= FIRST_COLUMNS ? kept : Math.max(kept, BATCH));
    shown += column.machines;
  }
  empty.hidden = visible > 0;
  byId("shown").textContent = (shown < total ? `${shown.toLocaleString("en")} of ` : "") + count(total, "machine");
}

function set(change, options = {}) {
  const top = options.keepScroll ? board.scrollTop : 0;
  Object.assign(state, change);
  show(options);
  board.scrollTop = top;
  const pairs = Object.entries(state).flatMap(([key, values]) => [values].flat().filter(Boolean).map((value) => [key, value]));
  // A selector is easier to read, and to paste into a command, with its = and / as they are.
  history.replaceState(null, "", `#${new URLSearchParams(pairs)}`.replace(/%(3D|2F)/g, decodeURIComponent));
}

const clear = () => set({ app: "", failed: [], find: "", marked: "" });

// reveal scrolls to what has failed last, or else to a zone that lacks machines.
function reveal() {
  const last = state.failed.at(-1);
  const fails = (card) => card.failsWith?.includes(last);
  const column = columns.find(({ zone }) => zoneKey(zone) === last) ?? columns.find(({ cards }) => cards.some(fails))
    ?? columns.find(({ cards }) => !cards.every(isMachine));
  const box = column?.node.getBoundingClientRect(), view = board.getBoundingClientRect();
  if (box && (box.left < view.left || box.right > view.right)) board.scrollLeft += (box.left + box.right - view.left - view.right) / 2;
  const first = column?.cards.findIndex(fails) ?? -1;
  if (first < 0) return;
  column.extend(Math.max(0, first + BATCH - column.drawn));
  const top = column.list.querySelectorAll(".card")[first].getBoundingClientRect();
  if (top.bottom > view.bottom - top.height) board.scrollTop += top.top - view.top - view.height / 4;
}

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in state) state[key] = given.get(key) ?? "";
  // A name alone is a zone's or a machine's.
  const keyOf = (text) => [text, `zone=${text}`, `machine=${text}`].find((key) => targets.has(key)) ?? text;
  state.failed = [...new Set(given.getAll("failed").filter(Boolean).map((text) => keyOf(text.toLowerCase())))];
  show();
  reveal();
}

// The list of applications is one stop for Tab, and the arrows move within it.
function listApplications() {
  apps.forEach(drawApplication);
  const list = byId("applications");
  const urgency = (app) => (app.lost ? 3 : app.policies?.some((policy) => policy.unmet) ? 2 : app.uneven ? 1 : 0);
  const drawn = apps.filter((app) => app.drawn).sort((a, b) => urgency(b) - urgency(a));
  list.append(...drawn.map((app) => app.node));
  // Every count is as wide as the longest, so that each zone's lie under one another.
  const longest = drawn.flatMap((app) => app.zones ?? []).reduce((most, share) => Math.max(most, shareText(share).length), 1);
  list.style.setProperty("--cell", `max(1.5rem, ${longest * 1.2}ch + .4rem)`);
  const setTabStop = (on) => { for (const row of list.children) row.tabIndex = row === on ? 0 : -1; };
  setTabStop(list.firstChild);
  list.addEventListener("focusin", (event) => setTabStop(event.target));
  list.onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling, Home: list.firstChild, End: list.lastChild }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
}

function setTheme(dark) {
  byId("theme").textContent = dark ? "Light" : "Dark";
  byId("theme").onclick = () => {
    document.documentElement.dataset.theme = dark ? "light" : "dark";
    setTheme(!dark);
  };
}

const columns = zones.map((zone) => new Column(zone));
const total = zones.reduce((sum, zone) => sum + (zone.cards ?? []).filter(isMachine).length, 0);
const empty = el("p", "empty", total ? "No machine matches." : "No machines.");
board.append(...columns.map((column) => column.node), empty);
listApplications();
setTheme(matchMedia("(prefers-color-scheme: dark)").matches);

byId("failed").append(...zones.map((zone) => new Option(zone.name, zoneKey(zone))));
for (const [noun, list] of Map.groupBy(domains, (domain) => domain.noun)) {
  const group = byId("failed").appendChild(el("optgroup"));
  group.label = `${noun}s`;
  for (const domain of list) group.append(new Option(domain.label, domain.key));
}
byId("failed").onchange = (event) => {
  const others = state.failed.filter((key) => key !== inMenu);
  const key = event.target.value;
  // Passing over what has failed already must not take it up, or the next choice would bring it back.
  inMenu = others.includes(key) ? "" : key;
  set({ failed: inMenu ? [...others, inMenu] : others });
  event.target.value = key;
  reveal();
};
byId("another").onclick = () => {
  inMenu = "";
  show({ keepScroll: true });
  byId("failed").focus();
};
byId("find").oninput = (event) => set({ find: event.target.value });
byId("marked").onchange = (event) => set({ marked: event.target.checked ? "yes" : "" });
byId("clear").onclick = () => {
  clear();
  byId("find").focus();
};
document.querySelector(".skip").onclick = (event) => {
  event.preventDefault();
  board.focus();
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") clear();
  if (event.key === "/" && event.target !== byId("find")) {
    event.preventDefault();
    byId("find").focus();
  }
});
addEventListener("beforeprint", () => columns.forEach((column) => column.extend(Infinity)));
addEventListener("hashchange", readFragment);
readFragment();
