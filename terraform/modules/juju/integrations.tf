locals {
  # By both ends in order, so that a key outlasts any change to the list.
  relations = { for key, same in { for pair in var.model.resolved_relations : join(" ", sort(pair)) => pair... } : key => [
    for end in same[0] : { name = split(":", end)[0], endpoint = try(split(":", end)[1], null) }
  ] }
}

# A relation goes with its application, so it is made again with it.
resource "terraform_data" "ends" {
  for_each = local.relations

  triggers_replace = sort([for end in each.value : juju_application.this[end.name].id if contains(keys(local.applications), end.name)])
}

resource "juju_integration" "this" {
  for_each = local.relations

  model_uuid = var.model_uuid

  dynamic "application" {
    for_each = each.value
    content {
      name      = contains(keys(local.applications), application.value.name) ? juju_application.this[application.value.name].name : null
      offer_url = contains(keys(local.applications), application.value.name) ? null : lookup(var.offers, application.value.name, null)
      endpoint  = application.value.endpoint
    }
  }

  lifecycle {
    replace_triggered_by = [terraform_data.ends[each.key]]

    precondition {
      condition     = alltrue([for end in each.value : contains(concat(keys(local.applications), keys(var.offers)), end.name)])
      error_message = "The relation ${each.key} names an application that the model lacks. If that is another model's, give its URL in offers."
    }
  }
}
