package engine

import (
	"github.com/berth-project/berth/provider/lxd"
	"github.com/berth-project/berth/provider/maas"
	"github.com/berth-project/berth/provider/source"
)

// sourceTypes are the kinds of source, by the name that --type takes.
var sourceTypes = map[string]source.Type{
	"lxd":  lxd.Type,
	"maas": maas.Type,
}
