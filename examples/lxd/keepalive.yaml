description: Finds dead TCP connections in minutes, not hours
config:
  linux.sysctl.net.ipv4.tcp_keepalive_time: "300"
