// Package layout works out which hosts, containers and units a model has after
// a request. It chooses no machines: that is placement's job.
package layout

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/berth-project/berth/document"
	"github.com/berth-project/berth/provider"
	"github.com/berth-project/berth/provider/constraints"
)

// Draft is a model whose new hosts still lack machines, unless they were mapped to one.
type Draft struct {
	Model   *provider.Model
	Notices []string
	// Clashes are hosts that are asked for two bases at once.
	Clashes     []provider.Clash
	Differences []provider.Difference
	// Floating maps the ID of each floating host to the application that containers-on names. A floating host takes no
	// machine. It holds one unit's container, and whatever is placed beside that, until Settle moves them to a real host.
	Floating map[string]string
}

// expansion holds the state of one call to Expand.
type expansion struct {
	Draft
	request  provider.Request
	mistakes document.Mistakes

	hintedOverlay bool
	isExport      bool // the request calls the hosts by their ids
	oldRelations  []provider.Relation
	// oldContainers and oldUnits are how many the model had.
	oldContainers, oldUnits int

	apps   map[string]*application // of the request and of the model
	specs  map[string]*provider.HostSpec
	parsed map[string]constraints.Value // by their text
	// undeclared holds the keys of the specs that stand for a host which only a to names.
	undeclared map[string]bool

	hosts     *HostIndex
	oldHosts  int               // how many of them the model had
	hostOf    map[string]string // by a declared host's key, its ID in the model
	machineOf map[string]string // keys mapped to a machine that is no host yet
	nextHost  int
	baseAsks  map[string]provider.Ask // by host ID, the explicit base that it took

	containers    map[string]int // by ID, into Model.Containers
	nextContainer map[string]int // by ID without its number

	// leaving holds the names of the units that Prune removes, and vacated the IDs of the hosts of the applications that it drops.
	leaving, vacated map[string]bool
}

// application is what an expansion knows of one application.
type application struct {
	request *provider.ApplicationRequest // nil if only the model has it
	merged  *provider.Application        // in Model.Applications, once the request is merged into them
	present []int                        // its units in Model.Units, by number
	slots   []slot
	// placed lists its units, as indexes into Model.Units: one for each slot, then any others.
	placed []int
	visit  visit
}

// Expand adds to a model what a request asks for and the model lacks. It does
// not change its arguments. isMachine says whether the inventory has a machine.
func Expand(model *provider.Model, request provider.Request, isMachine func(string) bool) (*Draft, error) {
	return ExpandChoosing(model, request, isMachine, nil)
}

// ExpandChoosing is Expand for a request that may have Prune. It calls choose if an application has more units than that asks for.
func ExpandChoosing(model *provider.Model, request provider.Request, isMachine func(string) bool, choose Chooser) (*Draft, error) {
	e := newExpansion(model, request)
	e.findUnits()
	e.checkRequest()
	if request.Prune {
		e.checkWhole()
		e.dropUnrequested()
	}
	if !e.withinLimits() {
		return nil, e.mistakes.Err()
	}
	e.mapSpaces()
	e.mergeApplications()
	e.checkSubordinates()
	order := e.resolveTargets()
	e.checkPolicyTargets()
	e.mapHosts(isMachine)
	if err := e.mistakes.Err(); err != nil {
		return nil, err
	}
	if request.Prune {
		if err := e.cutSurplus(order, choose); err != nil {
			return nil, err
		}
	}
	e.declareHosts()
	e.makeRoom()
	for _, name := range order {
		e.addUnits(name)
	}
	e.noteUnusedMappings()
	e.noteDanglingRelations()
	e.assignProfiles()
	if request.Prune {
		e.forgetReusedKeys()
		e.releaseLeaving()
	}
	return e.finish()
}

func newExpansion(model *provider.Model, request provider.Request) *expansion {
	e := &expansion{
		Model:         model.Clone(),
		request:       request,
		oldRelations:  model.Relations,
		apps:          map[string]*application{},
		specs:         map[string]*provider.HostSpec{},
		oldContainers: len(model.Containers),
		oldUnits:      len(model.Units),
		oldHosts:      len(model.Hosts),
		undeclared:    map[string]bool{},
		parsed:        map[string]constraints.Value{},
		hostOf:        map[string]string{},
		machineOf:     map[string]string{},
		nextHost:      model.Retired[""],
		baseAsks:      map[string]provider.Ask{},
		containers:    make(map[string]int, len(model.Containers)),
		nextContainer: map[string]int{},
		leaving:       map[string]bool{},
		vacated:       map[string]bool{},
	}
	e.hosts = IndexHosts(e.Model)
	e.request.Applications = slices.Clone(request.Applications)
	e.request.Hosts = slices.Clone(request.Hosts)
	if len(model.Applications) == 0 && model.Settings.Deployer == "" {
		e.Model.Settings.Deployer = request.Deployer
	}
	e.Model.Settings = request.Settings.Apply(e.Model.Settings)
	for i := range model.Hosts {
		e.avoidHostID(model.Hosts[i].ID)
	}
	for i, c := range model.Containers {
		e.containers[c.ID] = i
		prefix, number := splitNumber(c.ID)
		e.nextContainer[prefix] = max(e.nextContainer[prefix], number+1)
	}
	for i := range model.Applications {
		e.apps[model.Applications[i].Name] = &application{}
	}
	return e
}

// findUnits tells each application its units.
func (e *expansion) findUnits() {
	for i := range e.Model.Units {
		app := e.app(e.Model.Units[i].Application())
		app.present = append(app.present, i)
	}
}

func (e *expansion) app(name string) *application {
	if e.apps[name] == nil {
		e.apps[name] = &application{}
	}
	return e.apps[name]
}

// avoidHostID keeps generated host IDs above an ID that is taken, if that is a number.
func (e *expansion) avoidHostID(id string) {
	if n, err := strconv.ParseInt(id, 10, 32); err == nil {
		e.nextHost = max(e.nextHost, int(n)+1)
	}
}

func (e *expansion) notice(format string, args ...any) {
	e.Notices = append(e.Notices, fmt.Sprintf(format, args...))
}

func (e *expansion) finish() (*Draft, error) {
	if hosts := len(e.Model.Hosts) - len(e.Floating); hosts > provider.MaxHosts {
		e.mistakes.Add(document.Position{}, "the model would have %d hosts, over the limit of %d", hosts, provider.MaxHosts)
		return nil, e.mistakes.Err()
	}
	if m := e.Model; e.request.Prune {
		Sort(m)
	} else {
		sortAppended(m.Hosts, e.oldHosts, CompareHosts)
		sortAppended(m.Containers, e.oldContainers, CompareContainers)
		sortAppended(m.Units, e.oldUnits, CompareUnits)
	}
	return &e.Draft, nil
}
