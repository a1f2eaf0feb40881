machines:
  "0":
    base: ubuntu@22.04
  "3":
    base: ubuntu@22.04
applications:
  postgresql:
    charm: postgresql
    channel: 14/stable
    revision: 468
    base: ubuntu@22.04
    num_units: 2
    to:
      - "0"
      - "3"
  shop:
    charm: shop
    base: ubuntu@22.04
    num_units: 1
    to:
      - lxd:0
    expose: true
relations:
  - - postgresql:database
    - shop:db
