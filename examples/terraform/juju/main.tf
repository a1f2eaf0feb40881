# Ceph with Juju: berth chooses the machines, and the module deploys onto them.
terraform {
  required_providers {
    berth = { source = "berth-project/berth" }
    juju  = { source = "juju/juju" }
  }
}

variable "model_uuid" {
  description = "The UUID of the Juju model, as juju show-model gives it."
  type        = string
}

variable "osds" {
  type    = number
  default = 6
}

variable "allow_destroy" {
  type    = set(string)
  default = []
}

resource "berth_model" "ceph" {
  name         = "ceph"
  default_base = "ubuntu@24.04"
  applications = {
    ceph-osd = {
      charm       = "ceph-osd"
      channel     = "squid/stable"
      units       = var.osds
      constraints = "mem=64G"
      options     = { osd-devices = "/dev/sdb" }
      annotations = { zone-spread = "even" }
    }
    ceph-mon = {
      charm       = "ceph-mon"
      channel     = "squid/stable"
      units       = 3
      annotations = { containers-on = "ceph-osd", zone-spread = "distinct" }
    }
    ntp = { charm = "ntp" }
  }
  relations = [["ceph-mon:osd", "ceph-osd:mon"], ["ntp", "ceph-osd"]]
}

module "juju" {
  source        = "../../../terraform/modules/juju"
  model         = berth_model.ceph
  model_uuid    = var.model_uuid
  allow_destroy = var.allow_destroy
}

output "machines" {
  value = { for id, host in berth_model.ceph.hosts : host.machine => module.juju.hosts[id] }
}
