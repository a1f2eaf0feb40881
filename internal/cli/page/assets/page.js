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
const state = { app: "", failed: "", find: "", marked: "" };
let chosen = -1;
// The zone or other domain that state.failed names, if any.
let failedZone, failedDomain;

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

// The menu offers the same to the keyboard, so a chip is no stop for Tab.
function drawChip(domain) {
  const chip = el("button", domain === failedDomain ? "chip down" : "chip", domain.short);
  chip.tabIndex = -1;
  chip.title = `What if ${domain.label} fails?`;
  chip.onclick = () => toggle("failed", domain.key, { keepScroll: true });
  return chip;
}

function labelFailButton(button, name, down) {
  button.hidden = !apps.length;
  button.ariaLabel = down ? `Bring ${name} back` : `What if ${name} fails?`;
  button.textContent = down ? "Bring it back" : "What if it fails?";
}

const countUnits = (cards) => cards.reduce((sum, card) => sum + unitsOf(card).filter((unit) => chosen < 0 || unit.app === chosen).length, 0);

// drawRack draws the heading over a rack's cards, or over those whose rack is unknown.
function drawRack(rack, cards) {
  const down = Boolean(rack) && rack === failedDomain;
  const node = el("div", down ? "rack down" : "rack", el("strong", "", rack?.short ?? "rack unknown"), down && badge("if it fails", "bad"),
    el("span", "", [count(cards.length, "machine"), apps.length && count(countUnits(cards), "unit")].filter(Boolean).join(" · ")));
  if (rack) {
    const button = node.appendChild(el("button"));
    labelFailButton(button, rack.label, down);
    button.dataset.key = rack.key;
    button.onclick = () => {
      toggle("failed", rack.key, { keepScroll: true });
      // The button has been drawn anew.
      [...board.querySelectorAll(".rack button")].find((other) => other.dataset.key === rack.key)?.focus({ preventScroll: true });
    };
  }
  return node;
}

function drawCard(card) {
  const chips = domainsOf(card).filter((domain) => domain.kind !== "rack" && domain.key !== `machine=${card.name.toLowerCase()}`).map(drawChip);
  const units = (place) => (place.units ?? []).map((unit) => drawUnit(unit, card.mark === "new"));
  const node = el("article", `card ${toneOf(card.mark)} ${isMachine(card) ? "" : "lacking"}`,
    el("header", "", el("h3", "", card.name), card.mark && badge(card.mark), el("span", "role", card.role)),
    el("p", "hardware", card.hardware && el("span", "", card.hardware), card.tags && el("span", "tags", card.tags)),
    chips.length && el("p", "chips", ...chips),
    ...(card.notes ?? []).map((note) => el("p", "note", note)),
    card.units && el("div", "units", ...units(card)));
  node.classList.toggle("down", domainsOf(card).includes(failedDomain));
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
    this.fail.onclick = () => toggle("failed", zone.name);
    this.list = el("div", "cards");
    this.more = el("button", "more");
    this.more.onclick = () => this.extend(BATCH);
    this.node = el("section", "zone", el("header", "", this.title, this.fail, this.summary), this.list, this.more);
  }

  show(words) {
    const { name, cards, spare, short } = this.zone;
    const down = this.zone === failedZone;
    this.cards = (cards ?? []).filter((card) => matches(card, words));
    this.machines = this.cards.filter(isMachine).length;
    this.racks = this.hasRacks ? Map.groupBy(this.cards.filter(isMachine), rackOf) : null;
    const units = countUnits(this.cards);
    const isShort = chosen < 0 ? short : shareOf(apps[chosen], this.zone)?.short;
    this.title.replaceChildren(name, isShort ? badge("short", apps.length ? "warn" : "bad") : "", down ? badge("if it fails", "bad") : "");
    this.summary.textContent = [count(this.machines, "machine"), apps.length && count(units, "unit"), spare && `${spare.toLocaleString("en")} more free`]
      .filter(Boolean).join(" · ");
    labelFailButton(this.fail, name, down);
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
  app.node.onclick = () => toggle("app", app.name);
}

// The outcome covers every application, whether or not the board has its machines.
function showFailure() {
  const failed = failedZone ?? failedDomain;
  for (const app of apps) {
    const risks = (failedZone ? app.risks : app.domainRisks) ?? {};
    app.loses = failed && Object.hasOwn(risks, failed.key) ? risks[failed.key] : "";
    app.lossNote.textContent = app.loses ? `loses ${app.loses}` : "";
    for (const share of app.zones ?? []) share.node.classList.toggle("down", share.key === failedZone?.key && !share.unused);
  }
  const verdict = byId("verdict");
  if (!failed) return verdict.replaceChildren();
  const affected = apps.filter((app) => app.loses || app.noMajority);
  const unsure = (app) => !app.loses && app.unknown?.includes(failed.unknown);
  const listed = [...affected, ...apps.filter((app) => (app.lost || unsure(app)) && !affected.includes(app))];
  let outcome = `${count(affected.length, "application")} of ${apps.length} would be down${data.allowances ? ", past their max-unavailable" : ""} or without a majority.`;
  if (!affected.length) outcome = `every application ${data.allowances ? "stays within its max-unavailable or " : ""}keeps its majority${listed.length ? ", counting the units that are lost already" : ""}.`;
  if (!affected.length && apps.some(unsure)) outcome = "berth cannot tell what is lost.";
  if (data.uncertain) outcome += " This is only as last known: more may be down.";
  verdict.className = affected.length ? "bad" : listed.length || data.uncertain ? "warn" : "good";
  const fate = (app) => [
    app.loses && `loses ${app.loses}`, app.lost && `has already lost ${app.lost}`, unsure(app) && `has units whose ${failed.noun} is unknown`,
  ].filter(Boolean).join("; it ");
  verdict.replaceChildren(
    el("strong", "", `If ${failed.label ?? failed.name} fails, ${outcome}`),
    el("ul", "", ...listed.map((app) => el("li", "", el("b", "", app.name), ` ${fate(app)}`))));
}

// show draws everything anew. With keepScroll, each column draws as many cards as it had.
function show({ keepScroll } = {}) {
  chosen = apps.findIndex((app) => app.drawn && app.name === state.app);
  if (chosen < 0) state.app = "";
  const wanted = state.failed.toLowerCase();
  failedZone = zones.find((zone) => zone.name === state.failed || zone.key === wanted);
  failedDomain = failedZone ? undefined : domains.find((domain) => domain.key === wanted);
  state.failed = failedZone?.name ?? failedDomain?.key ?? "";
  byId("find").value = state.find;
  byId("marked").checked = state.marked;
  byId("failed").value = state.failed;
  byId("clear").hidden = !Object.values(state).some(Boolean);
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
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`);
}

const toggle = (key, value, options) => set({ [key]: state[key] === value ? "" : value }, options);
const clear = () => set({ app: "", failed: "", find: "", marked: "" });

// reveal scrolls to what has failed, or else to a zone that lacks machines.
function reveal() {
  const fails = (card) => domainsOf(card).includes(failedDomain);
  const column = columns.find(({ zone, cards }) => zone === failedZone || (failedDomain && cards.some(fails)))
    ?? columns.find(({ cards }) => !cards.every(isMachine));
  const box = column?.node.getBoundingClientRect(), view = board.getBoundingClientRect();
  if (box && (box.left < view.left || box.right > view.right)) board.scrollLeft += (box.left + box.right - view.left - view.right) / 2;
  const first = failedDomain && column ? column.cards.findIndex(fails) : -1;
  if (first < 0) return;
  column.extend(Math.max(0, first + BATCH - column.drawn));
  const top = column.list.querySelector(".down").getBoundingClientRect();
  if (top.bottom > view.bottom - top.height) board.scrollTop += top.top - view.top - view.height / 4;
}

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in state) state[key] = given.get(key) ?? "";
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

byId("failed").append(...zones.map((zone) => new Option(zone.name, zone.name)));
for (const [noun, list] of Map.groupBy(domains, (domain) => domain.noun)) {
  const group = byId("failed").appendChild(el("optgroup"));
  group.label = `${noun}s`;
  for (const domain of list) group.append(new Option(domain.label, domain.key));
}
byId("failed").onchange = (event) => {
  set({ failed: event.target.value });
  reveal();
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
