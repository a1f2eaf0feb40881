package daemon

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/berth-project/berth/profiles/lxdstate"
)

// Unreachable reports whether an instance is listed by name alone, as those of an offline member are.
func Unreachable(instance *api.Instance) bool {
	return instance.StatusCode == api.Error && len(instance.Config) == 0
}

// Running reports whether an instance is up. A frozen one is not.
func Running(instance *api.Instance) bool {
	return instance.StatusCode == api.Running || instance.StatusCode == api.Ready
}

// snapshot is the content of a project at one moment.
type snapshot struct {
	profiles  map[string]*api.Profile
	instances map[string]*api.Instance
	busy      map[string]*api.Operation // the running operation, by instance name
	clustered bool
}

// readSnapshot reads a project in three requests, however many instances it has. Given one name, it reads that instance alone.
func (d *Daemon) readSnapshot(ctx context.Context, names ...string) (*snapshot, error) {
	client := d.Client(ctx)
	// Read operations first: an instance whose creation ends between the two reads then shows as busy, not as missing.
	operations, err := client.GetOperations()
	var instances []api.Instance
	var list []api.Profile
	if err == nil {
		instances, err = readInstances(client, names)
	}
	if err == nil {
		list, err = client.GetProfiles()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read LXD's project %s: %w", d.Project, explain(err))
	}
	snap := &snapshot{profiles: map[string]*api.Profile{}, instances: map[string]*api.Instance{}, busy: map[string]*api.Operation{}}
	snap.clustered = d.Server.Environment.ServerClustered
	for i := range list {
		snap.profiles[list[i].Name] = &list[i]
	}
	for i := range instances {
		snap.instances[instances[i].Name] = &instances[i]
	}
	for i := range operations {
		if operation := &operations[i]; changesState(operation) {
			entity, _ := operation.Metadata["entity_url"].(string)
			for _, link := range append(operation.Resources["instances"], entity) {
				snap.busy[instanceName(link)] = operation
			}
		}
	}
	return snap, nil
}

func readInstances(client lxd.InstanceServer, names []string) ([]api.Instance, error) {
	if len(names) == 1 {
		switch instance, _, err := client.GetInstance(names[0]); {
		case err == nil:
			return []api.Instance{*instance}, nil
		case notFound(err):
			return nil, nil
		}
		// An instance on an offline member cannot be read, but the list shows it.
	}
	return client.GetInstances(lxd.GetInstancesArgs{})
}

// changesState reports whether an operation is changing an instance. An exec or a backup does not count: it can
// last for hours, and blocks nothing.
func changesState(operation *api.Operation) bool {
	verb, object, _ := strings.Cut(operation.Description, " ")
	return !operation.StatusCode.IsFinal() && object == "instance" &&
		slices.Contains([]string{"Creating", "Starting", "Restarting", "Stopping", "Updating", "Migrating", "Deleting"}, verb)
}

// instanceName takes the name from a link such as /1.0/instances/NAME?project=P.
func instanceName(link string) string {
	if u, err := url.Parse(link); err == nil && path.Dir(u.Path) == "/1.0/instances" {
		return path.Base(u.Path)
	}
	return ""
}

// startID identifies one start of an instance. Comparing these needs no agreement between clocks.
func startID(instance *api.Instance) string {
	return fmt.Sprint(instance.Name, "@", instance.LastUsedAt.UnixMilli())
}

// status compares an instance with its spec.
func (snap *snapshot) status(want *lxdstate.InstanceSpec) lxdstate.InstanceStatus {
	s := lxdstate.InstanceStatus{Name: want.Name}
	instance := snap.instances[want.Name]
	if instance != nil && snap.clustered {
		s.Member = instance.Location
	}
	switch {
	case instance != nil && Unreachable(instance):
		s.MemberDown = true
		s.Phase, s.Error = lxdstate.Unknown, fmt.Sprintf("instance %s is on member %s, which does not answer", want.Name, instance.Location)
	case instance != nil && foreign(instance, want):
		s.Phase, s.Error = lxdstate.Foreign, fmt.Sprintf("LXD has an instance called %s that this model did not create; berth leaves it alone", want.Name)
	case instance == nil:
		s.Phase = lxdstate.Absent
	case instance.StatusCode == api.Error:
		s.Phase, s.Error = lxdstate.Unknown, fmt.Sprintf("LXD shows instance %s in error: see lxc info --show-log %[1]s", want.Name)
	case Running(instance):
		s.Phase = lxdstate.Running
		for _, name := range instance.Profiles {
			if p := snap.profiles[name]; p != nil && slices.Contains(strings.Fields(p.Config[markRestart]), startID(instance)) {
				s.Restart = append(s.Restart, name)
			}
		}
	case instance.LastUsedAt.Unix() <= 0:
		s.Phase = lxdstate.Unstarted
	default:
		s.Phase = lxdstate.Stopped
	}
	return s
}

// Observe returns the status of some instances once no operation is running on them. It leaves out their
// addresses.
func (d *Daemon) Observe(ctx context.Context, wanted []lxdstate.InstanceSpec) ([]lxdstate.InstanceStatus, error) {
	snap, err := d.snapshotWhenIdle(ctx, namesOf(wanted))
	if err != nil {
		return nil, err
	}
	statuses := make([]lxdstate.InstanceStatus, len(wanted))
	for i := range wanted {
		statuses[i] = snap.status(&wanted[i])
	}
	return statuses, nil
}

func namesOf(wanted []lxdstate.InstanceSpec) []string {
	names := make([]string, len(wanted))
	for i := range wanted {
		names[i] = wanted[i].Name
	}
	return names
}
