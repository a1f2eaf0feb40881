locals {
  # Juju can acquire a MAAS machine only while that is Ready. It adds any other over SSH.
  from_maas = { for id, host in var.model.hosts : id => host.system_id != null && !host.owned }

  # A machine is added before its units, so it takes its image-id from the applications directly on it, unless it has its own.
  unit_constraints = { for unit in values(var.model.units) :
    unit.host => local.applications[unit.application].juju_constraints... if local.on_machines && unit.container_key == null
  }
  images = { for id, host in var.model.hosts : id => try(
    regex("image-id=\\S+", join(" ", compact(concat([host.constraints], lookup(local.unit_constraints, id, []))))), ""
  ) }

  # Juju's numbers are read from id. Any change in place makes machine_id unknown, which would rebuild a host's containers.
  host_numbers      = { for id, machine in juju_machine.host : id => split(":", machine.id)[1] }
  container_numbers = { for key, machine in juju_machine.container : key => split(":", machine.id)[1] }
}

# A host is rebuilt when berth moves it to another machine, and for nothing else.
resource "terraform_data" "machine" {
  for_each = var.model.hosts

  triggers_replace = each.value.machine
}

resource "juju_machine" "host" {
  for_each = var.model.hosts

  model_uuid = var.model_uuid
  name       = "host-${each.key}"

  placement = local.from_maas[each.key] ? "system-id=${each.value.system_id}" : null
  base      = local.from_maas[each.key] ? each.value.base : null
  # With no constraints the provider would send the model's, which the chosen machine need not meet.
  constraints = local.from_maas[each.key] ? trimspace("arch=${coalesce(each.value.arch, "amd64")} ${local.images[each.key]}") : null

  ssh_address      = local.from_maas[each.key] ? null : "${coalesce(each.value.ssh_user, "ubuntu")}@${coalesce(each.value.address, each.value.machine)}"
  public_key_file  = local.from_maas[each.key] || var.ssh_keys == null ? null : var.ssh_keys.public_key_file
  private_key_file = local.from_maas[each.key] || var.ssh_keys == null ? null : var.ssh_keys.private_key_file

  lifecycle {
    ignore_changes       = [placement, base, constraints, ssh_address, public_key_file, private_key_file]
    replace_triggered_by = [terraform_data.machine[each.key]]

    precondition {
      condition     = local.from_maas[each.key] || var.ssh_keys != null
      error_message = "Juju adds host ${each.key} over SSH, so the module needs ssh_keys."
    }
    precondition {
      condition     = each.value.guest == null || each.value.state != "reserved"
      error_message = "Host ${each.key} is an LXD instance that does not exist yet: give the berth_model provision = true."
    }
  }
}

resource "juju_machine" "container" {
  for_each = var.model.containers

  model_uuid = var.model_uuid
  name       = "container-${replace(each.key, "/", "-")}"
  placement  = "lxd:${local.host_numbers[each.value.host]}"
  base       = each.value.base
  constraints = join(" ", compact([
    each.value.constraints,
    strcontains(" ${coalesce(each.value.constraints, "-")}", " arch=") ? "" : "arch=${coalesce(var.model.hosts[each.value.host].arch, "amd64")}",
    each.value.type == "kvm" && !strcontains(coalesce(each.value.constraints, "-"), "virt-type=") ? "virt-type=virtual-machine" : "",
  ]))

  lifecycle {
    # As in berth, new constraints and bases are for new units.
    ignore_changes = [base, constraints]
  }
}

check "profiles" {
  assert {
    condition     = alltrue([for container in values(var.model.containers) : container.profiles == null ? true : length(container.profiles) == 0])
    error_message = "Juju makes the containers, and its provider cannot give them the LXD profiles that the model names."
  }
}
