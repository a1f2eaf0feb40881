# Machines without Juju: berth chooses them, and MAAS's provider deploys them.
terraform {
  required_providers {
    berth = { source = "berth-project/berth" }
    maas  = { source = "canonical/maas", version = ">= 2.0" }
  }
}

variable "nodes" {
  type    = number
  default = 3
}

variable "allow_destroy" {
  type    = set(string)
  default = []
}

resource "berth_model" "etcd" {
  name = "etcd"
  applications = {
    etcd = { units = var.nodes, constraints = "mem=32G", annotations = { zone-spread = "even" } }
  }
}

resource "maas_instance" "host" {
  for_each = berth_model.etcd.hosts

  allocate_params {
    system_id = each.value.system_id
  }
  deploy_params {
    distro_series = "noble"
  }

  lifecycle {
    # Without an id, MAAS would choose any machine.
    precondition {
      condition     = each.value.system_id != null
      error_message = "The machine of host ${each.key} is not in MAAS."
    }
  }
}

# Any change to a maas_instance releases its machine, which may erase its disks.
resource "berth_guard" "units" {
  units         = { for name, unit in berth_model.etcd.units : name => { host = unit.host, identity = maas_instance.host[unit.host].id } }
  allow_destroy = var.allow_destroy
}

output "addresses" {
  value = { for name, unit in berth_model.etcd.units : name => maas_instance.host[unit.host].ip_addresses }
}
