description: Lets a container make tunnels
devices:
  tun: {type: unix-char, path: /dev/net/tun}
