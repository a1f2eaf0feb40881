package lxd

import (
	"context"
	"errors"

	"github.com/berth-project/berth/profiles/lxdstate"
	"github.com/berth-project/berth/provider/source"
)

var _ source.MigratingDriver = (*driver)(nil)

func (d *driver) Migrate(ctx context.Context, request source.Request, member string, restart bool) (*source.Status, error) {
	want := request.Instance
	rules, err := d.daemon.Rules(ctx)
	if err != nil {
		return nil, err
	}
	// An instance whose destination has gone must still be started again.
	to, refused := d.member(ctx, rules, member)
	want.Member = to.ServerName
	if refused != nil {
		want.Member = ""
	}
	observed, err := d.daemon.Migrate(ctx, &want, restart)
	if observed == nil {
		return nil, errors.Join(refused, err)
	}
	statuses := []lxdstate.InstanceStatus{*observed}
	d.daemon.FindAddresses(ctx, statuses, func(int) bool { return true })
	if observed.Member == to.ServerName {
		refused = nil
	}
	return new(toStatus(request, statuses[0])), errors.Join(refused, err)
}
