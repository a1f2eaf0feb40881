# A database and some web servers, set up with every type of operation. The hosts need python3, and the web servers puppet.
tosca_definitions_version: tosca_simple_yaml_1_3

node_types:
  guestbook.Service:
    derived_from: tosca.nodes.SoftwareComponent
    properties:
      service: {type: string}
      port: {type: integer}
    interfaces:
      Standard:
        inputs:
          service: {get_property: [SELF, service]}
          port: {get_property: [SELF, port]}
        operations:
          start:
            implementation: {primary: start.sh, timeout: 60}
          stop: stop.sh
          delete: delete.sh

topology_template:
  inputs:
    web_servers: {type: integer, default: 2}
    title: {type: string, default: Guestbook}

  node_templates:
    db-host:
      type: tosca.nodes.Compute
    web-host:
      type: tosca.nodes.Compute
      capabilities:
        scalable:
          properties:
            default_instances: {get_input: web_servers}
            max_instances: 100

    db:
      type: guestbook.Service
      properties: {service: guestbook-db, port: 8432}
      requirements:
        - host: db-host
      interfaces:
        Standard:
          operations:
            create:
              implementation: {primary: db/install.sh, dependencies: [db/server.py]}
            configure: db/configure.py

    web:
      type: guestbook.Service
      properties: {service: guestbook-web, port: 8080}
      requirements:
        - host: web-host
        - dependency: {node: db, relationship: registration}
      interfaces:
        Standard:
          operations:
            create: web/install.yml
            configure:
              implementation: web/configure.pp
              inputs:
                site_title: {get_input: title}
                db_url: {concat: ["http://", {get_attribute: [db, private_address]}, ":", {get_property: [db, port]}]}
                db_token: {get_operation_output: [db, Standard, configure, token]}

  relationship_templates:
    registration:
      type: tosca.relationships.ConnectsTo
      interfaces:
        Configure:
          inputs:
            db_address: {get_attribute: [TARGET, private_address]}
            db_port: {get_property: [TARGET, port]}
            db_token: {get_operation_output: [TARGET, Standard, configure, token]}
            name: {get_attribute: [SOURCE, tosca_id]}
            address: {get_attribute: [SOURCE, private_address]}
          operations:
            add_target: register.http
            remove_target: deregister.http

  outputs:
    url:
      value: {concat: ["http://", {get_attribute: [web, private_address]}, ":", {get_property: [web, port]}, "/"]}
