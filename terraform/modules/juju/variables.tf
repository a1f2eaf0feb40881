variable "model" {
  description = "A berth_model, or the data source of that name."
  type        = any
}

variable "model_uuid" {
  description = "The UUID of the Juju model to deploy into."
  type        = string
}

variable "allow_destroy" {
  description = "The running units, and the ids of the hosts, that this plan may destroy with their storage. * is all."
  type        = set(string)
  default     = []
}

variable "ssh_keys" {
  description = "The paths of a key pair, for the hosts that Juju adds over SSH: all but the MAAS machines that are still Ready."
  type        = object({ public_key_file = string, private_key_file = string })
  default     = null
}

variable "offers" {
  description = "The URL of the offer behind each name in a relation that is not one of the model's applications."
  type        = map(string)
  default     = {}
}

variable "default_space" {
  description = "The default-space of the Juju model."
  type        = string
  default     = "alpha"
}
