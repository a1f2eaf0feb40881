# Inputs are facts.
$values = [$facts['port'], $facts['db_url'], $facts['db_token'], $facts['site_title']]

file { "/opt/${facts['service']}/settings":
  content   => $values.join("\n"),
  mode      => '0600',
  show_diff => false,
}
