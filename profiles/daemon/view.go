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

	"github.com/berth-project/berth/profiles"
	"github.com/berth-project/berth/profiles/order"
)

// The marks. Those that hold a name do not pass to a copy made with lxc, and an
// instance's are read from its own settings, never from those of its profiles.
const (
	markInstance = profiles.MarkPrefix + "instance"
	markOwner    = profiles.MarkPrefix + "owner"

	markProfile      = profiles.MarkPrefix + "profile"
	markProfileOwner = profiles.MarkPrefix + "profile.owner"
	markDigest       = profiles.MarkPrefix + "profile.digest"
	// markRestart lists the runs of instances that began before a change that needs a restart.
	markRestart = profiles.MarkPrefix + "profile.restart"
)

// Owner is the mark of the model that made an instance, or "" if no berth did.
func Owner(instance *api.Instance) string {
	if instance.Config[markInstance] != instance.Name {
		return ""
	}
	return instance.Config[markOwner]
}

// Unreachable reports whether an instance is listed by name alone, as those of an offline member are.
func Unreachable(instance *api.Instance) bool {
	return instance.StatusCode == api.Error && len(instance.Config) == 0
}

// view is what a project has at one moment.
type view struct {
	profiles  map[string]*api.Profile
	instances map[string]*api.Instance
	busy      map[string]*api.Operation // by instance
}

// look reads a project in three requests, however many instances it has. Given one name, it reads that instance alone.
func (d *Daemon) look(ctx context.Context, names ...string) (*view, error) {
	client := d.Client(ctx)
	// Operations come first: one that ends in between then shows as busy, not as missing.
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
		return nil, fmt.Errorf("cannot read LXD's project %s: %w", d.Project, cause(err))
	}
	v := &view{map[string]*api.Profile{}, map[string]*api.Instance{}, map[string]*api.Operation{}}
	for i := range list {
		v.profiles[list[i].Name] = &list[i]
	}
	for i := range instances {
		v.instances[instances[i].Name] = &instances[i]
	}
	for i := range operations {
		if operation := &operations[i]; changesState(operation) {
			entity, _ := operation.Metadata["entity_url"].(string)
			for _, link := range append(operation.Resources["instances"], entity) {
				v.busy[instanceName(link)] = operation
			}
		}
	}
	return v, nil
}

func readInstances(client lxd.InstanceServer, names []string) ([]api.Instance, error) {
	if len(names) == 1 {
		switch instance, _, err := client.GetInstance(names[0]); {
		case err == nil:
			return []api.Instance{*instance}, nil
		case notFound(err):
			return nil, nil
		} // on an offline member, only the list shows it
	}
	return client.GetInstances(lxd.GetInstancesArgs{})
}

// changesState leaves out work such as an exec or a backup, which can last for hours and is in nobody's way.
func changesState(operation *api.Operation) bool {
	verb, object, _ := strings.Cut(operation.Description, " ")
	return !operation.StatusCode.IsFinal() && object == "instance" &&
		slices.Contains([]string{"Creating", "Starting", "Restarting", "Stopping", "Updating", "Deleting"}, verb)
}

// instanceName takes the name from a link such as /1.0/instances/NAME?project=P.
func instanceName(link string) string {
	if u, err := url.Parse(link); err == nil && path.Dir(u.Path) == "/1.0/instances" {
		return path.Base(u.Path)
	}
	return ""
}

// run identifies one start of an instance, with no need to compare clocks.
func run(instance *api.Instance) string {
	return fmt.Sprint(instance.Name, "@", instance.LastUsedAt.UnixMilli())
}

// status says where a wanted instance stands.
func (v *view) status(want *order.Instance) order.Status {
	s := order.Status{Name: want.Name}
	switch instance := v.instances[want.Name]; {
	case instance != nil && Unreachable(instance):
		s.State, s.Error = order.Unknown, fmt.Sprintf("instance %s is on member %s, which does not answer", want.Name, instance.Location)
	case instance != nil && want.Owner != "" && Owner(instance) != want.Owner:
		s.State, s.Error = order.Foreign, fmt.Sprintf("LXD has an instance called %s that this model did not create; berth leaves it alone", want.Name)
	case instance == nil:
		s.State = order.Absent
	case instance.StatusCode == api.Error:
		s.State, s.Error = order.Unknown, fmt.Sprintf("LXD shows instance %s in error: see lxc info --show-log %[1]s", want.Name)
	case instance.StatusCode == api.Running || instance.StatusCode == api.Ready:
		s.State = order.Running
		for _, name := range instance.Profiles {
			if p := v.profiles[name]; p != nil && slices.Contains(strings.Fields(p.Config[markRestart]), run(instance)) {
				s.Restart = append(s.Restart, name)
			}
		}
	case instance.LastUsedAt.Unix() <= 0:
		s.State = order.Unstarted
	default:
		s.State = order.Stopped
	}
	return s
}

// Observe says where some instances stand, once LXD has finished with them. It leaves out their addresses.
func (d *Daemon) Observe(ctx context.Context, wanted []order.Instance) ([]order.Status, error) {
	v, err := d.settled(ctx, namesOf(wanted))
	if err != nil {
		return nil, err
	}
	statuses := make([]order.Status, len(wanted))
	for i := range wanted {
		statuses[i] = v.status(&wanted[i])
	}
	return statuses, nil
}

func namesOf(wanted []order.Instance) []string {
	names := make([]string, len(wanted))
	for i := range wanted {
		names[i] = wanted[i].Name
	}
	return names
}
