terraform {
  required_version = ">= 1.6"
  required_providers {
    berth = { source = "berth-project/berth" }
    # From 1.5.1 the provider removes a machine's units before the machine.
    juju = { source = "juju/juju", version = ">= 1.5.1" }
  }
}
