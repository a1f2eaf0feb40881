// Draws the list of applications, and names the chosen one over the board.

// So many zones' counts fit side by side. With more, they become bars.
const FEW_ZONES = 4;
// A zone's name of up to this length fits over its counts.
const SHORT_NAME = 7;

const shareText = (share) => (share.unused ? "–" : `${share.units}${share.lost ? `+${share.lost}✕` : ""}`);

function describeShares(app) {
  const used = (app.zones ?? []).filter((share) => !share.unused);
  const totals = used.map((share) => share.units + (share.lost ?? 0));
  if (used.length > FEW_ZONES) {
    const range = [...new Set([Math.min(...totals), Math.max(...totals)])].map(number).join(" to ");
    return `${count(app.units, "unit")} in ${used.length} zones, ${range} in each`;
  }
  const parts = used.map((share, index) => `${number(totals[index])} in ${share.zone}${share.lost ? ` (${share.lost} lost)` : ""}`);
  return parts.length ? `${count(app.units, "unit")}: ${parts.join(", ")}` : "";
}

function drawWarnings(app) {
  return [
    app.uneven && el("small", "warn", app.uneven),
    app.lost && el("small", "bad", `has lost ${app.lost}`),
  ];
}

function drawApplication(app, index) {
  const shares = app.zones ?? [];
  const bars = shares.length > FEW_ZONES;
  const most = Math.max(1, ...shares.map((share) => share.units));
  for (const share of shares) {
    share.node = el("i", ["short", "lost", "unused"].filter((flag) => share[flag]).join(" "), !bars && shareText(share));
    if (bars) share.node.style.setProperty("--part", share.units / most);
  }
  const spread = el("span", bars ? "spread bars" : "spread", ...shares.map((share) => share.node));
  if (shares.length) Object.assign(spread, { role: "img", ariaLabel: describeShares(app) });
  app.lossNote = el("small", "bad");
  app.node = el("button", "app", tint(el("span", "name", app.name), index), spread,
    el("small", "policy", dotted(bars && count(app.units, "unit"), app.policy)),
    ...(app.policies ?? []).map((policy) => el("small", policy.unmet ? "bad" : "policy",
      dotted(policy.text, policy.unmet), policy.counts && " ", policy.counts && el("span", "", policy.counts))),
    ...drawWarnings(app), app.lossNote);
  app.node.onclick = () => {
    set({ app: index === view.app ? "" : app.name });
    if (phone.matches && view.app >= 0) showPane("machines", byId("chosen").querySelector("button"));
  };
}

// drawLegend names the zones of the counts, which are the same for every application.
function drawLegend(shares, cell) {
  const names = shares.map((share) => share.zone);
  const longest = Math.max(0, ...names.map((name) => name.length));
  const legend = byId("legend");
  if (names.length > FEW_ZONES) {
    legend.textContent = "choose one for its units by zone";
  } else if (longest > SHORT_NAME || names.length * longest > 3 * SHORT_NAME) {
    legend.textContent = `units in ${names.join(" | ")}`;
  } else {
    legend.className = "spread";
    legend.append(...names.map((name) => el("i", "unused", name)));
    cell = Math.max(cell, longest);
  }
  // Every count is as wide as the longest, so that each zone's lie under one another.
  legend.closest("nav").style.setProperty("--cell", `max(1.5rem, ${cell * 1.15}ch + .4rem)`);
}

// The list is one stop for Tab, and the arrows move within it.
function listApplications() {
  apps.forEach(drawApplication);
  const list = byId("applications");
  const urgency = (app) => (app.breaks ? 4 : app.lost ? 3 : app.policies?.some((policy) => policy.unmet) ? 2 : app.uneven ? 1 : 0);
  const drawn = apps.filter((app) => app.drawn).sort((a, b) => urgency(b) - urgency(a));
  list.append(...drawn.map((app) => app.node));
  drawLegend(drawn[0]?.zones ?? [], drawn.flatMap((app) => app.zones ?? []).reduce((most, share) => Math.max(most, shareText(share).length), 1));
  const setTabStop = (on) => {
    for (const row of list.children) row.tabIndex = row === on ? 0 : -1;
  };
  setTabStop(list.firstChild);
  list.addEventListener("focusin", (event) => setTabStop(event.target));
  list.onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling, Home: list.firstChild, End: list.lastChild }[event.key];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
}

// findApplication takes a name in any letter case, and without its model if only one model has it.
function findApplication(name) {
  const wanted = name.toLowerCase();
  const found = apps.filter((app) => app.drawn && [app.name, app.name.split(":").at(-1)].some((own) => own.toLowerCase() === wanted));
  return found.length === 1 ? apps.indexOf(found[0]) : -1;
}

function showApplications() {
  apps.forEach((app, index) => {
    app.node.ariaPressed = index === view.app;
    app.lossNote.textContent = view.broken.has(app.name) ? `would lose ${view.broken.get(app.name)}` : "";
    for (const share of app.zones ?? []) share.node.classList.toggle("down", hasFailed(zoneKey(share)) && !share.unused);
  });
  const app = apps[view.app];
  const showAll = button("", "Show all", () => {
    set({ app: "" });
    board.focus({ preventScroll: true });
  });
  if (app) {
    announce(byId("chosen"), el("p", "", tint(el("strong", "name", app.name), view.app), " ", dotted(describeShares(app), app.policy), ...drawWarnings(app)), showAll);
  } else {
    announce(byId("chosen"), state.app && el("p", "", el("small", "warn", `No one application on this page is called ${state.app}, so none is chosen.`)));
  }
}
