// Judges a set of failures as berth what-if does, from the data that outage.go describes.

const LOSSES = ["all", "majority", "allowance", ""];
const UNKNOWN_HOST = "machine=";

function bears(group, units) {
  const counted = new Set(units.map((unit) => unit.counts).filter(Boolean));
  if (group.room !== undefined && counted.size > group.room) return false;
  const [first, ...rest] = [...units.map((unit) => unit.domains ?? []), ...(group.lostDomains ?? [])].map(String);
  return rest.every((domains) => domains === first);
}

// judge takes the keys of what fails, and the keys of the unknown domains whose machines could be in those.
function judge(outages, failed, unknown) {
  const places = outages.places ?? [];
  const isDown = places.map((place) => Boolean(place.failsWith?.some((key) => failed.has(key))));
  const downPlaces = places.filter((_, index) => isDown[index]);
  const outcome = {
    breaks: [], within: [], unsure: [], lost: [],
    unseen: [...new Set(downPlaces.map((place) => place.unseen).filter(Boolean))],
    foreign: downPlaces.map((place) => place.foreign).filter(Boolean),
  };
  for (const group of outages.groups ?? []) {
    const { down = [], up = [] } = Object.groupBy(group.units ?? [], (unit) => (isDown[unit.place] ? "down" : "up"));
    const borne = bears(group, down);
    group.applications.forEach(({ name, units, lost = [] }, member) => {
      outcome.lost.push(...lost.map((unit) => name + unit.slice(unit.lastIndexOf("/"))));
      const keys = up.filter((unit) => unit.member === member).flatMap((unit) => places[unit.place].unknown ?? []);
      for (const key of new Set(keys)) if (unknown.has(key)) outcome.unsure.push({ name, key });
      const taken = down.filter((unit) => unit.member === member).length;
      if (!taken) return;
      const gone = taken + lost.length;
      const loses = gone >= units ? "all" : 2 * gone >= units ? "majority" : borne ? "" : "allowance";
      outcome[borne ? "within" : "breaks"].push({ name, units, gone, lost: lost.length, loses, allowance: group.allowance });
    });
  }
  for (const effects of [outcome.breaks, outcome.within]) effects.sort((a, b) => LOSSES.indexOf(a.loses) - LOSSES.indexOf(b.loses));
  return outcome;
}

function describeLoss({ units, gone, lost, loses }) {
  const already = lost ? `${lost} lost already` : "";
  if (units === 1) return "its only unit";
  if (loses === "majority") return `its majority (${[`${gone} of ${units} units`, already].filter(Boolean).join(", ")})`;
  return `${loses === "all" ? "all" : `${gone} of`} ${units} units${already && ` (${already})`}`;
}

