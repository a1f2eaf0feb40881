locals {
  applications = var.model.resolved_applications
  units_of     = { for name, unit in var.model.units : unit.application => name... }

  # The Juju machine that each unit is on.
  places = { for name, unit in var.model.units : name => (
    unit.container_key == null
    ? { key = unit.host, id = juju_machine.host[unit.host].id, base = juju_machine.host[unit.host].base }
    : { key = unit.container_key, id = juju_machine.container[unit.container_key].id, base = juju_machine.container[unit.container_key].base }
  ) if local.on_machines }
  on_machines = length(var.model.hosts) > 0

  # The provider reads back only the bindings that differ from the default, so any other would be a change in every plan.
  default_spaces = { for name, application in local.applications : name => try(application.bindings[""], var.default_space) }
  bindings = { for name, application in local.applications : name => [
    for endpoint, space in coalesce(application.bindings, {}) : { endpoint = endpoint == "" ? null : endpoint, space = space }
    if space != "" && space != (endpoint == "" ? var.default_space : local.default_spaces[name])
  ] }

  # The provider needs a channel's track and its risk.
  channels = { for name, application in local.applications : name => (
    application.channel == null ? null :
    can(regex("^(stable|candidate|beta|edge)(/|$)", application.channel)) ? "latest/${application.channel}" :
    strcontains(application.channel, "/") ? application.channel : "${application.channel}/stable"
  ) }
}

resource "juju_application" "this" {
  for_each = local.applications

  model_uuid = var.model_uuid
  name       = each.key

  charm {
    name     = trimprefix(each.value.charm, "ch:")
    channel  = local.channels[each.key]
    revision = each.value.revision
    # Juju puts a unit only on a machine of its application's base.
    base = local.on_machines && each.value.units > 0 ? local.places[local.units_of[each.key][0]].base : each.value.base
  }

  # A subordinate has neither.
  machines = local.on_machines && each.value.units > 0 ? [for unit in local.units_of[each.key] : split(":", local.places[unit].id)[1]] : null
  units    = local.on_machines ? null : each.value.units

  # Juju fetches the charm for the architecture that these name.
  constraints = each.value.units == 0 ? null : join(" ", compact([
    each.value.juju_constraints,
    !local.on_machines || strcontains(" ${coalesce(each.value.juju_constraints, "-")}", " arch=") ? "" :
    "arch=${coalesce(var.model.hosts[var.model.units[local.units_of[each.key][0]].host].arch, "amd64")}",
  ]))

  config            = length(var.model.resolved_options[each.key]) > 0 ? var.model.resolved_options[each.key] : null
  endpoint_bindings = length(local.bindings[each.key]) > 0 ? local.bindings[each.key] : null
  resources         = length(coalesce(each.value.resources, {})) > 0 ? each.value.resources : null
  trust             = each.value.trust

  # Juju keeps a pool's tags in the pool.
  storage_directives = length(coalesce(each.value.storage, {})) > 0 ? { for name, directive in each.value.storage : name => replace(directive, "/:[^,]*/", "") } : null

  dynamic "expose" {
    for_each = each.value.expose ? [1] : []
    content {}
  }

  lifecycle {
    # Other constraints would replace the application, and berth has chosen its machines by them already.
    ignore_changes = [constraints]

    precondition {
      condition     = can(regex("^(ch:)?[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$", each.value.charm))
      error_message = "Application ${each.key} needs a charm, by its name in Charmhub and without a revision: Juju's provider deploys no local file, and nothing from the Charm Store."
    }
    precondition {
      condition     = !local.on_machines || length(distinct([for unit in lookup(local.units_of, each.key, []) : try(local.places[unit].key, unit)])) == each.value.units
      error_message = "Application ${each.key} has two units on one machine, which Juju's provider cannot express: give each a container."
    }
  }
}

# A resource that is to be replaced has an unknown id, so this sees every cause: a move, a changed argument, or -replace.
resource "berth_guard" "units" {
  units = { for name, unit in var.model.units : name => {
    host     = unit.host
    identity = "${juju_application.this[unit.application].id} ${local.on_machines ? local.places[name].id : ""}"
  } }
  allow_destroy = var.allow_destroy
}
