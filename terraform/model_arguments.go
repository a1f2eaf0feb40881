package terraform

import (
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// requestArguments say what a model is to hold. berth_model and berth_plan share them.
var requestArguments = map[string]schema.Attribute{
	"applications": entriesArgument("The applications, by name. Give this or `bundle`.", applicationArguments),
	"machines": entriesArgument("Hosts that `to` can name by their keys, as a bundle's `machines`.", map[string]schema.Attribute{
		"constraints": textArgument("What its machine must have."),
		"base":        textArgument("Its base."),
		"annotations": mapArgument("Its annotations, such as `lxd-profiles`."),
	}),
	"relations": schema.ListAttribute{Optional: true, ElementType: textListType,
		MarkdownDescription: "Pairs of `APPLICATION` or `APPLICATION:ENDPOINT`."},
	"default_base": textArgument("The base of the applications and machines that name none."),

	"bundle": secretArgument("The text of a Juju bundle, as from `file()`. The files that it includes are found from the working directory."),
	"overlays": schema.ListAttribute{Optional: true, Sensitive: true, ElementType: types.StringType,
		MarkdownDescription: "The texts of overlays to merge into `bundle`."},

	"zones":          listArgument("Keep new hosts to these zones."),
	"constraints":    textArgument("Constraints for the keys that a host leaves unset."),
	"source":         textArgument("Take new machines only from the source of this name."),
	"lxd_profiles":   listArgument("Profiles for every LXD instance of the model."),
	"deployer":       textArgument("Who finishes the deployment: `juju`, the default, or `berth`, which also deploys MAAS machines and makes containers."),
	"kernel":         textArgument("Deploy MAAS machines with this kernel, such as `hwe-24.04`."),
	"ephemeral":      boolArgument("Deploy MAAS machines into memory, and leave their disks alone."),
	"hardware_sync":  boolArgument("Have deployed MAAS machines keep MAAS's record of their hardware current."),
	"deploy_timeout": textArgument("Fail a host that is not up this long after it was started. The default is `90m`."),

	"map_machines": mapArgument("The machine of the inventory to take, by key of `machines` or of the bundle's. It counts only until that host is placed."),
	"map_spaces":   mapArgument("The fleet's name for each space that the applications call otherwise."),
	"free":         listArgument("Machines to treat as free, though something else uses them. `*` and `?` match as in a shell."),
	"search_limit": numberArgument("Give up a search after so many steps."),
}

var applicationArguments = map[string]schema.Attribute{
	"units":       numberArgument("How many units it is to have. Only one that has none, such as a subordinate, may leave it out."),
	"to":          listArgument("Where its units go, as in a bundle: `new`, a key of `machines`, `APP`, `APP/N` or `zone:NAME`, after `lxd:` for a container."),
	"constraints": textArgument("What each unit's machine must have, such as `mem=64G tags=nvme`."),
	"annotations": mapArgument("Its policies, such as `zone-spread`, `apart-from` and `containers-on`, and any other annotations."),
	"base":        textArgument("Its base, such as `ubuntu@24.04`."),
	"bindings":    mapArgument("Spaces by endpoint. The endpoint `\"\"` is the default."),
	"storage":     mapArgument("Storage directives by name, such as `maas,2,1T`."),
	"charm":       textArgument("Its charm."),
	"channel":     textArgument("The charm's channel."),
	"revision":    numberArgument("The charm's revision."),
	"resources":   mapArgument("The charm's resources, by name."),
	"expose":      boolArgument("Whether it is exposed."),
	"trust":       boolArgument("Whether it may use the cloud's credentials."),
	"options": schema.MapAttribute{Optional: true, Sensitive: true, ElementType: types.StringType,
		MarkdownDescription: "The charm's options. berth keeps them as text, and includes no file."},
}

// provisionArguments say how berth_model acts on machines.
var provisionArguments = map[string]schema.Attribute{
	"provision": boolArgument("Also bring the hosts up, as `berth apply` does. By default they are only reserved."),
	"user_data": secretArgument("With `provision`, cloud-init user data for each host that is started from now on."),
	"ssh_keys":  listArgument("With `provision`, the public keys to let into each LXD instance that is made from now on."),
	"join":      boolArgument("With `provision`, have each MAAS machine that is deployed install the agent and join the server."),
	"erase":     textArgument("How MAAS erases the disks of the machines that go back to it: `quick`, `secure`, `full` or `none`."),
	"release_handed_over": boolArgument("When the model is destroyed, also give back the machines that berth took and `berth export` or `berth import` " +
		"handed over, though Juju may still run them."),
}
