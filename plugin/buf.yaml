version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # Calls share their messages, as the methods of provider.Provider share their types.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_REQUEST_STANDARD_NAME, RPC_RESPONSE_STANDARD_NAME]
breaking:
  use: [WIRE]
