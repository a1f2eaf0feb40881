// Reads the board that board.go describes, and holds what the reader has chosen.

const data = JSON.parse(document.getElementById("data").textContent);
const zones = data.zones ?? [];
const apps = data.applications ?? [];
const domains = data.domains ?? [];

const isMachine = (card) => card.mark !== "short";
const specOf = (card) => (isMachine(card) ? data.specs[card.spec] : {});
const detailsOf = (card) => [...(specOf(card).details ?? []), ...(card.details ?? [])];
const containersOf = (card) => card.containers ?? [];
const domainsOf = (card) => (card.domains ?? []).map((index) => domains[index]);
const rackOf = (card) => domainsOf(card).find((domain) => domain.kind === "rack");
const unitsOf = (card) => (card.allUnits ??= [card, ...containersOf(card)].flatMap((place) => place.units ?? []));
const shareOf = (app, zone) => app.zones?.find((share) => share.key === zone.key);

for (const zone of zones) {
  zone.cards ??= [];
  for (const card of zone.cards) card.zone = zone;
}
const allCards = zones.flatMap((zone) => zone.cards);
const machines = allCards.filter(isMachine);
// If there is only one, the heading names it.
const hasSeveralModels = new Set(machines.map((card) => card.model).filter(Boolean)).size > 1;

// The URL fragment keeps the state, so that a link shows what its sender saw.
const emptyState = () => ({ app: "", failed: [], find: "", marked: "", details: "" });
const state = emptyState();
// What follows from it: the chosen application's index or -1, the search, and the applications past their allowance.
const view = { app: -1, search: null, broken: new Map() };

// What can fail, by its key: a selector in lower case.
const zoneKey = (zone) => `zone=${zone.key}`;
const cardKey = (card) => `machine=${card.name.toLowerCase()}`;
const targets = new Map(data.outages && [
  ...domains.map((domain) => [domain.key, domain]),
  ...zones.map((zone) => [zoneKey(zone), { label: zone.name }]),
  ...machines.map((card) => [cardKey(card), { label: card.name }]),
]);
const hasFailed = (key) => state.failed.includes(key);
// The page of a what-if shows that one, until the reader chooses other failures.
const showsWhatIf = () => Boolean(data.whatIf) && !state.failed.length;
const isDown = (card) => showsWhatIf() || Boolean(card.failsWith?.some(hasFailed));
