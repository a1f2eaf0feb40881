machines:
  "0":
    base: ubuntu@24.04
  "1":
    base: ubuntu@24.04
  "2":
    base: ubuntu@24.04
applications:
  db:
    charm: mysql
    base: ubuntu@24.04
    num_units: 1
    to:
      - "0"
    constraints: cores=4 tags=web
  ntp:
    charm: ntp
    base: ubuntu@24.04
  site:
    charm: wordpress
    channel: latest/stable
    base: ubuntu@24.04
    num_units: 2
    to:
      - "1"
      - "2"
    constraints: tags=web
    annotations:
      zone-spread: distinct
    expose: true
    options:
      admin-password: test-only-option
      workers: 4
relations:
  - - site:db
    - db:db
  - - ntp
    - site
