// Package engine is the provider: it joins the store, layout, placement and the sources.
//
// Three types carry the work. A session is one transaction. A snapshot is what a plan
// is made from, with no lock held. A run is one call's work on a model's machines: it
// records each intent before it acts, and calls no source inside a transaction.
// Start with engine.go, session.go and commit.go, and then apply.go.
//
// # State
//
//	engine.go       configuration, and the transactions that every call goes through
//	session.go      reading and writing models, snapshots, the cache of the fleet
//	given.go        a fleet to plan on instead of the inventory
//
// # Inventory
//
//	machines.go     listing, adding, editing and removing machines
//	records.go      a stored machine: what each source has reported of it
//	identify.go     which stored machine a report is about
//	sources.go      adding and removing sources, whose types are in sourcetypes.go
//	refresh.go      reading a source's machines into the inventory
//	capacity.go     reading again the sources that offer room for instances
//	guests.go       the records of the instances that berth makes there
//	profiles.go     the operator's LXD profiles
//
// # Models
//
//	plan.go         Needs, Plan, Diff and Reserve
//	models.go       Status, AddHosts, Release and Replace
//	commit.go       checking that a plan still holds, and recording it
//	former.go       hosts that have left a model, until their sources have them back
//	abandon.go      leaving such hosts in a source that is gone
//	import.go       taking in what a deploy tool runs
//	handover.go     giving hosts to a deploy tool
//
// # Provisioning
//
//	apply.go        Apply: vetting, reserving, and the order of a run's stages
//	run.go          the loop that takes every host through its source
//	task.go         one host's next step, from what its source shows
//	ledger.go       keeping a run's tasks and the stored model in step
//	replan.go       finding another machine for a host that has lost its own
//	userdata.go     cloud-init user data, with the script by which a host joins
//
// # Containers and profiles on hosts
//
// A furnishing is what one machine's agent is to keep in its LXD.
//
//	furnish.go      the stage of a run after its hosts are up
//	blueprint.go    hosts and containers as LXD instances
//	containers.go   vetting containers, and ordering them
//	furnishings.go  making furnishings, and amending them when a model changes
//	errands.go      how far an agent has come with its furnishing
//	await.go        waiting for the agents, and recording their answers
//
// # For the server
//
//	access.go       the certificate authority, tokens, operators and the log
//	join.go         admitting agents
//	agents.go       what agents report, and their leaving
//	orders.go       what is wanted of each agent
//	watch.go        which servers run, and which agents are silent
package engine
