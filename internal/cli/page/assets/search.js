// Reads what is typed in the search box as terms, which a card must all meet.

// The keys that select by name, besides the kinds of domain. Each gives a card's names.
const SELECTORS = new Map(Object.entries({
  host: (card) => [card.host, ...containersOf(card).map((container) => container.id)],
  unit: (card) => unitsOf(card).map((unit) => unit.name),
  app: (card) => unitsOf(card).flatMap((unit) => [apps[unit.app].name, unit.name.split("/")[0]]),
  zone: (card) => [card.zone.name],
  machine: (card) => [card.name, ...domainNames(card, "machine")],
  model: (card) => [card.model],
}));

// A rack goes by its name, and by ZONE/NAME.
function domainNames(card, kind) {
  return domainsOf(card).filter((domain) => domain.kind === kind).flatMap((domain) => [domain.name, domain.key.slice(kind.length + 1)]);
}

for (const { kind } of domains) {
  if (!SELECTORS.has(kind)) SELECTORS.set(kind, (card) => domainNames(card, kind));
}

// textOf has each name and phrase of a card on a line of its own, in lower case.
function textOf(card) {
  if (card.text) return card.text;
  const lines = [
    card.name, card.state, card.address, card.mark, card.zone.name, `zone ${card.zone.name}`,
    card.host && `host ${card.host}`, card.model && `model ${card.model}`, card.wave && `wave ${card.wave}`,
  ].concat(card.hardware?.split(" · "), card.tags?.split(" "), card.notes, detailsOf(card), specOf(card).features);
  for (const domain of domainsOf(card)) lines.push(domain.short, ...domainNames(card, domain.kind));
  for (const container of containersOf(card)) lines.push(container.id, `host ${container.id}`, ...(container.details ?? []));
  for (const unit of unitsOf(card)) lines.push(unit.name, unit.name.split("/")[0], unit.lost && "lost", unit.new && "new");
  card.text = `\n${lines.filter(Boolean).join("\n")}\n`.toLowerCase();
  return card.text;
}

function hasLine(line) {
  const whole = `\n${line}\n`;
  return (card) => textOf(card).includes(whole);
}

const isOnPage = (line) => allCards.some(hasLine(line));

// fits reports whether a name fits a pattern, in which * stands for any text.
function fits(name, pattern) {
  const [first, ...rest] = pattern.split("*");
  if (!rest.length) return name === pattern;
  if (!name.startsWith(first)) return false;
  const last = rest.pop();
  let at = first.length;
  for (const part of rest) {
    at = name.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return name.slice(at).endsWith(last);
}

// A unit, a container or an address is never taken for the start of a longer one, even if the page lacks it.
const WHOLE_NAME = /^[a-z][\w-]*\/\d+$|^[\w-]+\/(lxd|kvm)\/\d+$|^\d+(\.\d+){3}$/;

// wholeNames gives ceph-osd/1 for osd/1, unless an application is called osd.
function wholeNames(word) {
  const [, start, unitNumber] = word.match(/^([a-z][^/]*)(\/\d+)$/) ?? [];
  const names = apps.map((app) => app.name.split(":").at(-1).toLowerCase());
  if (!start || names.includes(start)) return [word];
  return [word, ...names.filter((name) => name.endsWith(start)).map((name) => name + unitNumber)];
}

// A term's test takes a card. It may also have:
//   - names: the units or containers that it asks for;
//   - onLine: whether a line of details is one that it matches;
//   - word and contains: the word that it matches exactly, and the looser test that it passed over;
//   - fact and isUnknown: what a constraint tests, and whether a card lacks that.
function wordTerm(word) {
  if (word.includes("*")) {
    const onLine = (line) => fits(line, word);
    // Most cards lack a part of the pattern, which is quicker to see.
    const parts = word.split("*");
    return { onLine, test: (card) => parts.every((part) => textOf(card).includes(part)) && textOf(card).split("\n").some(onLine) };
  }
  if (WHOLE_NAME.test(word)) {
    const names = wholeNames(word), tests = names.map(hasLine);
    return { names, onLine: (line) => line === word, test: (card) => tests.some((test) => test(card)) };
  }
  const onLine = (line) => line.includes(word), contains = (card) => textOf(card).includes(word);
  return isOnPage(word) ? { word, contains, onLine, test: hasLine(word) } : { onLine, test: contains };
}

const NO_OPERATORS = "Write key=value, with no spaces. mem=64G means at least 64G, and max-mem=64G at most.";

function keyTerm(word) {
  const at = word.indexOf("=");
  const key = word.slice(0, at).replaceAll("_", "-"), value = word.slice(at + 1);
  if (!key || /[<>!]$/.test(key)) refuse(NO_OPERATORS);
  if (/["']/.test(word)) refuse("Leave out the quotes, and write a space in a value as “\\ ”.");
  if (value.includes("=")) refuse("Separate constraints with spaces, not commas.");
  const constraint = constraintTerm(key, value);
  if (constraint) return constraint;
  const namesOf = SELECTORS.get(key) ?? refuseConstraint(word);
  if (/[?[^]/.test(value)) refuse(`This page cannot answer ${word}. Its only pattern is *, and a list has commas.`);
  const names = value.split(",").filter(Boolean);
  const isNamed = (name) => name && names.some((pattern) => fits(name.toLowerCase(), pattern));
  return { names, test: (card) => !names.length || namesOf(card).some(isNamed) };
}

// split keeps "tags=a, b" together, and a space after a backslash, as constraints do.
function split(text) {
  const words = [];
  for (const word of text.toLowerCase().match(/(?:\\ |\S)+/g) ?? []) {
    const continues = /=.*,$/.test(words.at(-1) ?? "") && !word.includes("=");
    words.push((continues ? words.pop() : "") + word.replaceAll("\\ ", " "));
  }
  return words;
}

function readTerms(words) {
  if (words.length === 1 && /^\d+$/.test(words[0]) && isOnPage(`host ${words[0]}`)) return [keyTerm(`host=${words[0]}`)];
  const terms = [];
  for (let i = 0; i < words.length; i++) {
    const word = words[i], next = words[i + 1];
    // Two words can be one name, as in "host 4", "rack r1" or "4 cores". Juju calls a host a machine.
    const pair = next && `${word === "machine" ? "host" : word} ${next}`;
    if (word.includes("=")) {
      terms.push(keyTerm(word));
    } else if (/^[a-z-]+[<>]\d/.test(word)) {
      refuse(NO_OPERATORS);
    } else if (pair && (/^(host|wave) \d+$|^\d+ cores?$/.test(pair) || isOnPage(pair))) {
      terms.push({ names: [next], onLine: (line) => line === pair, test: hasLine(pair) });
      i++;
    } else if (next && !next.includes("=") && SELECTORS.has(word) && allCards.some(keyTerm(`${word}=${next}`).test)) {
      terms.push(keyTerm(`${word}=${next}`));
      i++;
    } else {
      terms.push(wordTerm(word));
    }
  }
  return terms;
}

// Search is the answer to some text. If it has a problem, it matches nothing.
class Search {
  constructor(text) {
    this.text = text;
    this.words = split(text);
    this.terms = [];
    try {
      this.terms = readTerms(this.words);
    } catch (error) {
      if (!(error instanceof QueryError)) throw error;
      this.problem = error.message;
    }
    this.named = new Set(this.terms.flatMap((term) => term.names ?? []));
  }

  matches(card) {
    return !this.problem && this.terms.every((term) => term.test(card));
  }

  // names reports whether it asks for a unit or a container by its name.
  names(name) {
    return this.named.has(name.toLowerCase());
  }

  // touches reports whether it matches one of some lines of details.
  touches(details = []) {
    return this.terms.some((term) => term.onLine && details.some((line) => term.onLine(line.toLowerCase())));
  }

  // testsDetails reports whether it has a constraint on what only a card's details show.
  testsDetails() {
    return this.terms.some((term) => ["arch", "platform", "pool", "spaces", "features"].includes(term.fact));
  }

  // hints say what it leaves out of some cards, where that could surprise. One may come with a wider search.
  hints(cards) {
    if (this.problem) return [{ text: this.problem, tone: "bad" }];
    const hints = [];
    const unsure = this.terms.filter((term) => term.isUnknown && cards.some(term.isUnknown));
    const exact = this.terms.filter((term) => term.contains);
    const gained = (widen) => cards.filter((card) => !this.matches(card) && this.terms.every((term) => term.test(card) || widen(term, card))).length;
    const unknown = unsure.length && gained((term, card) => term.isUnknown?.(card));
    if (unknown) {
      const facts = [...new Set(unsure.map((term) => term.fact))].join(" or ");
      hints.push({ text: `Left out: ${count(unknown, "machine")} whose ${facts} berth does not know.`, tone: "warn" });
    }
    const partial = exact.length && gained((term, card) => term.contains?.(card));
    if (partial) {
      const wider = this.words.map((word) => (exact.some((term) => term.word === word) ? `*${word}*` : word).replaceAll(" ", "\\ ")).join(" ");
      hints.push({ text: `Only exact matches for ${listed(exact.map((term) => term.word))} are shown.`, offer: `Show ${number(partial)} more with a partial match`, wider });
    }
    return hints;
  }
}
