"""Decides with OR-Tools CP-SAT whether a bundle's hard policies can hold on a fleet.

Usage: model.py BUNDLE.json FLEET.json SECONDS
It prints a verdict (placed, none or unknown) and the seconds that the solver took, without building the model.

It reads what the benchmark's generators write: cores and mem in MiB, LXD capacity, `to: lxd:N`, KIND-spread,
apart-from and containers-on. Every machine has a domain of each kind that a policy names.
"""
import json
import sys
from collections import defaultdict

from ortools.sat.python import cp_model


def asked(entry):
    """The cores and memory that an application or a host asks for."""
    terms = (term.split("=") for term in entry.get("constraints", "").split())
    return {"cores": 0, "mem": 0} | {key: int(value) for key, value in terms}


class Slot:
    """Machines that no constraint or policy tells apart."""

    def __init__(self, machine):
        self.machine, self.count = machine, 0
        self.domains = machine.get("domains", {}) | {"zone": machine["zone"], "machine": machine["name"]}
        if "rack" in self.domains:
            self.domains["rack"] = (machine["zone"], self.domains["rack"])

    def meets(self, entry):
        room = self.machine.get("capacity", self.machine)
        return all(room.get(key, 0) >= amount for key, amount in asked(entry).items())


class Placement:
    def __init__(self, bundle, machines):
        self.model = cp_model.CpModel()
        self.apps, self.hosts = bundle["applications"], bundle.get("machines", {})
        self.on_members = "capacity" in machines[0]
        # A machine needs a slot of its own only if berth chooses which units share it.
        self.shared = self.on_members or any("containers-on" in self.notes(name) for name in self.apps)
        slots = {}
        for m in machines:
            key = m["name"] if self.shared else json.dumps(m | {"name": ""}, sort_keys=True)
            slots.setdefault(key, Slot(m)).count += 1
        self.slots = list(slots.values())
        self.units = {}  # by application, pairs of a slot and a variable that counts units there
        self.presence = {}
        self.place()
        for name in self.apps:
            for key, value in self.notes(name).items():
                if key.endswith("-spread"):
                    self.spread(name, key.removesuffix("-spread"), value)
                elif key == "apart-from":
                    self.keep_apart(name, value)

    def notes(self, name):
        return self.apps[name].get("annotations", {})

    def share_out(self, entry, total, most):
        """Counts the copies of something in each slot that meets it, where most(slot) bounds each count."""
        counts = [(slot, self.model.NewIntVar(0, min(total, most(slot)), "")) for slot in self.slots if slot.meets(entry)]
        self.model.Add(cp_model.LinearExpr.Sum([count for _, count in counts]) == total)
        return counts

    def place(self):
        hosts = {key: self.share_out(entry, 1, lambda slot: 1) for key, entry in self.hosts.items()}
        whole = [pair for pairs in hosts.values() for pair in pairs]  # what takes a machine to itself
        guests = []
        for name, app in self.apps.items():
            if "to" in app:
                self.units[name] = [pair for target in app["to"] for pair in hosts[target.removeprefix("lxd:")]]
            elif self.on_members or "containers-on" in self.notes(name):
                most = 1 if self.notes(name).get("machine-spread") == "distinct" else app["num_units"]
                self.units[name] = self.share_out(app, app["num_units"], lambda slot: most)
                guests.append(name)
            else:
                self.units[name] = self.share_out(app, app["num_units"], lambda slot: slot.count)
                whole += self.units[name]
        taken = defaultdict(list)
        for slot, count in whole:
            taken[slot].append(count)
        for slot, counts in taken.items():
            self.model.Add(sum(counts) <= slot.count)
        self.fit(guests)

    def fit(self, guests):
        """Keeps instances within their members' capacity, and containers within their hosts' memory."""
        loads = defaultdict(list)
        for name in guests:
            size, carrier = asked(self.apps[name]), self.notes(name).get("containers-on")
            for slot, count in self.units[name]:
                for resource in ("cores", "mem") if self.on_members else ("mem",):
                    loads[slot, resource, carrier].append(size[resource] * count)
        for (slot, resource, carrier), load in loads.items():
            if carrier is None:
                self.model.Add(sum(load) <= slot.machine["capacity"][resource])
            else:
                is_host = sum(count for at, count in self.units[carrier] if at is slot)
                self.model.Add(sum(load) <= slot.machine["mem"] * is_host)

    def by_domain(self, name, kind):
        counts = defaultdict(list)
        for slot, count in self.units[name]:
            counts[slot.domains[kind]].append(count)
        return counts

    def spread(self, name, kind, policy):
        counts, units = self.by_domain(name, kind), self.apps[name]["num_units"]
        if policy == "distinct" and (kind != "machine" or self.shared):
            for here in counts.values():
                self.model.Add(sum(here) <= 1)
        if policy != "even":
            return
        # Every zone counts, but another domain only if it has a machine that would do.
        domains = sorted({slot.domains[kind] for slot in self.slots if kind == "zone" or slot.meets(self.apps[name])})
        if kind != "rack":
            for domain in domains:
                here = cp_model.LinearExpr.Sum(counts[domain])
                self.model.AddLinearConstraint(here, units // len(domains), -(-units // len(domains)))
            return
        fewest = {zone: self.model.NewIntVar(0, units, "") for zone in sorted({zone for zone, _ in domains})}
        for rack in domains:
            self.model.AddLinearConstraint(sum(counts[rack]) - fewest[rack[0]], 0, 1)

    def present(self, name, kind):
        """A literal for each domain, which is true if the application has a unit there."""
        if (name, kind) not in self.presence:
            most = 1 if self.notes(name).get(kind + "-spread") == "distinct" else self.apps[name]["num_units"]
            literals = self.presence[name, kind] = {}
            for domain, here in self.by_domain(name, kind).items():
                if most == 1 and len(here) == 1 and kind == "machine":
                    literals[domain] = here[0]
                else:
                    literals[domain] = self.model.NewBoolVar("")
                    self.model.Add(sum(here) <= most * literals[domain])
        return self.presence[name, kind]

    def keep_apart(self, name, others):
        for entry in others.split(","):
            kind, _, other = entry.strip().rpartition(":")
            assert kind or self.shared, "apart-from on machines is modelled only where berth chooses who shares them"
            ours, theirs = self.present(name, kind or "machine"), self.present(other, kind or "machine")
            for domain in ours:
                if domain in theirs:
                    self.model.Add(ours[domain] + theirs[domain] <= 1)


def main():
    bundle, fleet, seconds = sys.argv[1:]
    with open(bundle) as bundle_file, open(fleet) as fleet_file:
        placement = Placement(json.load(bundle_file), json.load(fleet_file)["machines"])
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 8  # the whole portfolio, however few the cores
    solver.parameters.max_time_in_seconds = float(seconds)
    status = solver.StatusName(solver.Solve(placement.model))
    verdict = {"OPTIMAL": "placed", "FEASIBLE": "placed", "INFEASIBLE": "none", "UNKNOWN": "unknown"}[status]
    json.dump({"verdict": verdict, "seconds": solver.WallTime()}, sys.stdout)


if __name__ == "__main__":
    main()
