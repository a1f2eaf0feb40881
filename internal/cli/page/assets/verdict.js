// Words what the chosen failures would cost, and makes the buttons that choose them.

// failButton makes a button fail something, or bring it back.
function failButton(node, key) {
  const name = targets.get(key)?.label ?? key;
  node.hidden = !targets.has(key) && !hasFailed(key);
  node.ariaLabel = hasFailed(key) ? `Undo the failure of ${name}` : `${name}: what if it fails?`;
  node.dataset.key = key;
  node.onclick = () => {
    const kind = node.classList[0];
    const twins = () => [...document.querySelectorAll("[data-key]")].filter((other) => other.dataset.key === key && other.classList[0] === kind);
    const position = twins().indexOf(node), top = node.getBoundingClientRect().top;
    set({ failed: hasFailed(key) ? state.failed.filter((other) => other !== key) : [...state.failed, key] }, { keepScroll: true });
    // The button has been drawn anew. On a phone, the verdict above it has also moved it.
    const twin = twins()[position];
    (twin ?? byId("failed")).focus({ preventScroll: true });
    if (twin && scrollY > 0) scrollBy(0, twin.getBoundingClientRect().top - top);
  };
  return node;
}

const failText = (key) => (hasFailed(key) ? "Undo" : "What if it fails?");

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
  const showsAllowance = effect.loses === "allowance" || state.details;
  return el("li", "", el("b", "", effect.name), ` loses ${describeLoss(effect)}`, showsAllowance && el("span", "", ` · allowance: ${effect.allowance}`));
}

// showVerdict covers every model, whether or not the board has its machines. It returns the losses that are past an allowance, by application.
function showVerdict() {
  const verdict = byId("verdict");
  if (!state.failed.length) {
    verdict.replaceChildren();
    return new Map(showsWhatIf() ? apps.filter((app) => app.breaks).map((app) => [app.name, app.breaks]) : []);
  }
  const failed = state.failed.map((key) => targets.get(key)).filter(Boolean);
  const outcome = failed.length ? judge(data.outages, new Set(state.failed), new Set([UNKNOWN_HOST, ...failed.map((target) => target.unknown)])) : null;
  const { breaks = [], within = [], lost = [], unseen = [] } = outcome ?? {};
  // A link may name what this page lacks. To pass over that would be an all-clear for less than was asked.
  const missing = state.failed.filter((key) => !targets.has(key));
  const doubts = [
    missing.length && `This page does not have ${listed(missing)}: ask berth what-if.`,
    unseen.length && `This is only as last known: berth cannot see all of model ${listed(unseen)}.`,
  ].filter(Boolean);
  const caveats = outcome ? caveatsOf(outcome, failed) : [];
  const nameOf = (key) => targets.get(key)?.label ?? key;
  const down = `with ${data.whatIf ? "only " : ""}${listed(state.failed.map(nameOf))} down`;
  let headline = `SAFE${caveats.length ? " as far as berth knows" : ""}: ${down}, ${
    within.length ? "every application that loses a unit is within its allowance" : "no further unit that berth knows of is down"}.`;
  if (doubts.length) headline = `UNKNOWN: ${down}, more may be lost than this page can show.`;
  if (breaks.length) headline = `NOT SAFE: ${down}, ${count(breaks.length, "application")} ${breaks.length > 1 ? "are past their" : "is past its"} allowance.`;
  verdict.className = breaks.length ? "bad" : doubts.length + caveats.length + lost.length ? "warn" : "good";
  const most = state.details ? Infinity : 8;
  announce(verdict,
    el("header", "", el("strong", "", headline), ...state.failed.map((key) => failButton(el("button", "undo", nameOf(key)), key))),
    el("div", "",
      breaks.length && el("ul", "", ...breaks.map(drawBreak)),
      ...[...doubts, ...caveats].map((text) => el("p", "caveat", text)),
      within.length && el("p", "", `Within their allowance: ${listed(within.map(({ name, gone, units }) => `${name} (${gone} of ${units})`), most)}.`),
      lost.length && el("p", "", `Lost already, and counted: ${listed(lost, most)}.`)));
  return new Map(breaks.map((effect) => [effect.name, describeLoss(effect)]));
}
