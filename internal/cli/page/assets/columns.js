// Lays out the board: a column for each zone, with as many cards as have been needed.

const board = byId("board");

// A column draws this many cards at once. On a phone the zones lie under one another, and must all be within reach.
const batch = () => (phone.matches ? 6 : 24);
const FIRST_COLUMNS = 6;

const countUnits = (cards) => cards.reduce((sum, card) => sum + unitsOf(card).filter((unit) => view.app < 0 || unit.app === view.app).length, 0);
const countShown = (shown, total) => (shown < total ? `${number(shown)} of ` : "") + count(total, "machine");
const describeCards = (cards, total) => dotted(countShown(cards.filter(isMachine).length, total), apps.length && count(countUnits(cards), "unit"));

// drawRack draws the heading over a rack's cards, or over those whose rack is unknown.
function drawRack(rack, cards, total) {
  const down = hasFailed(rack?.key);
  return el("div", down ? "rack down" : "rack", el("strong", "", rack?.short ?? "rack unknown"), down && badge("if it fails", "bad"),
    el("span", "", describeCards(cards, total)), rack && failButton(el("button", "", failText(rack.key)), rack.key));
}

// Draws more cards when a column's end nears the viewport. The huge top margin also catches an end that was scrolled past.
const nearEnd = new IntersectionObserver((entries) => {
  for (const column of columns) {
    if (entries.some((entry) => entry.isIntersecting && entry.target === column.more)) column.extend(batch());
  }
}, { root: board, rootMargin: "10000000px 0px 600px" });

class Column {
  constructor(zone) {
    this.zone = zone;
    this.title = el("h2");
    this.summary = el("p");
    this.fail = el("button");
    this.machines = zone.cards.filter(isMachine);
    this.allRacks = zone.cards.some(rackOf) ? Map.groupBy(this.machines, rackOf) : null;
    this.list = el("div", "cards");
    this.more = button("more", "", () => {
      const first = this.drawn;
      this.extend(24);
      // The button has moved below the new cards, or gone.
      const card = this.list.querySelectorAll(".card")[first];
      card.tabIndex = -1;
      card.focus({ preventScroll: true });
    });
    this.node = el("section", "zone", el("header", "", this.title, this.fail, this.summary), this.list, this.more);
  }

  // show empties the column, for extend to fill with the cards that match.
  show(matches) {
    const { name, cards, spare, short } = this.zone;
    const key = zoneKey(this.zone), down = hasFailed(key);
    const isShort = view.app < 0 ? short : shareOf(apps[view.app], this.zone)?.short;
    const isFiltered = view.search.words.length > 0 || Boolean(state.marked);
    this.cards = cards.filter(matches);
    this.racks = this.allRacks && Map.groupBy(this.cards.filter(isMachine), rackOf);
    this.urgency = down || this.cards.some(isDown) ? 2 : Number(Boolean(isShort) || this.cards.some((card) => toneOf(card.mark) === "bad"));
    this.title.replaceChildren(name, isShort ? badge("short", apps.length ? "warn" : "bad") : "", down ? badge("if it fails", "bad") : "");
    this.summary.textContent = dotted(describeCards(this.cards, this.machines.length), spare && !isFiltered && `${number(spare)} more free`);
    failButton(this.fail, key).textContent = failText(key);
    this.node.classList.toggle("down", down);
    // Empty zones would push the machines that were asked for out of sight.
    this.node.hidden = !this.cards.length && (isFiltered || (view.app >= 0 && !isShort && !down));
    this.list.replaceChildren();
    this.drawn = 0;
  }

  extend(by) {
    for (const card of this.cards.slice(this.drawn, this.drawn + by)) {
      const inRack = this.racks?.get(rackOf(card));
      if (inRack?.[0] === card) this.list.append(drawRack(rackOf(card), inRack, this.allRacks.get(rackOf(card)).length));
      this.list.append(drawCard(card));
      this.drawn++;
    }
    const left = this.cards.length - this.drawn;
    this.more.hidden = !left;
    this.more.textContent = `Show more of ${this.zone.name} (${number(left)} left)`;
    // Observing again reports the button again if it is still in view.
    nearEnd.unobserve(this.more);
    if (!phone.matches) nearEnd.observe(this.more);
  }
}

const columns = zones.map((zone) => new Column(zone));
const noCards = el("p", "empty", machines.length ? "No machine matches." : "No machines.");

// showBoard draws the cards that match. With keepScroll, each column keeps its place and as many cards as it had.
function showBoard(matches, keepScroll) {
  const { scrollTop, scrollLeft } = keepScroll ? board : { scrollTop: 0, scrollLeft: 0 };
  let visible = 0;
  for (const column of columns) {
    const kept = keepScroll ? column.drawn : 0;
    column.show(matches);
    // Columns far to the right are drawn when they are scrolled to.
    const isFar = visible >= FIRST_COLUMNS && !phone.matches;
    column.extend(isFar ? kept : Math.max(kept, batch()));
    if (!column.node.hidden) visible++;
  }
  noCards.hidden = visible > 0 || Boolean(view.search.problem);
  if (!keepScroll) {
    // A phone shows one zone at a time, and so starts with those that need attention.
    const ordered = phone.matches ? columns.toSorted((a, b) => b.urgency - a.urgency) : columns;
    if (ordered.some((column, index) => board.children[index] !== column.node) || !noCards.isConnected) {
      board.append(...ordered.map((column) => column.node), noCards);
    }
  }
  board.scrollTo(scrollLeft, scrollTop);
  const shown = columns.reduce((sum, column) => sum + column.cards.filter(isMachine).length, 0);
  announce(byId("shown"), countShown(shown, machines.length));
}

// reveal scrolls to what has failed last, or else to a zone that needs attention.
function reveal() {
  if (phone.matches) return;
  const last = state.failed.at(-1);
  const fails = (card) => card.failsWith?.includes(last);
  const shown = columns.filter(({ node }) => !node.hidden);
  const column = shown.find(({ zone }) => zoneKey(zone) === last) ?? shown.find(({ cards }) => cards.some(fails))
    ?? shown.find(({ cards }) => !cards.every(isMachine)) ?? shown.find(({ urgency }) => urgency);
  if (!column) return;
  const box = column.node.getBoundingClientRect(), frame = board.getBoundingClientRect();
  if (box.left < frame.left || box.right > frame.right) board.scrollLeft += (box.left + box.right - frame.left - frame.right) / 2;
  const first = column.cards.findIndex(fails);
  if (first < 0) return;
  column.extend(Math.max(0, first + batch() - column.drawn));
  const card = column.list.querySelectorAll(".card")[first].getBoundingClientRect();
  if (first > 0 && card.bottom > frame.bottom - card.height) board.scrollTop += card.top - frame.top - frame.height / 4;
}
