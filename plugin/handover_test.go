package plugin

import (
	"context"

	"github.com/berth-project/berth/provider"
)

func (r *recorder) Import(_ context.Context, in provider.ImportRequest) (*provider.Plan, error) {
	return record[*provider.Plan](r, "Import", in)
}

func (r *recorder) HandOver(_ context.Context, in provider.HandOverRequest) (*provider.Plan, error) {
	return record[*provider.Plan](r, "HandOver", in)
}
