// Draws a machine's card.

function drawUnit(unit, inNewCard) {
  const node = el("span", "unit", unit.name, unit.new && !inNewCard && badge("new"), unit.lost && badge("lost"));
  if (view.app >= 0) node.classList.add(unit.app === view.app ? "chosen" : "other");
  if (view.search.names(unit.name)) node.classList.add("found");
  if (unit.lost) node.classList.add("lost");
  if (view.broken.has(apps[unit.app].name)) node.classList.add("at-risk");
  return tint(node, unit.app);
}

// The menu offers the same to the keyboard, so a chip is no stop for Tab.
function drawChip(domain) {
  if (!data.outages) return el("span", "chip", domain.short);
  const chip = failButton(el("button", hasFailed(domain.key) ? "chip down" : "chip", domain.short), domain.key);
  chip.tabIndex = -1;
  return chip;
}

const drawDetails = (details) => details?.length > 0 && keepNamesWhole(el("p", "details", dotted(...details)));

const isFound = (container) => view.search.names(container.id) || view.search.touches(container.details) || Boolean(container.units?.some((unit) => view.search.names(unit.name)));
const isWanted = (container) => isFound(container) || Boolean(container.units?.some((unit) => unit.app === view.app));

function drawContainer(container, units) {
  return el("div", "container", ...units, !units.length && el("small", "", "no unit"), !units.length && container.new && badge("new"),
    el("code", view.search.names(container.id) ? "found" : "", container.id), (state.details || isFound(container)) && drawDetails(container.details));
}

function drawCard(card) {
  const chips = domainsOf(card).filter((domain) => domain.kind !== "rack" && domain.key !== cardKey(card)).map(drawChip);
  const units = (place) => (place.units ?? []).map((unit) => drawUnit(unit, card.mark === "new"));
  const about = dotted(card.address, card.model && (hasSeveralModels || !card.host) && `model ${card.model}`, card.host && card.state);
  const showsDetails = state.details || view.search.testsDetails() || view.search.touches(detailsOf(card));
  // A host may have dozens, so those that were asked for come first.
  const containers = containersOf(card).toSorted((a, b) => isWanted(b) - isWanted(a));
  const node = el("article", `card ${toneOf(card.mark)} ${isMachine(card) ? "" : "lacking"}`,
    el("header", "", el("h3", "", card.name), card.mark && badge(card.mark),
      el("span", "role", card.host ? `host ${card.host}` : card.state, failButton(el("button", hasFailed(cardKey(card)) ? "fail on" : "fail"), cardKey(card)))),
    ...(card.notes ?? []).map((note) => el("p", "note", note)),
    about && el("p", "about", about),
    el("p", "hardware", card.hardware && el("span", "", card.hardware), card.tags && keepNamesWhole(el("span", "tags", card.tags))),
    showsDetails && drawDetails(detailsOf(card)),
    chips.length && el("p", "chips", ...chips),
    card.units && el("div", "units", ...units(card)),
    ...containers.map((container) => drawContainer(container, units(container))));
  node.classList.toggle("down", isDown(card));
  node.ariaLabel = isDown(card) ? `${card.name}, which would be down` : card.name;
  return node;
}
