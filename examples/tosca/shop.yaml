# A web tier over the zones, and a database with a disk of its own. Try it on ../ceph/fleet.yaml.
tosca_definitions_version: tosca_simple_yaml_1_3

topology_template:
  inputs:
    web_servers:
      type: integer
      default: 3

  node_templates:
    web:
      type: tosca.nodes.Compute
      capabilities:
        host:
          properties: {num_cpus: 2, mem_size: 8 GiB}
        os:
          properties: {architecture: x86_64, distribution: ubuntu, version: 24.04}
        scalable:
          properties:
            default_instances: {get_input: web_servers}
            max_instances: 10
    nginx:
      type: tosca.nodes.WebServer
      requirements:
        - host: web
    shop:
      type: tosca.nodes.WebApplication
      requirements:
        - host: nginx

    postgresql:
      type: tosca.nodes.DBMS
      requirements:
        - host:
            node_filter:
              capabilities:
                - host:
                    properties:
                      - num_cpus: {in_range: [8, 16]}
                      - mem_size: {greater_than: 16 GiB}
        - local_storage: data
    data:
      type: tosca.nodes.Storage.BlockStorage
      properties:
        size: 2 TB

  policies:
    - across_zones:
        type: berth.policies.Placement
        targets: [nginx]
        properties:
          zone_spread: even
