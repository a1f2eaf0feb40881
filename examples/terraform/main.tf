terraform {
  required_providers {
    berth = { source = "berth-project/berth" }
  }
}

variable "osds" {
  type    = number
  default = 6
}

resource "berth_model" "ceph" {
  name  = "ceph"
  zones = ["az1", "az2", "az3"]
  applications = {
    osd = { units = var.osds, constraints = "mem=64G tags=nvme", annotations = { zone-spread = "even" } }
    mon = { units = 3, annotations = { containers-on = "osd", zone-spread = "distinct" } }
  }
}

# This stands for whatever you make of each host. It is rebuilt if the host moves.
resource "terraform_data" "host" {
  for_each         = berth_model.ceph.hosts
  triggers_replace = each.value.machine
}

output "units" {
  value = { for name, unit in berth_model.ceph.units : name => "${unit.machine} in ${unit.zone}" }
}
