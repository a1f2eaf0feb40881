# The core of a small OpenStack: its services in containers on one LPAR, and compute spread over the others.
# It shows placement. A working cloud also needs networking, storage and the charms' options.
default-base: ubuntu@24.04

machines:
  control: {}

applications:
  mysql:
    charm: mysql
    num_units: 1
    to: ["lxd:control"]
  rabbitmq-server:
    charm: rabbitmq-server
    num_units: 1
    to: ["lxd:control"]
  keystone:
    charm: keystone
    num_units: 1
    to: ["lxd:control"]
  glance:
    charm: glance
    num_units: 1
    to: ["lxd:control"]
  nova-cloud-controller:
    charm: nova-cloud-controller
    num_units: 1
    to: ["lxd:control"]
  nova-compute:
    charm: nova-compute
    num_units: 2
    constraints: tags=compute
    annotations:
      zone-spread: even

relations:
  - [keystone:shared-db, mysql:shared-db]
  - [glance:shared-db, mysql:shared-db]
  - [glance:identity-service, keystone:identity-service]
  - [nova-cloud-controller:shared-db, mysql:shared-db]
  - [nova-cloud-controller:amqp, rabbitmq-server:amqp]
  - [nova-cloud-controller:identity-service, keystone:identity-service]
  - [nova-compute:amqp, rabbitmq-server:amqp]
  - [nova-compute:image-service, glance:image-service]
  - [nova-compute:cloud-compute, nova-cloud-controller:cloud-compute]
