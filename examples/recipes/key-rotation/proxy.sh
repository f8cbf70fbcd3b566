# 1. Let every client trust both keys.
sealwire keygen server-2 --id server --key-id server-2
change agent.json "$CLIENT" '.service.keys += ["server-2.pub"]'

# 2. Sign with the second key.
change server.json "$SERVER" '.key = "server-2.key"'

# 3. Remove the old key from every client.
change agent.json "$CLIENT" '.service.keys -= ["server.pub"]'
