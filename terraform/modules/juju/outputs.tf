output "hosts" {
  description = "Juju's number for each host, by its id in berth."
  value       = local.host_numbers
}

output "containers" {
  description = "Juju's id for each container, by its key in berth_model."
  value       = local.container_numbers
}

output "applications" {
  description = "Each application's name, once it exists: for offers and relations of your own."
  value       = { for name, application in juju_application.this : name => application.name }
}
