// Tests machines against constraints, as berth machines --constraints does. The browser tests compare the two.

// QueryError says why a search cannot be answered.
class QueryError extends Error {}

function refuse(message) {
  throw new QueryError(message);
}

const refuseConstraint = (word) => refuse(`This page cannot answer ${word}. If it is a constraint, run: berth machines --constraints '${word}'`);

// Selectors say tag, and refusals spare-disks.
const ALIASES = new Map(Object.entries({ cpu: "cores", "cpu-cores": "cores", "maas-tags": "tags", "ec2-zone": "zones", tag: "tags", "spare-disks": "disks" }));
const ARCHES = [
  ["amd64", "x86_64", "x86-64", "x64"], ["arm64", "aarch64"], ["ppc64el", "ppc64le", "ppc64"], ["s390x"], ["riscv64"],
  ["i386", "i486", "i586", "i686"], ["armhf", "armv7l", "arm"],
];

function readSize(text) {
  const [, amount, unit = "m"] = text.match(/^(\d+\.?\d*|\.\d+)(?:([mgtp])(?:i?b|i)?)?$/)
    ?? refuse(`${text} is not a size: write MiB, or a number with M, G, T or P, such as 1.5G.`);
  return Math.ceil(amount * 1024 ** "mgtp".indexOf(unit));
}

const readCount = (text) => (/^\d+(\.\d*)?$/.test(text) ? Math.ceil(text) : refuse(`${text} is not a number.`));
const readWhole = (text) => (/^\d+$/.test(text) ? Number(text) : refuse(`${text} is not a whole number.`));
const readPlatform = (text) => (["metal", "lpar", "vm", "container"].includes(text) ? text : refuse(`${text} is not a platform: use metal, lpar, vm or container.`));
const readArch = (text) => ARCHES.find((spellings) => spellings.includes(text.split("/")[0]))?.[0]
  ?? refuse(`${text} is not an architecture: use amd64, arm64, ppc64el, s390x or riscv64.`);

function readList(text) {
  const words = text.split(",").filter(Boolean);
  const bad = words.find((word) => !/^\^?[^^=\\]+$/.test(word));
  return bad ? refuse(`${bad} is not a name.`) : words;
}

// A rule reads a value, and gives the test of a machine's fact. It gives null if the value asks for nothing.
const atLeast = (read) => (text) => {
  const least = read(text);
  return least ? (has) => has >= least : null;
};
const atMost = (read) => (text) => {
  const most = read(text);
  return most ? (has) => has <= most : null;
};
const oneOf = (read) => (text) => {
  const choices = readList(text).map(read);
  return choices.length ? (has) => choices.includes(has) : null;
};
const exactly = (read) => (text) => {
  const wanted = read(text);
  return (has) => has === wanted;
};
const allOf = (text) => {
  const words = readList(text);
  return words.length ? (has) => words.every((word) => (word[0] === "^" ? !has.includes(word.slice(1)) : has.includes(word))) : null;
};
// The page knows how many disks and GPUs a machine has, and not what they are.
const devices = (key) => atLeast((text) => (/^\d+$/.test(text) ? Number(text) : refuseConstraint(`${key}=${text}`)));
const readZone = (text) => (text[0] === "^" ? refuse("A zone cannot be forbidden with ^: list the zones that will do.") : text);

// CONSTRAINTS has, for each key, the fact that it tests and its rule.
const CONSTRAINTS = new Map(Object.entries({
  arch: ["arch", exactly(readArch)], "arch-in": ["arch", oneOf(readArch)],
  cores: ["cores", atLeast(readCount)], "max-cores": ["cores", atMost(readWhole)], "cores-in": ["cores", oneOf(readWhole)],
  mem: ["mem", atLeast(readSize)], "max-mem": ["mem", atMost(readSize)], "mem-in": ["mem", oneOf(readSize)],
  "root-disk": ["root-disk", atLeast(readSize)], "max-root-disk": ["root-disk", atMost(readSize)], "root-disk-in": ["root-disk", oneOf(readSize)],
  tags: ["tags", allOf], spaces: ["spaces", allOf], features: ["features", allOf],
  zones: ["zone", oneOf(readZone)], pool: ["pool", exactly(String)], platform: ["platform", exactly(readPlatform)],
  "maas-name": ["name", exactly(String)], disks: ["disks", devices("disks")], gpus: ["gpus", devices("gpus")],
}));

function factOf(card, fact) {
  if (fact === "zone") return card.zone.key;
  return fact === "name" ? card.name.toLowerCase() : specOf(card)[fact];
}

// constraintTerm gives the term for a key and a value in lower case, or nothing if the page lacks the key.
function constraintTerm(key, value) {
  const [fact, rule] = CONSTRAINTS.get(ALIASES.get(key) ?? key) ?? [];
  if (!rule) return undefined;
  const holds = value && rule(value);
  if (!holds) return { test: () => true };
  const isUnknown = (card) => isMachine(card) && factOf(card, fact) === undefined;
  return { fact, isUnknown, test: (card) => isMachine(card) && !isUnknown(card) && holds(factOf(card, fact)) };
}
